"""The expressions that live values allow, each with its value. `attempt` makes a call that may fail."""

from __future__ import annotations

import operator
import types

from fixvote_records import RECORD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Attempt = Callable[..., Any]
    Found = Iterator[tuple[str, Any]]

_MOST_MEMBERS = 150
_ROUTINES = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.MethodWrapperType)
_BUILTINS: dict[type, tuple[Any, ...]] = {
    str: (len, int, float),
    int: (str, float, abs),
    float: (str, int, round, abs),
}
_OF_COLLECTIONS = (len, list, tuple, set, sorted, sum, min, max)
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_METHODS = (
    "strip",
    "lstrip",
    "rstrip",
    "lower",
    "upper",
    "split",
    "encode",
    "decode",
    "keys",
    "values",
    "items",
)


def in_scope(names: dict[str, Any], scope: dict[str, Any], attempt: Attempt) -> Found:
    """Variables, the locals' attributes, and those attributes of theirs that the file mentions."""
    words = set(RECORD["words"])
    for name, value in list(scope.items()):
        if name.isidentifier() and not name.startswith("__") and type(value) is not types.ModuleType:
            yield name, value
    for name, value in names.items():
        for text, member in members_of(name, value, attempt):
            yield text, member
            if text.rpartition(".")[2] in words:
                yield from members_of(text, member, attempt, words)


def members_of(text: str, value: Any, attempt: Attempt, only: set[str] | None = None) -> Found:
    if type(value) in (int, float, bool, str, type(None)):
        return
    for name in [name for name in _names(text, value, attempt) if not only or name in only][:_MOST_MEMBERS]:
        if type(member := attempt(getattr, value, name)) not in _ROUTINES:
            yield f"{text}.{name}", member


def derived_from(text: str, value: Any, names: dict[str, Any], attempt: Attempt) -> Found:
    """What Python itself makes of a value."""
    yield from members_of(text, value, attempt)
    if not _is_data(value):
        return
    for function in _BUILTINS.get(
        type(value), _OF_COLLECTIONS if hasattr(type(value), "__len__") else (str,)
    ):
        yield f"{function.__name__}({text})", attempt(function, value)
    for name in _METHODS:
        yield f"{text}.{name}()", attempt(_call, value, name)
    if type(value) in (list, tuple) and value:
        yield from ((f"{text}[{index}]", value[index]) for index in (0, -1))
    for name, other in names.items():
        for sign, operate in _OPERATORS.items() if {type(value), type(other)} <= {int, float} else ():
            yield f"{text} {sign} {name}", attempt(operate, value, other)


def calls_with(text: str, value: Any, scope: dict[str, Any], attempt: Attempt) -> Found:
    """The value's own methods that the file mentions, and the file's functions that keep its type."""
    if not _is_data(value):
        return
    for name in _names(text, value, attempt):
        if name in RECORD["words"] and type(attempt(getattr, value, name)) is types.MethodType:
            yield f"{text}.{name}()", attempt(_call, value, name)
    for name, function in list(scope.items()):
        is_plain = type(function) is types.FunctionType
        takes_one = is_plain and function.__code__.co_argcount - len(function.__defaults__ or ()) == 1
        if takes_one and type(result := attempt(function, value)) is type(value):
            yield f"{name}({text})", result


def _is_data(value: Any) -> bool:
    """To read an iterator would leave it empty for the other expressions."""
    return not (type(value) in (bool, type(None)) or callable(value) or hasattr(type(value), "__next__"))


def _names(text: str, value: Any, attempt: Attempt) -> list[str]:
    """An object's private members are its own business."""
    hidden = "__" if text in ("self", "cls") else "_"
    names = found if type(found := attempt(dir, value)) is list else []
    return [name for name in names if name.isidentifier() and not name.startswith(hidden)]


def _call(value: Any, method: str) -> Any:
    return getattr(value, method)()
