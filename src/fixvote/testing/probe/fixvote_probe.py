"""Runs inside the user's Python (3.8 or later), with only the standard library.

It makes imports of the project come from the scratch copy, and appends what the tests do to a file of JSON
records. Importing it starts it.
"""

from __future__ import annotations

import atexit
import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False  # importing typing or json would slow every start
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType, FrameType, TracebackType
    from typing import Any

with open(os.path.join(os.path.dirname(__file__), "settings.txt"), encoding="ascii") as _file:
    SETTINGS = eval(_file.read())
ROOT, COPY = SETTINGS["root"] + "/", SETTINGS["copy"] + "/"
# A runner that a test starts reports on other tests than the user's.
NESTED = "PYTEST_CURRENT_TEST" in os.environ
_LINES_TRACED = 20_000  # for one function in one test; beyond that, tracing only slows a loop
_WORDING = ("_pytest/_io/saferepr.py", "_pytest/assertion/util.py", "unittest/util.py")
_open, _write, _close, _exit = os.open, os.write, os.close, os._exit  # tests may patch these


def record(**fields: object) -> None:
    """Records are Python literals, one a line."""
    try:
        file = _open(SETTINGS["records"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        _write(file, ascii(fields).encode() + b"\n")
        _close(file)
    except OSError:
        pass


_failed: set[str] = set()


def is_one_too_many(test: str) -> bool:
    """Counts a failed test, once however many of its subtests fail."""
    _failed.add(test)
    limit: int | None = SETTINGS["give_up_at"]
    return len(_failed) == limit


def is_installed(path: str) -> bool:
    return "/site-packages/" in path + "/" or "/dist-packages/" in path + "/"


def name_in_copy(path: str) -> str | None:
    path = os.path.abspath(path) if not path.startswith("<") else path
    return path[len(COPY) :] if path.startswith(COPY) and not is_installed(path) else None


def in_copy(path: str) -> str:
    """The copy's counterpart of a file or folder among the user's sources."""
    if os.path.isabs(path) and not is_installed(path) and not path.startswith(COPY):
        real = os.path.realpath(path) + "/"
        if real.startswith(ROOT) and not real.startswith(os.path.dirname(__file__)):
            moved: str = (COPY + real[len(ROOT) :])[:-1]
            if os.path.exists(moved) and os.path.realpath(moved) == moved:
                return moved
    return path


def source_of_installed(path: str) -> str:
    """The copy's counterpart of an installed file that is the same as one of the user's."""
    relative = path.rpartition("-packages/")[2]
    for folder in SETTINGS["sources"]:
        moved = f"{folder}/{relative}"
        try:
            with open(ROOT + moved[len(COPY) :], "rb") as own, open(path, "rb") as installed:
                data = own.read()
                if data and data == installed.read() and os.path.exists(moved):
                    return moved
        except OSError:
            continue
    return path


class Finder:
    """Asks the other finders, and turns what they find in the user's tree to the copy."""

    def __init__(self) -> None:
        self.busy: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "_pytest" and not NESTED:
            os.environ["PYTEST_PLUGINS"] = os.environ.get("PYTEST_PLUGINS", "fixvote_pytest")
            if "fixvote_pytest" not in os.environ["PYTEST_PLUGINS"]:
                os.environ["PYTEST_PLUGINS"] += ",fixvote_pytest"
        if name in self.busy or self not in sys.meta_path:
            return None
        self.busy.add(name)
        try:
            later = [f for f in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(f, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        finally:
            self.busy.discard(name)
        if spec is None or type(spec.loader) is not importlib.machinery.SourceFileLoader:
            return spec
        origin = spec.origin or ""
        moved = source_of_installed(origin) if is_installed(origin) else in_copy(origin)
        if moved != origin:
            folders = spec.submodule_search_locations
            return importlib.util.spec_from_file_location(
                name, moved, submodule_search_locations=folders and [in_copy(folder) for folder in folders]
            )
        if sys.pycache_prefix and not origin.startswith(COPY):
            spec.loader.get_data = lambda wanted: read_with_old_bytecode(wanted, origin)  # type: ignore[assignment]
        if name == "unittest.case" and not NESTED:
            spec.loader.exec_module = watch_unittest  # type: ignore[method-assign]
        return spec


def read_with_old_bytecode(path: str, source: str) -> bytes:
    """Bytecode is written to the scratch folder, but what is already compiled need not be compiled again."""
    if path.endswith(".pyc") and path.startswith(sys.pycache_prefix or "\0") and not os.path.exists(path):
        path = f"{os.path.dirname(source)}/__pycache__/{os.path.basename(path)}"
    with open(path, "rb") as file:
        return file.read()


class Tracer:
    """Which lines of the copy run, in the order first reached, and which functions call which."""

    def __init__(self) -> None:
        self.test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
        self.names: dict[str, str | None] = {}
        self.lines: dict[tuple[str, int], None] = {}
        self.wording: FrameType | None = None
        self.counts: dict[CodeType, int] = {}
        self.calls: dict[tuple[str, int, str, int], None] = {}

    def start(self, test: str) -> None:
        if SETTINGS["trace"]:
            import threading

            self.flush()
            self.test, self.wording = test, None
            threading.settrace(self.on_call)
            sys.settrace(self.on_call)

    def stop(self) -> None:
        if SETTINGS["trace"]:
            sys.settrace(None)
            self.flush()

    def flush(self) -> None:
        lines, calls, self.lines, self.calls, self.counts = self.lines, self.calls, {}, {}, {}
        if lines:
            # As text, because long lists of literals take seconds to read back.
            record(
                covered=self.test,
                lines="".join(f"{path}:{line or 0}\0" for path, line in lines),
                calls="".join(f"{a}:{b}\0{c}:{d}\0" for a, b, c, d in calls),
            )

    def name_of(self, frame: FrameType) -> str | None:
        path = frame.f_code.co_filename
        if path not in self.names:
            self.names[path] = name_in_copy(path)
        return self.names[path]

    def on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        name = self.name_of(frame)
        # A module's or a class's own code is no function, though it runs their `def` lines.
        if not name or not frame.f_code.co_flags & 1 or self.counts.get(frame.f_code, 0) > _LINES_TRACED:
            return None
        caller = frame.f_back
        while caller and not self.name_of(caller):
            # What a runner calls to word its message would look as if only failing tests ran it.
            if caller.f_code.co_filename.endswith(_WORDING):
                self.wording = frame
            caller = caller.f_back
        if self.wording:
            return self.on_line if self.wording is frame else None
        if caller:
            self.calls[
                self.name_of(caller) or "", caller.f_lineno or 0, name, frame.f_code.co_firstlineno
            ] = None
        return self.on_line

    def on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        if self.wording:
            self.wording = None if event == "return" else self.wording
        elif event == "line":
            code = frame.f_code
            self.lines[self.names[code.co_filename] or "", frame.f_lineno] = None
            count = self.counts[code] = self.counts.get(code, 0) + 1
            frame.f_trace_lines = count <= _LINES_TRACED
        return self.on_line


TRACER = Tracer()


def frames_of(error: BaseException) -> list[tuple[str, int]]:
    """The project's frames, outermost first, down into the exceptions that led to this one."""
    frames: list[tuple[str, int]] = []
    cause: BaseException | None = error
    for _ in range(5):
        if cause is None:
            break
        places = (
            (name_in_copy(t.tb_frame.f_code.co_filename), t.tb_lineno) for t in _walk(cause.__traceback__)
        )
        frames += [(name, line or 0) for name, line in places if name]
        cause = cause.__cause__ or cause.__context__
    return frames if len(frames) <= 60 else frames[:30] + frames[-30:]


def _walk(trace: TracebackType | None) -> Iterator[TracebackType]:
    while trace:
        yield trace
        trace = trace.tb_next


def message_of(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, AssertionError) and not text:
        text = _values_compared(error)
    return (type(error).__name__ + (f": {text}" if text else ""))[:4000]


def _values_compared(error: AssertionError) -> str:
    """Outside pytest a plain assert shows no values, so its two sides are evaluated once more."""
    import ast
    import linecache

    try:
        *_, last = _walk(error.__traceback__)
        frame = last.tb_frame
        nodes = ast.walk(ast.parse("".join(linecache.getlines(frame.f_code.co_filename))))
        test = next(
            n.test
            for n in nodes
            if isinstance(n, ast.Assert) and n.lineno <= last.tb_lineno <= (n.end_lineno or 0)
        )
        if not isinstance(test, ast.Compare) or len(test.ops) > 1:
            return ""
        names = {**frame.f_globals, **frame.f_locals}
        a, b = (
            eval(compile(ast.Expression(side), "<assert>", "eval"), names)
            for side in (test.left, *test.comparators)
        )
        symbols = {
            "Eq": "==",
            "NotEq": "!=",
            "Lt": "<",
            "LtE": "<=",
            "Gt": ">",
            "GtE": ">=",
            "Is": "is",
            "In": "in",
        }
        symbol = {**symbols, "IsNot": "is not", "NotIn": "not in"}[type(test.ops[0]).__name__]
        return "" if eval(f"a {symbol} b", {"a": a, "b": b}) else f"assert {a!r} {symbol} {b!r}"
    except Exception:
        return ""


def watch_unittest(module: Any) -> None:
    loader = module.__spec__.loader
    type(loader).exec_module(loader, module)
    run = module.TestCase.run
    running: list[object] = []

    def watched(case: Any, result: Any = None) -> Any:
        if running or "_pytest" in sys.modules or not hasattr(result, "_exc_info_to_string"):
            return run(case, result)
        running.append(case)
        test, errors, describe = case.id(), [], result._exc_info_to_string
        skipped, successes = len(result.skipped), len(result.unexpectedSuccesses)
        bad = len(result.failures) + len(result.errors)

        def keep(info: Any, failed: Any) -> Any:
            errors.append({"frames": frames_of(info[1]), "message": message_of(info[1])})
            return describe(info, failed)

        result._exc_info_to_string = keep
        result.failfast = result.failfast and not SETTINGS["keep_going"]
        record(began=test)
        TRACER.start(test)
        try:
            return_value = run(case, result)
        finally:
            TRACER.stop()
            del result._exc_info_to_string
            running.clear()
        if len(result.failures) + len(result.errors) > bad or len(result.unexpectedSuccesses) > successes:
            record(test=test, outcome="failed", **(errors[0] if errors else {}))
            if is_one_too_many(test):
                result.stop()
        else:
            record(test=test, outcome="skipped" if len(result.skipped) > skipped else "passed")
        return return_value

    module.TestCase.run = watched


def _on_uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    TRACER.stop()
    _excepthook(kind, error, trace)
    if not NESTED:
        record(uncaught=message_of(error), frames=frames_of(error))


def _on_quit(number: int, frame: FrameType | None) -> None:
    """The supervisor is about to stop a run that hangs."""
    TRACER.stop()
    frames = []
    while frame:
        frames.append((name_in_copy(frame.f_code.co_filename), frame.f_lineno or 0))
        frame = frame.f_back
    record(stuck=[(name, line) for name, line in reversed(frames) if name][:60])
    _exit(131)


sys.path[:] = [in_copy(entry) for entry in sys.path]
sys.meta_path.insert(0, Finder())
_excepthook, sys.excepthook = sys.excepthook, _on_uncaught
if SETTINGS["dump"]:
    import signal

    signal.signal(signal.SIGQUIT, _on_quit)
if SETTINGS["trace"]:
    TRACER.start(TRACER.test)
    atexit.register(TRACER.stop)
