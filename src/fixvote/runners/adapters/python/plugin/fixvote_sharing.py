"""Noticing that tests use something outside their copy, which two trials at once could both use."""

from __future__ import annotations

import sys

from fixvote_records import REAL, SETTINGS
from fixvote_trial import TRIAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OWN = (*SETTINGS["own"], "/dev/")
_STARTS_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}
_CHANGES_PATH = {"os.mkdir", "os.remove", "os.rename", "sqlite3.connect"}
_WATCHED = {"open", "import", "socket.bind", "socket.connect", *_STARTS_PROGRAM, *_CHANGES_PATH}
# These connect from C, where Python sees no socket.
_DRIVERS = {"psycopg", "psycopg2", "MySQLdb", "pyodbc", "cx_Oracle", "zmq", "grpc", "pycurl"}


def watch_sharing() -> None:
    def on_event(event: str, arguments: Any) -> None:
        if event in _WATCHED and not TRIAL.shares and _is_shared(event, arguments):
            TRIAL.note_sharing()

    sys.addaudithook(on_event)


def _is_shared(event: str, arguments: Any) -> bool:
    if event == "open":
        return bool(arguments[2] & (REAL.O_WRONLY | REAL.O_RDWR)) and _is_outside(arguments[0])
    if event == "import":
        return arguments[0] in _DRIVERS
    if event == "socket.bind":  # port 0 asks for any free port
        return not isinstance(arguments[1], tuple) or arguments[1][1:2] != (0,)
    return event not in _CHANGES_PATH or _is_outside(arguments[0])


def _is_outside(path: Any) -> bool:
    try:
        return not (REAL.path.realpath(REAL.fsdecode(path)) + "/").startswith(_OWN)
    except (TypeError, ValueError, OSError):  # a descriptor, or a path that the call itself will refuse
        return False
