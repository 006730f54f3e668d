"""Asking the kernel which sockets listen at an address. Each is known by its inode."""

import socket
import struct
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv6Address, ip_address

Host = IPv4Address | IPv6Address

_SOCK_DIAG, _BY_FAMILY, _DUMP = 4, 20, 0x301
_ERROR, _DONE = 2, 3
_LISTENING, _ANY_STATE = 1 << 10, 0xFFFFFFFF
_HEADER = struct.Struct("IHH8x")
_ANSWER = struct.Struct("=4x2s2x16s44xI")  # the port, the address and the inode


def host_of(packed: bytes) -> Host:
    host = ip_address(packed)
    return getattr(host, "ipv4_mapped", None) or host


def listening(protocol: int, host: Host, port: int) -> set[int]:
    """Those bound to this very host, or else those bound to any."""
    bound = [
        (host_of(address[: 4 if family == socket.AF_INET else 16]), inode)
        for family in (socket.AF_INET, socket.AF_INET6)
        for its_port, address, inode in _sockets(family, protocol)
        if int.from_bytes(its_port) == port
    ]
    exact = {inode for its, inode in bound if its == host or host.is_unspecified}
    return exact or {inode for its, inode in bound if its.is_unspecified}


def named(name: bytes) -> set[int]:
    """The Unix sockets that were bound to a path, or to an abstract name, which starts with a NUL."""
    with open("/proc/net/unix", "rb") as table:
        rows = [line.rstrip(b"\n").split(None, 7) for line in table]
    return {int(row[6]) for row in rows[1:] if row[7:] == [name.replace(b"\0", b"@")]}


def _sockets(family: int, protocol: int) -> Iterator[tuple[bytes, bytes, int]]:
    """/proc/net/tcp holds the same, but takes milliseconds to read."""
    states = _LISTENING if protocol == socket.IPPROTO_TCP else _ANY_STATE
    request = struct.pack("BB2xI48x", family, protocol, states)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, _DUMP) + request)
        while data := kernel.recv(1 << 16):
            position = 0
            while position < len(data):
                size, kind, _ = _HEADER.unpack_from(data, position)
                if kind in (_ERROR, _DONE):
                    return
                yield _ANSWER.unpack_from(data, position + _HEADER.size)
                position += size
