"""Recording what a function returns for a test's call, and for variations of that call.

Each call is repeated in a forked process that may not write, start programs or use the network. So the
test goes on as if nothing had happened.
"""

from __future__ import annotations

import copy
import functools
import hashlib
import inspect
import itertools
import os
import signal
import sys
import threading
import types

from fixvote_confinement import Stopped, confine, cpu, in_fork
from fixvote_describing import describe, equals_everything, parameters_of, simple_fields, variations
from fixvote_records import RECORD, name_in_copy, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_CALLS_A_TEST = 4
_CALLS_IN_ALL = 40
_VARIATIONS = 24
_TURNS = 6  # of a call whose result changes
_CPU_SECONDS = 0.25  # for one call
# Large arguments are slow to copy. The failing tests' calls get this many CPU seconds, and so do the others.
_SECONDS_IN_ALL = 0.25
_FEWEST_VARIATIONS = 8
_RUNNERS = ("pytest", "_pytest", "unittest", "doctest")
_spent = {True: 0.0, False: 0.0}
_counts: dict[str, int] = {}
_seen: set[tuple[str, str, bool]] = set()


def on_call(frame: types.FrameType, test: str) -> None:
    """Called as any function starts."""
    code = frame.f_code
    for path, name, first, last in RECORD["functions"].get(code.co_name, ()):
        if not first <= code.co_firstlineno <= last or name_in_copy(code.co_filename) != path:
            continue
        failed = test in RECORD["failing"]
        is_due = (failed or len(_seen) < _CALLS_IN_ALL) and _spent[failed] < _SECONDS_IN_ALL
        # A generator's frame is entered again after each item.
        if is_due and _counts.get(test, 0) < _CALLS_A_TEST and frame.f_lasti < _first_yield(code):
            started = cpu()
            identity = name, describe([frame.f_locals.get(each) for each in parameters_of(code)]), failed
            if identity not in _seen:
                _seen.add(identity)
                _counts[test] = _counts.get(test, 0) + 1
                in_fork(lambda: _experiment(frame, path, name, test))  # noqa: B023
            _spent[failed] += cpu() - started


@functools.lru_cache(maxsize=256)
def _first_yield(code: types.CodeType) -> float:
    import dis

    yields = (op.offset for op in dis.get_instructions(code) if op.opname in ("YIELD_VALUE", "YIELD_FROM"))
    return next(yields, float("inf")) - 2


def _experiment(frame: types.FrameType, path: str, name: str, test: str) -> None:
    confine()
    call = _Call(frame, name)
    seen = call.make(call.arguments)

    def is_steady() -> bool:
        if (again := call.make(call.arguments)) == seen:
            return True
        if turns := call.turns([each[2] for each in (seen, again) if each], shares=False):
            marks = ["keeps_state"]
            record(called=seen, path=path, function=name, by=test, marks=marks, variations=[], turns=turns)
        return False

    # A result that depends on the time, on chance or on an earlier call cannot be compared between patches.
    if not seen or not is_steady():
        return
    marks = ["equals_everything"] * call.was_equal_to_all
    turns = call.turns([], shares=True) if call.has_set_an_argument else []
    others = []
    for number, (varies, arguments) in enumerate(itertools.islice(call.variations(), _VARIATIONS)):
        if number >= _FEWEST_VARIATIONS and cpu() > _SECONDS_IN_ALL / 2:
            break
        if (other := call.make(arguments)) and other[0] != seen[0]:
            others.append((varies, other))
    if is_steady() and _away_from_the_test(call) not in (seen, None):
        marks.append("looks_for_the_runner")
    record(called=seen, path=path, function=name, by=test, marks=marks, variations=others, turns=turns)


def _away_from_the_test(call: _Call) -> tuple[str, str, str] | None:
    """The same call, with no test on the stack and no trace of a test runner in the process."""
    for name in [name for name in sys.modules if name.partition(".")[0] in _RUNNERS]:
        del sys.modules[name]
    os.environ.pop("PYTEST_CURRENT_TEST", None)
    os.environ.pop("PYTEST_VERSION", None)
    # A new thread's stack holds no test. The call stays in this thread, since it may need thread-local state.
    frames: list[types.FrameType] = []
    thread = threading.Thread(target=lambda: frames.append(sys._getframe()))
    thread.start()
    thread.join()
    vars(sys)["_getframe"] = lambda depth=0: frames[0]
    seen = call.make(call.arguments)
    return None if seen is None or seen[2].startswith("raises ") else seen


