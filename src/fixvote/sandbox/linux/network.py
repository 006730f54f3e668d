"""Judging the calls that reach an address. A run may reach its own sockets, and those that the user names."""

import errno
import os
import re
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial

import psutil

from fixvote.sandbox.folders import is_inside
from fixvote.sandbox.linux import sockets
from fixvote.sandbox.linux.files import Files, whole_path
from fixvote.sandbox.linux.seccomp import ALLOW, ASK, Answer, Call, Done, If, Rule, fail
from fixvote.sandbox.linux.sinks import NAME_PORT, Sinks
from fixvote.sandbox.linux.sockets import Host, host_of
from fixvote.sandbox.policy import Policy, Refusal
from fixvote.support.values import host_and_port, is_socket_name

_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
_MULTIPATH_TCP = 262
RULES: dict[str, Rule] = {
    **{name: [ASK] for name in ("connect", "bind", "listen", "sendmsg", "sendmmsg")},
    "sendto": [If(5, "is", 0, ALLOW), ASK],  # with no address, it goes where `connect` was allowed to
    "socket": [
        If(2, "is", _MULTIPATH_TCP, fail(errno.EPROTONOSUPPORT)),
        *(If(0, "is", family, ALLOW) for family in _FAMILIES),
        fail(errno.EAFNOSUPPORT),
    ],
}
_PROTOCOLS = {b"TCP": socket.IPPROTO_TCP, b"UDP": socket.IPPROTO_UDP}
_MESSAGE_BYTES, _MOST_MESSAGES, _LONGEST_ADDRESS = 64, 1024, 128
_LOCALHOST = {"127.0.0.1", "::1", "0.0.0.0", "::"}  # a grant of one of these covers the others
# These only tell who a user is, which a program may need for its own user.
_USER_DATABASES = re.compile(r"/var/lib/sss/pipes/nss|/run/systemd/userdb/.*")
# The C library tries these by itself, and carries on without them.
_OPTIONAL = re.compile(r"/dev/log|/run/(?:nscd|avahi-daemon|systemd/(?:journal|resolve))/.*")


class Network:
    def __init__(
        self, policy: Policy, files: Files, sinks: Sinks, refuse: Callable[[Call, Refusal], None]
    ) -> None:
        self._policy, self._files, self._sinks, self._refuse = policy, files, sinks, refuse
        self._own: set[int] = set()  # a socket gets its address only in one of the calls that are judged here
        self._granted_files = list(filter(is_socket_name, policy.net))
        self._granted = [
            host_and_port(address) for address in policy.net if address not in self._granted_files
        ]
        self._is_granted = cache(self._is_granted_now)

    def judge(self, call: Call) -> Answer:
        link = f"/proc/{call.thread}/fd/{call.number(0)}"
        self._own.add(os.stat(link).st_ino)
        for address in _addresses(call):
            family, error = int.from_bytes(address[:2], "little"), None
            if family == socket.AF_UNIX:
                error = self._judge_name(call, address[2:])
            elif call.name == "bind" or family == socket.AF_NETLINK:
                continue
            elif family == socket.AF_INET6:
                error = self._judge_port(call, link, host_of(address[8:24]), int.from_bytes(address[2:4]))
            # AF_UNSPEC undoes a connection in `connect`, and stands for IPv4 in the calls that send.
            elif family == socket.AF_INET or call.name != "connect":
                error = self._judge_port(call, link, host_of(address[4:8]), int.from_bytes(address[2:4]))
            if error is not None:
                return error
        return None

    def _judge_name(self, call: Call, name: bytes) -> Answer:
        if name.startswith(b"\0") or not name:
            if call.name == "bind":
                return None
            target = "@" + os.fsdecode(name[1:].rstrip(b"\0"))
        else:
            name = name.partition(b"\0")[0]
            path = whole_path(call, os.fsdecode(name))
            if call.name == "bind":
                return self._files.judge_path(call, path, "create", follows=False)
            target = os.path.realpath(path)
            if any(is_inside(target, folder) for folder in self._policy.own) or _USER_DATABASES.fullmatch(
                target
            ):
                return None
        if target in self._granted_files or ((found := sockets.named(name)) and found <= self._own):
            return None
        if not found and not os.path.exists(target):
            return errno.ECONNREFUSED if target.startswith("@") else errno.ENOENT
        if not _OPTIONAL.fullmatch(target):
            self._refuse(call, Refusal("net", target, f"reach {target}"))
        return errno.ECONNREFUSED

    def _judge_port(self, call: Call, link: str, host: Host, port: int) -> Answer:
        kind = os.getxattr(link, "system.sockprotoname")
        protocol, is_local = _PROTOCOLS.get(kind[:3]), host.is_loopback or host.is_unspecified
        if self._is_granted(host, port):
            return None
        if protocol and (is_local or str(host) in self._interfaces):
            found = sockets.listening(protocol, host, port)
            if found and found <= self._own:
                return None
            # Nothing listens, so the user's own run fares no better. But Docker redirects the name service.
            if not found and port != NAME_PORT:
                return errno.ECONNREFUSED if protocol == socket.IPPROTO_TCP else None
        shown = "127.0.0.1" if str(host) in _LOCALHOST else f"[{host}]" if host.version == 6 else host
        refusal = Refusal("net", f"{shown}:{port}", f"reach {shown}:{port}")
        if protocol == socket.IPPROTO_UDP and call.name == "connect":
            family = socket.AF_INET6 if b"v6" in kind else socket.AF_INET
            self._sinks.connect(call, family, refusal, partial(self._refuse, call))
            return Done(0)
        self._refuse(call, refusal)
        if protocol == socket.IPPROTO_UDP and call.name != "sendmmsg":
            return Done(_bytes_sent(call))  # a sender never learns that its datagram was lost
        return errno.ECONNREFUSED if is_local else errno.ENETUNREACH

    def _is_granted_now(self, host: Host, port: int) -> bool:
        for name, granted_port in self._granted:
            if port == NAME_PORT and re.search(r"[a-z]", name) and ":" not in name and name != "localhost":
                return True  # the run has to look that name up
            with suppress(socket.gaierror):
                found = socket.getaddrinfo(name, None) if granted_port in (None, port) else []
                hosts = {host_of(socket.inet_pton(each[0], str(each[4][0]))) for each in found}
                if host in hosts or (str(host) in _LOCALHOST and _LOCALHOST & set(map(str, hosts))):
                    return True
        return False

    @cached_property
    def _interfaces(self) -> set[str]:
        return {each.address.partition("%")[0] for found in psutil.net_if_addrs().values() for each in found}


def _addresses(call: Call) -> Iterator[bytes]:
    arguments = call.arguments
    if call.name in ("sendmsg", "sendmmsg"):
        count = min(arguments[2], _MOST_MESSAGES) if call.name == "sendmmsg" else 1
        headers = (call.read(arguments[1] + _MESSAGE_BYTES * number, 12) for number in range(count))
        places = [struct.unpack("=QI", header) for header in headers]
    else:
        places = {"listen": [], "sendto": [(arguments[4], arguments[5])]}.get(
            call.name, [tuple(arguments[1:3])]
        )
    return (call.read(start, min(size, _LONGEST_ADDRESS)) for start, size in places if start and size)


def _bytes_sent(call: Call) -> int:
    if call.name == "sendto":
        return call.arguments[2]
    start, count = struct.unpack("16xQQ", call.read(call.arguments[1], 32))
    return sum(
        size for (size,) in struct.iter_unpack("8xQ", call.read(start, 16 * min(count, _MOST_MESSAGES)))
    )
