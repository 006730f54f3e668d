"""Evaluating what else could stand in the place of an expression. Only code that fixvote has edited calls it.

Each visit is evaluated in a forked process that may not write, start programs or use the network. So the
test goes on as if nothing had happened, whatever a property or a method does.
"""

from __future__ import annotations

import signal
import sys
from itertools import islice

from fixvote_confinement import Stopped, confine, cpu, in_fork
from fixvote_describing import describe
from fixvote_expressions import calls_with, derived_from, in_scope, members_of
from fixvote_records import REAL, RECORD, record
from fixvote_tracer import TRACER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

# Of one site in one test, by whether the test fails. Later visits count only if they bring other types.
_FIRST_VISITS, _MOST_VISITS = {True: 16, False: 1}, {True: 24, False: 3}
_CPU_SECONDS = 0.4  # for one site's visits in the failing tests, and as much for those in the others
_TICK, _MOST_TICKS = 0.1, 20  # an evaluation that lasts from one tick to the next is stopped
_ITEMS = 30
_PLAIN = (type(None), bool, int, float, str, bytes)
_FAILED = object()
_visits: dict[tuple[int, str], list[object]] = {}
_spent: dict[tuple[int, bool], float] = {}
_forked: list[bool] = []  # an evaluation may run the edited code again


def visit(site: int) -> None:
    frame, test = sys._getframe(1), TRACER.test
    fails, earlier = test not in RECORD["passing"], _visits.setdefault((site, test), [])
    spent = _spent.get((site, fails), 0)
    if _forked or len(earlier) >= _MOST_VISITS[fails] or spent > _CPU_SECONDS:
        return
    names = _locals(frame)
    types = [id(type(value)) for value in names.values()]
    if types not in earlier or (len(earlier) < _FIRST_VISITS[fails] and spent < _CPU_SECONDS / 2):
        earlier.append(types)
        started = cpu()
        in_fork(lambda: _Visit({**frame.f_globals, **names}).report(site, test, names))
        _spent[site, fails] = spent + cpu() - started


def _locals(frame: FrameType) -> dict[str, Any]:
    """A comprehension's frame holds only those variables of its function that it uses."""
    outer = frame.f_back
    is_inner = frame.f_code.co_name.startswith("<") and outer and frame.f_code in outer.f_code.co_consts
    names = {**(_locals(outer) if outer and is_inner else {}), **frame.f_locals}
    return {name: value for name, value in names.items() if name.isidentifier()}


class _Visit:
    def __init__(self, scope: dict[str, Any]) -> None:
        self._scope, self._ticks = scope, 0
        self._since: int | None = None  # the tick at which the running evaluation began
        self._numbers: dict[object, int] = {}
        self._kept: list[object] = []  # an address identifies an object only while it lives
        _forked.append(True)
        confine()
        signal.signal(signal.SIGALRM, self._tick)
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
        # Python's handlers wait for a call into C to end, but this signal kills the process.
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, _TICK * _MOST_TICKS)

    def report(self, site: int, test: str, names: dict[str, Any]) -> None:
        """For each place, the outcome of its own expression and of each other that raises nothing."""
        places, scope, attempt = RECORD["sites"][site], self._scope, self._attempt
        shared = list(in_scope(names, scope, attempt))
        seen = []
        for place in places:
            value, owner = (attempt(eval, place[part], scope) for part in ("operand", "owner"))
            found = [(place["operand"], value), *members_of(place["owner"], owner, attempt)]
            found += shared if place["may_go"] else ()
            found += derived_from(place["operand"], value, names, attempt) if place["may_grow"] else ()
            seen.append((value, self._rows(place, value, found)))
        # The project's own calls may change what the others would see, so they come last.
        for place, (value, rows) in zip(places, seen):
            if place["may_grow"]:
                rows += self._rows(place, value, calls_with(place["operand"], value, scope, attempt))
        # These are joined into text, because long lists of literals take seconds to read back.
        texts = ["\0".join(rows) for _, rows in seen]
        record(called=site, by=test, fails=test not in RECORD["passing"], names=list(names), places=texts)

    def _rows(self, place: dict[str, str], present: object, found: Any) -> list[str]:
        context = eval(place["context"], self._scope)

        def outcome(value: object) -> int:
            """A truth value stands for itself, and any other gets a number."""
            self._kept.append(result := context(value))
            return (
                result
                if type(result) is bool
                else self._numbers.setdefault(_identity(result), len(self._numbers))
            )

        return [
            f"{text}\t{number}\t{'none' if value is None else 'same' * (type(value) is type(present))}"
            for text, value in found
            if (number := self._attempt(outcome, value)) is not _FAILED
        ]

    def _attempt(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """What is made of a failed evaluation fails too."""
        if arguments[0] is _FAILED:
            return _FAILED
        try:
            self._since = self._ticks
            return function(*arguments)
        except BaseException:
            return _FAILED
        finally:
            self._since = None

    def _tick(self, *_: object) -> None:
        self._ticks += 1
        if self._ticks > _MOST_TICKS:
            REAL._exit(0)
        if self._since is not None and self._ticks - self._since > 1:
            raise Stopped


def _identity(value: Any, depth: int = 2) -> object:
    """Equal for values that the code could hardly tell apart."""
    kind: Any = type(value)
    if kind in _PLAIN:
        return kind, value
    if kind.__name__ in ("method", "builtin_function_or_method"):
        return id(value.__self__), value.__name__
    if kind in (list, tuple, set, frozenset, dict) and depth:
        items = islice(value.items() if kind is dict else value, _ITEMS)
        return kind, len(value), tuple(_identity(item, depth - 1) for item in items)
    return id(value) if kind.__eq__ is object.__eq__ else (kind, describe(value, 1))