class _Call:
    def __init__(self, frame: types.FrameType, name: str) -> None:
        code, values = frame.f_code, frame.f_locals
        cells = tuple(types.CellType(values.get(free)) for free in code.co_freevars)
        self._function, self._name = types.FunctionType(code, frame.f_globals, closure=cells), name
        self.arguments = {parameter: values[parameter] for parameter in parameters_of(code)}
        self.was_equal_to_all = self.has_set_an_argument = False

    def variations(self) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
        """One argument, or one attribute of an argument, is changed at a time. They take turns."""
        lists = [self._varying(name, value) for name, value in self.arguments.items()]
        return (each for row in itertools.zip_longest(*lists) for each in row if each)

    def make(self, arguments: dict[str, Any]) -> tuple[str, str, str] | None:
        """A digest of the arguments, the call as text, and its result. None if it had to be stopped."""
        before = [describe(value) for value in arguments.values()]
        if (result := self._outcome(arguments := dict(arguments), copies=True)) is None:
            return None
        after = [describe(value) for value in arguments.values()]
        self.has_set_an_argument = before != after
        result += "".join(f", and sets {n} to {b}" for n, a, b in zip(arguments, before, after) if a != b)
        text = f"{self._name}({', '.join(_short(each, 60) for each in before)})"
        return _digest("\0".join(before)), text, _short(result, 200)

    def turns(self, so_far: list[str], *, shares: bool) -> list[str]:
        """The results of making the call again and again, if they depend on how often it was made.

        With `shares`, each call gets the arguments as the last one left them.
        """
        given = {name: _copied(value) for name, value in self.arguments.items()}

        def again(**others: Any) -> str:
            return _short(self._outcome({**given, **others}, copies=not shares) or "raises", 200)

        results = [each.partition(", and sets ")[0] for each in so_far]
        results += [again() for _ in range(_TURNS - len(results))]
        # Code that raises from some call on has only used something up.
        while results and results[-1].startswith("raises"):
            results.pop()
        if len(set(results)) < 2:
            return []
        # A cache, or a set of what was seen, settles after one call, and starts anew for another argument.
        others = [
            {n: other} for n, value in given.items() for other in itertools.islice(variations(value), 1)
        ]
        if len(set(results[1:])) == 1 and (not others or any(again(**o) != again(**o) for o in others)):
            return []
        return results

    def _outcome(self, arguments: dict[str, Any], *, copies: bool) -> str | None:
        """With `copies`, those take the place of the values in `arguments`."""
        signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
        try:
            arguments.update({name: _copied(value) for name, value in arguments.items() if copies})
            return self._result(arguments)
        except Stopped:
            return None
        except BaseException as error:
            return f"raises {type(error).__name__}"
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    def _varying(self, name: str, value: Any) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
        for other in variations(value):
            yield (name, describe(value)), {**self.arguments, name: other}
        for field, held in list(simple_fields(value).items())[:3]:
            for other in itertools.islice(variations(held), 3):
                changed = _copied(value)
                if changed is not value:
                    try:
                        object.__setattr__(changed, field, other)
                    except (AttributeError, TypeError):
                        continue
                    yield (f"{name}.{field}", describe(held)), {**self.arguments, name: changed}

    def _result(self, arguments: dict[str, Any]) -> str:
        code, values = self._function.__code__, list(arguments.values())
        named = code.co_argcount + code.co_kwonlyargcount
        more = values[named] if code.co_flags & inspect.CO_VARARGS else ()
        options = dict(list(arguments.items())[code.co_argcount : named])
        options.update(values[-1] if code.co_flags & inspect.CO_VARKEYWORDS else {})
        value = self._function(*values[: code.co_argcount], *more, **options)
        if isinstance(value, types.CoroutineType):
            try:
                value.send(None)
                raise Stopped  # it waits for an event loop
            except StopIteration as stop:
                value = stop.value
        elif isinstance(value, (types.GeneratorType, map, filter, zip)):
            value = list(itertools.islice(value, 100))
        text: str = describe(value)
        self.was_equal_to_all = equals_everything([value, *values[:1]])
        return text


def _copied(value: Any) -> Any:
    """A call may change its arguments, and the next call needs them as they were."""
    try:
        return copy.deepcopy(value)
    except Exception:
        return value


def _short(text: str, most: int) -> str:
    """Two texts that differ still differ when they are cut short."""
    return text if len(text) <= most else f"{text[: most - 12]}...#{_digest(text)[:8]}"


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
