"""Which lines of the copy each test runs, in the order first reached, and which functions call which."""

from __future__ import annotations

import sys
from time import process_time

from fixvote_records import PARENT_TEST, SETTINGS, name_in_copy, record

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
        self._names: dict[str, str | None] = {}
        self._lines: dict[tuple[str, int], None] = {}
        self._calls: dict[tuple[str, int, str, int], None] = {}
        self._counts: dict[CodeType, int] = {}
        self._making_message: FrameType | None = None
        self._entered: dict[int, CodeType] = {}
        modes = {
            "entries": self._on_entry,
            "calls": self._on_watched_call,
            "values": self._on_call_with_values,
        }
        self._hook: Any = modes.get(SETTINGS["trace"], self._on_call)

    def start(self, test: str) -> None:
        self._flush()
        self.test, self.is_eager, self._making_message = test, False, None
        if SETTINGS["trace"]:
            import threading

            if self._hook and SETTINGS["trace_cpu"] and process_time() > SETTINGS["trace_cpu"]:
                record(partly_traced=True)
                self._hook = None
            threading.settrace(self._hook)
            sys.settrace(self._hook)

    def stop(self) -> None:
        if SETTINGS["trace"]:
            sys.settrace(None)
        self._flush()
        self.test = PARENT_TEST

    def after_fork(self) -> None:
        self._lines, self._calls, self.is_eager = {}, {}, True

    def _flush(self) -> None:
        if SETTINGS["watch"]:
            sys.modules["fixvote_watching"].flush()
        entered, self._entered = self._entered, {}
        for code in list(entered.values()):
            if code.co_flags & _IS_FUNCTION and (name := self._name_of_code(code)):
                self._lines[name, code.co_firstlineno] = None
        lines, calls, self._lines, self._calls, self._counts = self._lines, self._calls, {}, {}, {}
        if lines:
            # These are joined into text, because long lists of literals take seconds to read back.
            record(
                covered=self.test,
                lines="".join(f"{path}:{line or 0}\0" for path, line in list(lines)),
                calls="".join(f"{a}:{b}\0{c}:{d}\0" for a, b, c, d in list(calls)),
            )

    def _name_of(self, frame: FrameType) -> str | None:
        return self._name_of_code(frame.f_code)

    def _name_of_code(self, code: CodeType) -> str | None:
        path = code.co_filename
        if path not in self._names:
            self._names[path] = name_in_copy(path)
        return self._names[path]

    def _on_entry(self, frame: FrameType, event: str, argument: object) -> None:
        """Notes only which functions a test enters, which slows a suite far less than tracing its lines."""
        self._entered[id(frame.f_code)] = frame.f_code

    def _on_watched_call(self, frame: FrameType, event: str, argument: object) -> None:
        if frame.f_code.co_name in SETTINGS["observe"]["functions"]:
            sys.modules["fixvote_observing"].observe(frame, self.test)

    def _on_call_with_values(self, frame: FrameType, event: str, argument: object) -> Any:
        return sys.modules["fixvote_watching"].on_call(frame, self.test)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        name, code = self._name_of(frame), frame.f_code
        # The body of a module or class runs the `def` lines of functions that may never be called.
        if not name or not code.co_flags & _IS_FUNCTION or self._counts.get(code, 0) > _LINES_TRACED:
            return None
        caller = frame.f_back
        while caller and not self._name_of(caller):
            if caller.f_code.co_filename.endswith(_MESSAGE_MAKERS):
                self._making_message = frame
            caller = caller.f_back
        if self._making_message:
            return self._on_line if self._making_message is frame else None
        if caller:
            self._calls[self._name_of(caller) or "", caller.f_lineno or 0, name, code.co_firstlineno] = None
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if self._making_message:
            if event == "return":
                self._making_message = None
        elif event == "line":
            code = frame.f_code
            line = (self._names[code.co_filename] or "", frame.f_lineno or 0)
            if self.is_eager and line not in self._lines:
                record(covered=self.test, lines=f"{line[0]}:{line[1]}\0", calls="")
            self._lines[line] = None
            count = self._counts[code] = self._counts.get(code, 0) + 1
            frame.f_trace_lines = count <= _LINES_TRACED
        return self._on_line


TRACER = Tracer()
