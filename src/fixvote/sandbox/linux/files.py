"""Judging the calls that change files.

The walls (Landlock, or bubblewrap's read-only mounts) refuse a write whatever is decided here. This adds
what they lack: Landlock lets modes and times be changed, and neither says what it refused.
"""

import errno
import glob
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from fixvote.sandbox.folders import is_inside, is_system, remove
from fixvote.sandbox.linux.copy_up import copy_up
from fixvote.sandbox.linux.kernel import CURRENT_FOLDER
from fixvote.sandbox.linux.seccomp import ALLOW, ASK, Answer, Call, Done, If, Rule, fail
from fixvote.sandbox.policy import DEVICES, Policy, Refusal

Effect = Literal["write", "write or create", "create", "remove", "replace", "alter"]


@dataclass(frozen=True)
class Operand:
    """A path that a call changes, by the positions of its arguments."""

    effect: Effect
    path: int | None
    start: int | None = None  # a descriptor: of the folder that the path starts from, or of the file itself
    flags: int | None = None
    follows: bool = False  # whether a link at the path's end is followed, unless the flags say otherwise


_ALTERS = Operand("alter", 0, follows=True)
_MOVES_AT = [Operand("remove", 1, 0), Operand("replace", 3, 2)]
_OPERANDS = {
    "open": [Operand("write", 0, flags=1, follows=True)],
    **{name: [Operand("write", 1, 0, flags=2, follows=True)] for name in ("openat", "openat2")},
    "creat": [Operand("write or create", 0, follows=True)],
    **{name: [Operand("create", 0)] for name in ("mkdir", "mknod")},
    **{name: [Operand("create", 1, 0)] for name in ("mkdirat", "mknodat")},
    **{name: [Operand("create", 1)] for name in ("link", "symlink")},
    "linkat": [Operand("create", 3, 2)],
    "symlinkat": [Operand("create", 2, 1)],
    **{name: [Operand("remove", 0)] for name in ("unlink", "rmdir")},
    "unlinkat": [Operand("remove", 1, 0)],
    "rename": [Operand("remove", 0), Operand("replace", 1)],
    **dict.fromkeys(("renameat", "renameat2"), _MOVES_AT),
    **{name: [_ALTERS] for name in ("truncate", "chmod", "chown", "utime", "utimes")},
    **{name: [_ALTERS] for name in ("setxattr", "removexattr")},
    **{name: [Operand("alter", 0)] for name in ("lchown", "lsetxattr", "lremovexattr")},
    **{
        name: [Operand("alter", None, 0)]
        for name in ("fchmod", "fchown", "fsetxattr", "fremovexattr", "ioctl")
    },
    **{name: [Operand("alter", 1, 0, follows=True)] for name in ("fchmodat", "futimesat")},
    "fchownat": [Operand("alter", 1, 0, flags=4, follows=True)],
    "utimensat": [Operand("alter", 1, 0, flags=3, follows=True)],
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)  # as `chattr` does
RULES: dict[str, Rule] = {
    **{name: [ASK] for name in _OPERANDS},
    "open": [If(1, "has", _WRITING, ASK), ALLOW],
    # O_ASYNC does nothing for a file. It marks the plugin's many writes, which are left to the walls.
    "openat": [If(2, "has", os.O_ASYNC, ALLOW), If(2, "has", _WRITING, ASK), ALLOW],
    "ioctl": [*(If(1, "is", request, ASK) for request in _SET_FILE_FLAGS), ALLOW],
    # Programs fall back on the calls above, as they do on an older kernel.
    **{
        name: [fail(errno.ENOSYS)]
        for name in ("fchmodat2", "setxattrat", "removexattrat", "file_setattr", "io_uring_setup")
    },
}
_DO_NOT_FOLLOW = 0x100
# Locks between processes and terminals can only live here. So a run may use the entries that it makes.
_SHARED_MEMORY, _TERMINALS = "/dev/shm", "/dev/pts"
_OWN_VIEW = re.compile(r"/proc/(?:thread-)?self(?=/)|/dev(?=/fd/)|/dev/std(in|out|err)$")
# Programs carry on without these, so their refusal explains no failure.
_OPTIONAL = re.compile(
    r"^/(?:proc|sys)/|/__pycache__(?:/|$)|^/tmp/hsperfdata_|/\.git/objects/|/\.global-cache$"
)


