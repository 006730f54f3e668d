"""Which of the project's code runs before the fork point, and which after it."""

from __future__ import annotations

import sys

from fixvote_records import COPY, REAL, name_of_code, read_bytes, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

    Key = tuple[str, int, str]

_files: dict[str, str] = {}


def project_file(path: str) -> str:
    """The real path of a file in the copy, or "" for any other."""
    if path not in _files:
        real = "" if path.startswith("<") else REAL.path.realpath(path)
        _files[path] = real if real.startswith(COPY) and "-packages/" not in real else ""
    return _files[path]


def key_of(code: CodeType) -> Key:
    return project_file(code.co_filename), code.co_firstlineno, code.co_name


def module_key(path: str) -> Key:
    return path, 0, "<module>"


class CallLog:
    """A file, because earlier steps of the command and forks of the server write to it too."""

    def __init__(self) -> None:
        self.path = ""
        self._has_started = False
        self._seen: dict[tuple[str, int, str], CodeType] = {}

    def start_once(self) -> None:
        if not self._has_started:
            self.start()

    def start(self) -> None:
        import threading

        self._has_started, self._seen = True, {}
        # Unlike a trace function, a profile function leaves coverage tools alone.
        threading.setprofile(self._on_event)
        sys.setprofile(self._on_event)

    def stop(self) -> bool:
        """Whether every call since the start was seen."""
        import threading

        is_whole = not self._has_started or sys.getprofile() == self._on_event
        sys.setprofile(None)
        threading.setprofile(None)
        return is_whole

    def take(self) -> set[Key]:
        """What was logged since the last time."""
        if not REAL.path.exists(self.path):
            return set()
        lines = read_bytes(self.path).split(b"\n")[:-1]
        REAL.unlink(self.path)
        return set(map(eval, lines))

    def record_lines(self) -> None:
        """A fork cannot trace what ran on import, so it counts all the lines of those functions."""
        import dis

        functions = [code for code in self._seen.values() if code.co_flags & 1 and name_of_code(code)]
        lines = (
            f"{name_of_code(f)}:{line}\0" for f in functions for _, line in dis.findlinestarts(f) if line
        )
        record(covered="", lines="".join(lines), calls="")

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        if event != "call":
            return
        code = frame.f_code
        if _files.get(code.co_filename) == "":
            return
        seen = code.co_filename, code.co_firstlineno, code.co_name
        if seen not in self._seen:
            self._seen[seen] = code
            key = key_of(code)
            if key[0]:
                file = REAL.open(self.path, REAL.O_WRONLY | REAL.O_APPEND | REAL.O_CREAT, 0o600)
                REAL.write(file, ascii(module_key(key[0]) if key[2] == "<module>" else key).encode() + b"\n")
                REAL.close(file)


CALLS = CallLog()
