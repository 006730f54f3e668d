"""Where datagrams go when their address is refused.

Connecting a UDP socket sends nothing, and programs do it just to learn their own address. So the socket is
swapped for one that leads here, and only a datagram that is really sent counts as refused. If that is a
look-up, it also tells which host the run wanted.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

from fixvote.sandbox.linux.seccomp import Call
from fixvote.sandbox.policy import Refusal

NAME_PORT = 53
_MOST_SINKS = 200
_QUESTION = 12  # where it starts in a look-up
_NO_SUCH_NAME = b"\x81\x83"
# With no sandbox these find nothing either, or nothing that a test needs.
_NO_HOSTS = ("arpa", "invalid", "example")


class Sinks:
    def __init__(self) -> None:
        self.open: dict[socket.socket, tuple[Refusal, Callable[[Refusal], None]]] = {}
        self._asked: set[str] = set()

    def connect(self, call: Call, family: int, refusal: Refusal, refuse: Callable[[Refusal], None]) -> None:
        if len(self.open) == _MOST_SINKS:
            self.open.pop(oldest := next(iter(self.open)))
            oldest.close()
        sink = socket.socket(type=socket.SOCK_DGRAM)
        self.open[sink] = refusal, refuse
        sink.bind(("127.0.0.1", 0))
        with socket.socket(family, socket.SOCK_DGRAM) as swapped:
            swapped.connect(
                ("::ffff:127.0.0.1" if family == socket.AF_INET6 else "127.0.0.1", sink.getsockname()[1])
            )
            swapped.setblocking(not int(call.field(f"fdinfo/{call.number(0)}", "flags"), 8) & os.O_NONBLOCK)
            call.replace_descriptor(call.number(0), swapped.fileno())

    def receive(self, sink: socket.socket) -> None:
        refusal, refuse = self.open[sink]
        data, sender = sink.recvfrom(1 << 16)
        if not refusal.target.endswith(f":{NAME_PORT}"):
            refuse(refusal)
            return
        name = _name_in(data)
        # A resolver also tries the name with each of the machine's domains after it.
        is_variant = any(name.startswith(f"{earlier}.") for earlier in self._asked)
        is_own = name.partition(".")[0] == socket.gethostname().lower().partition(".")[0]
        if name and not (is_variant or is_own or name.rpartition(".")[2] in _NO_HOSTS):
            refuse(Refusal("net", name, f"look up {name}"))
        self._asked.add(name)
        with suppress(OSError):
            sink.sendto(data[:2] + _NO_SUCH_NAME + data[4:], sender)

    def close(self) -> None:
        while self.open:
            self.open.popitem()[0].close()


def _name_in(lookup: bytes) -> str:
    labels, position = [], _QUESTION
    while position < len(lookup) and (size := lookup[position]):
        labels.append(lookup[position + 1 : position + 1 + size].decode("ascii", "replace").lower())
        position += size + 1
    return ".".join(labels)