def devices() -> list[str]:
    return [path for pattern in DEVICES for path in glob.glob(f"/dev/{pattern}")]


def landlock_writable(policy: Policy) -> list[str]:
    return [*policy.writable, *devices(), _SHARED_MEMORY, _TERMINALS]


class Files:
    def __init__(self, policy: Policy, refuse: Callable[[Call, Refusal], None]) -> None:
        self._policy, self._refuse = policy, refuse
        self._writable = tuple(f"{path.rstrip('/')}/" for path in policy.writable)
        self._devices = devices()
        self._other_terminals = set(glob.glob(f"{_TERMINALS}/[0-9]*"))
        self._made_in_shared_memory: set[str] = set()

    def judge(self, call: Call) -> Answer:
        for operand in _OPERANDS[call.name]:
            effect, follows = _effect(call, operand)
            if not effect:
                continue
            named = (
                call.text(operand.path) if operand.path is not None and call.arguments[operand.path] else ""
            )
            start = CURRENT_FOLDER if operand.start is None else call.number(operand.start)
            if not named and (effect != "alter" or not _is_on_disk(call, start)):
                continue
            if call.name == "openat" and named == "/tmp" and call.number(2) & os.O_TMPFILE == os.O_TMPFILE:
                return self._nameless_file(call)
            if error := self.judge_path(call, whole_path(call, named, start), effect, follows=follows):
                return error
        return None

    def judge_path(self, call: Call, path: str, effect: Effect, *, follows: bool) -> int | None:
        # bubblewrap's mounts refuse every kind of change, and give the run a /dev and a /proc of its own.
        has_mounts = self._policy.way == "bubblewrap"
        try:
            place = _real_place(path, follows)
        except OSError as error:
            return None if has_mounts else error.errno
        if self._may_write(place) or not place.startswith("/"):  # the latter is a pipe or a socket
            return None
        is_special = place.startswith(("/dev/", "/proc/", "/memfd:"))
        if is_special and (has_mounts or self._is_own_special(place, effect)):
            return None
        if error_anyway := _error_anyway(place, effect):
            # A read-only mount would hide that there is nothing to remove.
            return None if has_mounts and effect != "remove" else error_anyway
        with suppress(OSError):
            copy_up(path, follows, self._policy.stand_ins, self._may_write)
            if self._may_write(_real_place(path, follows)):
                return None
        if not _OPTIONAL.search(place):
            self._refuse(call, Refusal("write", _to_grant(place, effect), f"change {place}"))
        return None if has_mounts else errno.EACCES

    def is_walled(self, call: Call) -> bool:
        """Whether the walls by themselves refuse all that the call may not do."""
        operands = _OPERANDS.get(call.name)
        return bool(operands and (self._policy.way == "bubblewrap" or operands[0].effect != "alter"))

    def close(self) -> None:
        """Call this once the run's processes have ended."""
        for path in self._made_in_shared_memory:
            with suppress(OSError):
                remove(path)

    def _nameless_file(self, call: Call) -> Done:
        """C's `tmpfile` ignores TMPDIR, so it is handed a file from the run's own folder."""
        file = os.open(self._policy.own[0], call.number(2), 0o600)
        try:
            return Done(call.add_descriptor(file))
        finally:
            os.close(file)

    def _may_write(self, place: str) -> bool:
        return f"{place}/".startswith(self._writable)

    def _is_own_special(self, place: str, effect: Effect) -> bool:
        if place.startswith(f"{_SHARED_MEMORY}/"):
            entry = "/".join(place.split("/")[:4])
            if effect != "remove" and not os.path.lexists(entry):
                self._made_in_shared_memory.add(entry)
            return entry in self._made_in_shared_memory
        if place.startswith(f"{_TERMINALS}/"):
            return place not in self._other_terminals
        is_device = any(is_inside(place, device) for device in self._devices)
        return effect.startswith("write") and (is_device or place.startswith("/memfd:"))


