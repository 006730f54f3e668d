"""seccomp: the kernel stops a run at chosen system calls, and asks the supervisor whether each may go on."""

import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from fixvote.sandbox.linux.kernel import ARCHITECTURES, MACHINE, NUMBERS, call

ALLOW, ASK = 0x7FFF0000, 0x7FC00000
_FAIL = 0x00050000
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in what the filter sees of a call
_X32 = 0x40000000
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE = _REPLACE_DESCRIPTOR = _WAKE_ON_THIS_CORE = 1
_NOTIFICATION = struct.Struct("QI4xi12x6Q")
_NAMES = {number: name for name, number in NUMBERS.items()}
_LONGEST_PATH = 4096


def fail(number: int) -> int:
    return _FAIL | number


@dataclass(frozen=True)
class If:
    """An action that is taken if an argument equals a value, or has any of its bits."""

    argument: int
    test: Literal["is", "has"]
    value: int
    action: int


Rule = Sequence[If | int]  # the first that applies; the last is a plain action


@dataclass(frozen=True)
class Done:
    """The supervisor has acted in the call's place, and the call returns this."""

    value: int


Answer = Done | int | None  # a number is the error that ends the call, and None lets it go on


def install(rules: Mapping[str, Rule]) -> int:
    """Filter this thread's calls, and those of what it starts. Returns the descriptor to listen on."""
    # A program for another architecture numbers its calls differently, so it may make none.
    program = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 0, 2, ARCHITECTURES[MACHINE])]
    program += [(_LOAD, 0, 0, _NUMBER), (_IF_ANY_BIT, 0, 1, _X32), (_RETURN, 0, 0, fail(errno.ENOSYS))]
    for name in rules.keys() & NUMBERS.keys():
        body = [instruction for step in rules[name] for instruction in _compiled(step)]
        program += [(_IF_EQUAL, 0, len(body), NUMBERS[name]), *body]
    program += _compiled(ALLOW)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    try:  # with this flag, a signal cannot interrupt a call that is being judged
        listener = call("seccomp", _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, header)
    except OSError:
        listener = call("seccomp", _SET_FILTER, _NEW_LISTENER, header)
    with suppress(OSError):  # since Linux 6.6
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_THIS_CORE)
    return listener


def _compiled(step: If | int) -> list[tuple[int, int, int, int]]:
    if isinstance(step, int):
        return [(_RETURN, 0, 0, step)]
    test = _IF_EQUAL if step.test == "is" else _IF_ANY_BIT
    return [(_LOAD, 0, 0, _ARGUMENTS + 8 * step.argument), (test, 0, 1, step.value), *_compiled(step.action)]


class Call:
    """A system call that waits for its answer. Its methods raise OSError once the caller has died."""

    def __init__(self, listener: int) -> None:
        self._listener, received = listener, bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, received)
        words: list[int]
        self._id, thread, number, *words = _NOTIFICATION.unpack(received)
        self.thread, self.name, self.arguments = int(thread), _NAMES[number], words

    def number(self, argument: int) -> int:
        """An argument that is a C int."""
        return ctypes.c_int(self.arguments[argument]).value

    def read(self, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def text(self, argument: int) -> str:
        return os.fsdecode(self.read(self.arguments[argument], _LONGEST_PATH).partition(b"\0")[0])

    def field(self, file: str, name: str) -> str:
        """The last word of a line in one of the caller's files in /proc."""
        with open(f"/proc/{self.thread}/{file}", errors="replace") as lines:
            return next((line.split()[-1] for line in lines if line.startswith(f"{name}:")), "0")

    def answer(self, answer: Answer) -> None:
        value, error = (answer.value, 0) if isinstance(answer, Done) else (0, -(answer or 0))
        fcntl.ioctl(
            self._listener, _SEND, struct.pack("QqiI", self._id, value, error, _CONTINUE * (answer is None))
        )

    def add_descriptor(self, ours: int) -> int:
        """Returns its number in the caller."""
        request = bytearray(struct.pack("Q4I", self._id, 0, ours, 0, os.O_CLOEXEC))
        return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request))

    def replace_descriptor(self, theirs: int, ours: int) -> None:
        request = struct.pack("Q4I", self._id, _REPLACE_DESCRIPTOR, ours, theirs, os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)
