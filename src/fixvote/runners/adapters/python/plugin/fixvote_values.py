"""Recording which functions one test runs, and what some of them are given, hold and return."""

from __future__ import annotations

import dis
import inspect

from fixvote_describing import describe, parameters_of
from fixvote_records import RECORD, name_of_code, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_CALLS_DESCRIBED = 500  # of one function
_FIRST_KEPT, _LAST_KEPT = 1, 2
_VARIABLES = 20
_DEPTH = 2
_CHARACTERS = 4000
_counts: dict[CodeType, int] = {}
_calls: dict[CodeType, list[tuple[dict[str, str], str, dict[str, str]]]] = {}


def on_call(frame: FrameType, test: str) -> Any:
    code = frame.f_code
    if test != RECORD["test"] or not code.co_flags & inspect.CO_OPTIMIZED:
        return None
    if not name_of_code(code):
        return None
    count = _counts[code] = _counts.get(code, 0) + 1
    if code.co_name not in RECORD["names"] or count > _CALLS_DESCRIBED:
        return None
    given = _variables(frame, parameters_of(code))
    raised = "an exception"

    def on_event(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal raised
        if event == "exception":
            raised = argument[0].__name__
        elif event == "return":
            step = dis.opname[code.co_code[frame.f_lasti]]
            verb = (
                "returned" if "RETURN" in step else "yielded" if step.startswith(("YIELD", "RESUME")) else ""
            )
            ending = f"{verb} {_described(argument)}" if verb else f"raised {raised}"
            held = _variables(frame, (*code.co_varnames, *code.co_cellvars))
            call = given, ending, {name: text for name, text in held.items() if given.get(name) != text}
            calls = _calls.setdefault(code, [])
            calls[:] = [other for other in calls if other != call] + [call]
            del calls[_FIRST_KEPT:-_LAST_KEPT]
        return on_event

    frame.f_trace_lines = False
    return on_event


def flush(test: str) -> None:
    for code in list(_counts):
        place = name_of_code(code), code.co_name, code.co_firstlineno
        record(called=place, values=_calls.get(code, []))
    _counts.clear()
    _calls.clear()


def _variables(frame: FrameType, names: tuple[str, ...]) -> dict[str, str]:
    values = frame.f_locals
    # pytest's rewritten assertions add variables whose names are no identifiers.
    names = tuple(name for name in names if name in values and name.isidentifier())
    return {name: _described(values[name]) for name in names[:_VARIABLES]}


def _described(value: object) -> str:
    try:
        return str(describe(value, _DEPTH)[:_CHARACTERS])
    except Exception:
        return type(value).__name__