def whole_path(call: Call, path: str, start: int = CURRENT_FOLDER) -> str:
    """A path that means to the supervisor what `path` means to the caller."""
    own = f"/proc/{call.thread}"
    if not path.startswith("/"):
        folder = os.readlink(f"{own}/cwd" if start == CURRENT_FOLDER else f"{own}/fd/{start}")
        return f"{folder}/{path}" if path else folder
    if found := _OWN_VIEW.match(path):
        return f"{own}/fd/{('in', 'out', 'err').index(found[1])}" if found[1] else own + path[found.end() :]
    return path


def _is_on_disk(call: Call, descriptor: int) -> bool:
    """Not a pipe, a socket, or a file that has no name."""
    link = f"/proc/{call.thread}/fd/{descriptor}"
    return descriptor == CURRENT_FOLDER or (os.readlink(link).startswith("/") and os.stat(link).st_nlink > 0)


def _effect(call: Call, operand: Operand) -> tuple[Effect | None, bool]:
    """None if the call only reads. And whether it follows a link at the end of the path."""
    if operand.flags is None:
        return operand.effect, operand.follows
    flags = call.number(operand.flags)
    if call.name == "openat2":  # the filter cannot see its flags, which are in memory
        flags = int.from_bytes(call.read(call.arguments[operand.flags], 4), "little")
    if operand.effect == "alter":
        return "alter", not flags & _DO_NOT_FOLLOW
    if not flags & os.O_CREAT:
        return "write" if flags & _WRITING else None, True
    return ("create", False) if flags & os.O_EXCL else ("write or create", True)


def _real_place(path: str, follows: bool) -> str:
    """What the call would change. Raises OSError if its folder is missing."""
    folder, name = os.path.split(path.rstrip("/") or "/")
    if name in ("", ".", "..") or (follows and os.path.islink(path.rstrip("/"))):
        try:
            return _resolved(path)
        except FileNotFoundError:
            return os.path.realpath(path)
    return os.path.join(_resolved(folder), name)


def _resolved(path: str) -> str:
    """The kernel follows the links several times as fast as `realpath`."""
    found = os.open(path, os.O_PATH)
    try:
        return os.readlink(f"/proc/self/fd/{found}")
    finally:
        os.close(found)


def _error_anyway(place: str, effect: Effect) -> int | None:
    """How the call would fail with no sandbox. Programs rely on these errors, as `mkdir -p` does."""
    exists = os.path.lexists(place)
    if exists and effect == "create":
        return errno.EEXIST
    if not exists and effect in ("write", "remove", "alter"):
        return errno.ENOENT
    if effect == "alter" and os.lstat(place).st_uid == os.geteuid():
        return None
    changed = place if _changes_only_itself(place, effect) else os.path.dirname(place)
    return None if os.access(changed, os.W_OK) else errno.EACCES


def _changes_only_itself(place: str, effect: Effect) -> bool:
    return effect in ("write", "write or create", "alter") and os.path.lexists(place)


def _to_grant(place: str, effect: Effect) -> str:
    """The folder, since one file is seldom written alone. But no more of a folder that holds much else."""
    folder = os.path.dirname(place)
    is_shared = is_system(folder) or is_inside(os.path.expanduser("~"), folder) or folder.startswith("/dev")
    is_shared |= os.path.exists(f"{folder}/.git")
    return place if _changes_only_itself(place, effect) and (is_shared or os.path.isdir(place)) else folder
