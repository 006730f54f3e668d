"""Which lines of the copy each test runs, in the order first reached, and which functions call which."""

from __future__ import annotations

import sys

from fixvote_records import NESTED, PARENT_TEST, REAL, RECORD, name_of_code, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_LINES_TRACED = 20_000  # for one function in one test; beyond that, tracing only slows a loop
# These call the project's `__repr__` and `__eq__` to word a failure, which only failing tests would run.
_MESSAGE_MAKERS = ("_pytest/_io/saferepr.py", "_pytest/assertion/util.py", "unittest/util.py")
_IS_FUNCTION = 1  # a flag of code objects


class Tracer:
    def __init__(self) -> None:
        self.test: str = PARENT_TEST  # empty outside any test
        # A test's child process may be killed, or end without cleaning up, so it records each line at once.
        self.is_eager = False
        self._lines: dict[tuple[str, int], None] = {}
        self._calls: dict[tuple[str, int, str, int], None] = {}
        self._counts: dict[CodeType, int] = {}
        self._making_message: FrameType | None = None
        self._recorder: Any = None
        self._hook: Any = None

    def begin(self) -> None:
        """Start recording what the settings ask for, if anything.

        All but lines is the work of another module, which has a `flush` or an `on_call`, or both.
        """
        if not RECORD:
            return
        import atexit

        if RECORD["kind"] == "lines":
            self._hook = self._on_call
        else:
            self._recorder = __import__(f"fixvote_{RECORD['kind']}")
            self._hook = self._ask_recorder if hasattr(self._recorder, "on_call") else None
        self.start(self.test)
        self.is_eager = NESTED
        REAL.register_at_fork(after_in_child=self.after_fork)
        atexit.register(self.stop)

    def start(self, test: str) -> None:
        self._flush()
        self.test, self.is_eager, self._making_message = test, False, None
        if self._hook:
            import threading

            threading.settrace(self._hook)
            sys.settrace(self._hook)

    def stop(self) -> None:
        if self._hook:
            sys.settrace(None)
        self._flush()
        self.test = PARENT_TEST

    def after_fork(self) -> None:
        self._lines, self._calls, self.is_eager = {}, {}, True

    def _flush(self) -> None:
        if hasattr(self._recorder, "flush"):
            self._recorder.flush(self.test)
        lines, calls, self._lines, self._calls, self._counts = self._lines, self._calls, {}, {}, {}
        if lines:
            # These are joined into text, because long lists of literals take seconds to read back.
            record(
                covered=self.test,
                lines="".join(f"{path}:{line or 0}\0" for path, line in list(lines)),
                calls="".join(f"{a}:{b}\0{c}:{d}\0" for a, b, c, d in list(calls)),
            )

    def _ask_recorder(self, frame: FrameType, event: str, argument: object) -> Any:
        return self._recorder.on_call(frame, self.test)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        name, code = name_of_code(frame.f_code), frame.f_code
        # The body of a module or class runs the `def` lines of functions that may never be called.
        if not name or not code.co_flags & _IS_FUNCTION or self._counts.get(code, 0) > _LINES_TRACED:
            return None
        caller = frame.f_back
        while caller and not name_of_code(caller.f_code):
            if caller.f_code.co_filename.endswith(_MESSAGE_MAKERS):
                self._making_message = frame
            caller = caller.f_back
        if self._making_message:
            return self._on_line if self._making_message is frame else None
        if caller:
            place = name_of_code(caller.f_code) or "", caller.f_lineno or 0
            self._calls[(*place, name, code.co_firstlineno)] = None
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if self._making_message:
            if event == "return":
                self._making_message = None
        elif event == "line":
            code = frame.f_code
            line = (name_of_code(code) or "", frame.f_lineno or 0)
            if self.is_eager and line not in self._lines:
                record(covered=self.test, lines=f"{line[0]}:{line[1]}\0", calls="")
            self._lines[line] = None
            count = self._counts[code] = self._counts.get(code, 0) + 1
            frame.f_trace_lines = count <= _LINES_TRACED
        return self._on_line


TRACER = Tracer()
