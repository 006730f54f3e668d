"""What an interrupted `git commit` leaves behind: processes and locks."""

import os
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_SECONDS_TO_END = 2
_CLOCK_SLACK_NS = 2 * 10**9  # a file's time may be rounded down


def end_processes(session: int, variable: str, value: str) -> None:
    """End a session's processes that have this variable. A daemon has left the session, and is spared."""

    def is_marked(process: psutil.Process) -> bool:
        return os.getsid(process.pid) == session and process.environ().get(variable) == value

    # They may be cleaning up after Ctrl-C already, as a hook does that has put unstaged work aside.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        if _soon(lambda: not _processes(is_marked)):
            return
        for process in _processes(is_marked):
            with suppress(psutil.Error):
                process.send_signal(number)


def remove_locks(locks: Sequence[Path], root: Path, since_ns: int) -> None:
    """Remove the locks made since then, unless they go by themselves or a git command may hold them."""

    def left() -> list[Path]:
        with suppress(FileNotFoundError):
            found = filter(Path.exists, locks)
            return [lock for lock in found if lock.stat().st_mtime_ns >= since_ns - _CLOCK_SLACK_NS]
        return []

    def is_git_here(process: psutil.Process) -> bool:
        return process.name() == "git" and Path(process.cwd()).is_relative_to(root)

    if not _soon(lambda: not left()) and not _processes(is_git_here):
        for lock in left():
            lock.unlink(missing_ok=True)


def _processes(is_wanted: Callable[[psutil.Process], bool]) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if is_wanted(process):
                found.append(process)
    return found


def _soon(is_true: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _SECONDS_TO_END
    while not is_true():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
