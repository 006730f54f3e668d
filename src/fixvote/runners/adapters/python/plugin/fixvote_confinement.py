"""Running the project's code in a forked process that may not write, start programs or use the network."""

from __future__ import annotations

import os
import signal
import sys

from fixvote_records import REAL, SETTINGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SECONDS = 5  # for all the work, in case it waits for something
_FORBIDDEN = ("os", "shutil", "socket", "subprocess", "ctypes", "sqlite3", "tempfile", "pty", "syslog")
_HARMLESS = ("os.listdir", "os.scandir", "os.walk", "os.putenv", "os.unsetenv")


class Stopped(BaseException):
    """The call took too long, or tried to change something outside its process."""


def cpu() -> float:
    """Seconds, with those of the children. A busy machine does not change what is observed."""
    return float(sum(REAL.times()[:4]))


def in_fork(work: Callable[[], None]) -> None:
    if child := REAL.fork():
        REAL.waitpid(child, 0)
        return
    try:
        work()
    finally:
        REAL._exit(0)


def confine() -> None:
    """Open files and connections are cut off, since the parent process goes on using them."""
    nowhere = REAL.open(os.devnull, os.O_RDWR)
    for number in map(int, REAL.listdir("/dev/fd")):
        REAL.dup2(nowhere, number)

    def stop(*_: object) -> None:
        raise Stopped

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) and arguments[0] != SETTINGS["records"]:
                raise Stopped
        elif event.partition(".")[0] in _FORBIDDEN and event not in _HARMLESS:
            raise Stopped

    sys.addaudithook(audit)
    signal.signal(signal.SIGVTALRM, stop)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_SECONDS)
