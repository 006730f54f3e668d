"""Describing the exception that made a test fail."""

from __future__ import annotations

from fixvote_records import name_in_copy, read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import TracebackType
    from typing import Any

_COMPARISONS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">="}
_COMPARISONS.update(Is="is", IsNot="is not", In="in", NotIn="not in")


def problem_of(error: Any) -> dict[str, Any]:
    """The fields of a record that say why a test failed."""
    if type(error).__name__ == "MultipleDoctestFailures":
        error = error.failures[0]
    if type(error).__name__ == "DocTestFailure":
        example = error.example
        message = f"Failed example: {example.source}Expected: {example.want}Got: {error.got}"
        return {"frames": [], "message": message[:4000]}
    frames, message = _frames_of(error), message_of(error)
    for held in _held_errors(error) if isinstance(error, AssertionError) else ():
        if inner := _frames_of(held):
            return {
                "frames": frames + inner,
                "message": f"{message}\nCaught before that:\n{message_of(held)}",
            }
    return {"frames": frames, "message": message}


def _held_errors(error: BaseException) -> Iterator[Exception]:
    """A helper such as click's CliRunner catches what the code raises, and keeps it in its result."""
    traces = [t for t in _walk(error.__traceback__) if name_in_copy(t.tb_frame.f_code.co_filename)]
    for name, value in reversed(list(traces[-1].tb_frame.f_locals.items())) if traces else ():
        try:  # this runs none of the project's `__getattr__`
            fields = () if name == "self" else list(object.__getattribute__(value, "__dict__").values())
        except Exception:
            continue
        yield from (field for field in fields if issubclass(type(field), Exception))


def _frames_of(error: BaseException) -> list[tuple[str, int]]:
    """The project's frames, outermost first, down into the exceptions that led to this one."""
    frames: list[tuple[str, int]] = []
    cause: BaseException | None = error
    for _ in range(5):
        if cause is None:
            break
        for trace in _walk(cause.__traceback__):
            name = name_in_copy(trace.tb_frame.f_code.co_filename)
            frames += [(name, trace.tb_lineno or 0)] if name else []
        # A file that does not parse never ran, so it has no frame of its own.
        if isinstance(cause, SyntaxError) and (name := name_in_copy(str(cause.filename))):
            frames.append((name, cause.lineno or 1))
        cause = cause.__cause__ or cause.__context__
    return frames if len(frames) <= 60 else frames[:30] + frames[-30:]


def _walk(trace: TracebackType | None) -> Iterator[TracebackType]:
    while trace:
        yield trace
        trace = trace.tb_next


def message_of(error: BaseException, *, may_call: bool = False) -> str:
    """`may_call` allows calling the project's code again, which is safe only once no test is left to run."""
    try:
        text = str(error)
        if isinstance(error, AssertionError) and not text:
            text = _values_compared(error, may_call)
    except Exception:
        text = ""
    return (type(error).__name__ + (f": {text}" if text else ""))[:4000]


def _values_compared(error: AssertionError, may_call: bool) -> str:
    """Outside pytest a plain assert shows no values, so its two sides are evaluated once more."""
    import ast

    *_, last = _walk(error.__traceback__)
    frame = last.tb_frame
    test = next(
        node.test
        for node in ast.walk(ast.parse(read_bytes(frame.f_code.co_filename)))
        if isinstance(node, ast.Assert) and node.lineno <= last.tb_lineno <= (node.end_lineno or 0)
    )
    if not isinstance(test, ast.Compare) or len(test.ops) > 1:
        return ""
    if not may_call and any(isinstance(node, ast.Call) for node in ast.walk(test)):
        return ""
    names = {**frame.f_globals, **frame.f_locals}
    sides = (test.left, *test.comparators)
    a, b = (eval(compile(ast.Expression(side), "<assert>", "eval"), names) for side in sides)
    symbol = _COMPARISONS[type(test.ops[0]).__name__]
    return "" if eval(f"a {symbol} b", {"a": a, "b": b}) else f"assert {a!r} {symbol} {b!r}"
