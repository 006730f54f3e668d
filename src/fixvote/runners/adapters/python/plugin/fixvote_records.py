"""The plugin's settings, and the file of records through which it reports."""

from __future__ import annotations

import importlib.util
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any


def _unpatched_os() -> Any:
    """A private copy of `os` and `os.path`, because tests may mock any part of the shared ones."""
    real: Any = type(sys.implementation)(**vars(os))
    spec: Any = os.path.__spec__
    real.path = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(real.path)
    real.path.os, real.FileIO = real, io.FileIO
    real.path.exists = lambda path: real.access(path, real.F_OK)
    return real


REAL = _unpatched_os()
FOLDER = os.path.dirname(__file__)


def read_bytes(path: str) -> bytes:
    with REAL.FileIO(path) as file:
        return bytes(file.read())


SETTINGS = eval(read_bytes(FOLDER + "/settings.txt"))
RECORD = SETTINGS["record"]  # what is to be recorded besides results, if anything: see request.py
ROOT, COPY = SETTINGS["root"] + "/", SETTINGS["copy"] + "/"
# If a test started this process, this is its name. See fixvote_children for the first variable.
PARENT_TEST = os.environ.get("FIXVOTE_TEST") or os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
# A runner that a test starts reports on other tests than the user's, so it is not watched.
NESTED = bool(PARENT_TEST)
WARM = not NESTED and os.path.exists(SETTINGS["invitation"])  # this process may become a warm server
# O_ASYNC does nothing here but spare the write a round trip to the supervisor.
_APPENDING = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_ASYNC
_failed: set[str] = set()
_names: dict[str, str | None] = {}


def record(**fields: object) -> None:
    """Appends one Python literal as one line. Importing json would slow every start."""
    try:
        file = REAL.open(SETTINGS["records"], _APPENDING, 0o600)
        REAL.write(file, ascii(fields).encode() + b"\n")
        REAL.close(file)
    except OSError:
        pass


def should_give_up(failed_test: str) -> bool:
    """Whether enough tests have failed to end the run. A test counts once, however many subtests fail."""
    _failed.add(failed_test)
    return bool(len(_failed) == SETTINGS["give_up_at"])


def is_installed(path: str) -> bool:
    return "/site-packages/" in path + "/" or "/dist-packages/" in path + "/"


def name_in_copy(path: str) -> str | None:
    """The path from the copy's root, for one of the project's own files."""
    if not path.startswith("<"):
        path = REAL.path.abspath(path)
    return path[len(COPY) :] if path.startswith(COPY) and not is_installed(path) else None


def name_of_code(code: CodeType) -> str | None:
    """`name_in_copy`, quick enough to be asked at every call."""
    if code.co_filename not in _names:
        _names[code.co_filename] = name_in_copy(code.co_filename)
    return _names[code.co_filename]
