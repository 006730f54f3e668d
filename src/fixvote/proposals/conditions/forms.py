"""The conditions that may be built from a function's variables, each with a cost for being unusual."""

import builtins
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

_MOST_PAIRED = 12
_MOST_MARKS = 6
_MARK = re.compile(r"[^\w]")


class Value(NamedTuple):
    classes: tuple[str, ...]
    plain: Any  # the value, a list of its first items, or a stand-in that equals nothing
    size: int | None

    @classmethod
    def of(cls, summary: Sequence[Any]) -> "Value":
        classes, plain, size = summary
        return cls(tuple(classes), object() if plain == () else plain, size)


Variables = Mapping[str, Value]


@dataclass(frozen=True)
class Condition:
    text: str
    opposite: str
    cost: float
    names: tuple[str, ...]
    test: Callable[..., object]  # takes the Value of each name
    wanted: bool  # the result of the test under which it holds

    def holds(self, variables: Variables) -> bool | None:
        """None where the code would raise an exception."""
        try:
            return bool(self.test(*(variables[name] for name in self.names))) == self.wanted
        except (LookupError, TypeError, AttributeError):
            return None


_Form = tuple[str, str, float, Callable[..., object]]


def conditions(
    costs: Mapping[str, float], seen: Sequence[Variables], literals: Sequence[Any], words: set[str]
) -> Iterator[Condition]:
    """Over the names in `costs`, with the function's `literals` and the classes among the file's `words`.

    No number or word is taken from the values, since a condition on one would fit only the test.
    """
    paired = sorted(costs, key=costs.__getitem__)[:_MOST_PAIRED]
    for names in (*((name,) for name in costs), *permutations(paired, 2)):
        values = [variables[names[0]] for variables in seen if names[0] in variables]
        forms = _pairs(*names) if len(names) == 2 else _forms(names[0], values, literals, words)
        for text, opposite, own, test in forms:
            cost = sum(costs[name] for name in names) + own
            yield Condition(text, opposite, cost, names, test, True)
            yield Condition(opposite, text, cost, names, test, False)


def _forms(x: str, values: Sequence[Value], literals: Sequence[Any], words: set[str]) -> Iterator[_Form]:
    classes = dict.fromkeys(name for value in values for name in value.classes)
    yield f"{x} is None", f"{x} is not None", 0, lambda v: v.plain is None
    yield x, f"not {x}", 0.2, lambda v: v.plain
    if "bool" in classes:
        yield f"{x} is True", f"{x} is not True", 0.9, lambda v: v.plain is True
    for name in classes:
        if name in words or hasattr(builtins, name):
            text = f"isinstance({x}, {name})"
            yield text, f"not {text}", 1, lambda v, name=name: name in v.classes
    for constant in dict.fromkeys((0, 1, "", *literals)):
        spelled, cost = _spelled(constant), 1.0 if constant == 0 else 2.0
        if type(constant).__name__ in classes:
            yield f"{x} == {spelled}", f"{x} != {spelled}", 1.6, lambda v, k=constant: v.plain == k
        if _is_number(constant) and ("int" in classes or "float" in classes):
            yield f"{x} < {spelled}", f"{x} >= {spelled}", cost, lambda v, k=constant: v.plain < k
            yield f"{x} > {spelled}", f"{x} <= {spelled}", cost, lambda v, k=constant: v.plain > k
    if any(value.size is not None for value in values):
        yield f"len({x}) > 1", f"len({x}) <= 1", 1.8, lambda v: v.size > 1
    if "str" in classes:
        yield from _text_forms(x, values, literals)


def _text_forms(x: str, values: Sequence[Value], literals: Sequence[Any]) -> Iterator[_Form]:
    for method in ("strip", "isdigit"):
        yield f"{x}.{method}()", f"not {x}.{method}()", 2, lambda v, m=method: getattr(v.plain, m)()
    marks = dict.fromkeys(_MARK.findall("".join(v.plain for v in values if isinstance(v.plain, str))))
    parts = dict.fromkeys(list(marks)[:_MOST_MARKS], 3.0) | {
        k: 2.0 for k in literals if k and isinstance(k, str)
    }
    for part, cost in parts.items():
        spelled = _spelled(part)
        yield f"{spelled} in {x}", f"{spelled} not in {x}", cost, lambda v, k=part: k in v.plain
        for method in ("startswith", "endswith"):
            text = f"{x}.{method}({spelled})"
            yield text, f"not {text}", cost, lambda v, k=part, m=method: getattr(v.plain, m)(k)


def _pairs(x: str, y: str) -> Iterator[_Form]:
    if x < y:
        yield f"{x} == {y}", f"{x} != {y}", 1.8, lambda a, b: _alike(a, b) == b.plain
    yield f"{x} < {y}", f"{x} >= {y}", 1.8, lambda a, b: _number(a) < _number(b)
    yield f"{x} < len({y})", f"{x} >= len({y})", 1.6, lambda a, b: _number(a) < b.size
    yield f"{x} in {y}", f"{x} not in {y}", 1.6, lambda a, b: a.plain in b.plain


def _alike(first: Value, second: Value) -> Any:
    """Values of different kinds are not compared, although Python allows it."""
    if first.classes != second.classes or type(first.plain) is object:
        raise TypeError
    return first.plain


def _number(value: Value) -> Any:
    if not _is_number(value.plain):
        raise TypeError
    return value.plain


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _spelled(constant: object) -> str:
    text = ascii(constant)
    return f'"{text[1:-1]}"' if text[0] == "'" and '"' not in text else text
