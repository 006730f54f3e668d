"""Asking the kernel which sockets listen at an address. Each is known by its inode."""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

Host = IPv4Address | IPv6Address
Bound = tuple[Host, int, int]  # the host, the port and the inode

_SOCK_DIAG, _BY_FAMILY, _DUMP = 4, 20, 0x301
_ERROR, _DONE = 2, 3
_LISTENING, _ANY_STATE = 10, 0xFFFFFFFF
_HEADER = struct.Struct("IHH8x")
_ANSWER = struct.Struct("=4x2s2x16s44xI")  # the port, the address and the inode


def host_of(packed: bytes) -> Host:
    host = ip_address(packed)
    return getattr(host, "ipv4_mapped", None) or host


def listening(protocol: int, host: Host, port: int) -> set[int]:
    """Those bound to this very host, or else those bound to any."""
    bound = [
        (its_host, inode)
        for family in (socket.AF_INET, socket.AF_INET6)
        for its_host, its_port, inode in _sockets(family, protocol)
        if its_port == port
    ]
    exact = {inode for its, inode in bound if its == host or host.is_unspecified}
    return exact or {inode for its, inode in bound if its.is_unspecified}


def named(name: bytes) -> set[int]:
    """The Unix sockets that were bound to a path, or to an abstract name, which starts with a NUL."""
    with open("/proc/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, 7) for line in table]
    return {int(row[6]) for row in rows[1:] if row[7:] == [name.replace(b"\0", b"@")]}


def _sockets(family: int, protocol: int) -> list[Bound]:
    try:
        return list(_by_netlink(family, protocol))
    except OSError:  # the kernel was built without it
        return list(_by_table(family, protocol))


def _by_netlink(family: int, protocol: int) -> Iterator[Bound]:
    states = 1 << _LISTENING if protocol == socket.IPPROTO_TCP else _ANY_STATE
    request = struct.pack("BB2xI48x", family, protocol, states)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, _DUMP) + request)
        data = b""
        while data := data or kernel.recv(1 << 16):
            size, kind, _ = _HEADER.unpack_from(data)
            body, data = data[_HEADER.size : size], data[size:]
            if kind in (_ERROR, _DONE):
                if any(body[:4]):
                    raise OSError("the kernel does not list its sockets")
                return
            port, address, inode = _ANSWER.unpack_from(body)
            yield host_of(address[: 4 if family == socket.AF_INET else 16]), int.from_bytes(port), inode


def _by_table(family: int, protocol: int) -> Iterator[Bound]:
    """This takes milliseconds, which a test that opens many connections would notice."""
    name = ("tcp" if protocol == socket.IPPROTO_TCP else "udp") + "6" * (family == socket.AF_INET6)
    with suppress(FileNotFoundError), open(f"/proc/net/{name}") as table:
        for row in list(map(str.split, table))[1:]:
            if protocol != socket.IPPROTO_TCP or int(row[3], 16) == _LISTENING:
                words, port = row[1].split(":")
                packed = b"".join(bytes.fromhex(words[at : at + 8])[::-1] for at in range(0, len(words), 8))
                yield host_of(packed), int(port, 16), int(row[9])
