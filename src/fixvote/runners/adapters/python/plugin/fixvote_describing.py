"""Describing a value in a way that is the same in every run, and making values near it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

_VARARGS, _VARKEYWORDS = 0x4, 0x8  # flags of code objects
_DEPTH = 4
_ITEMS = 30
_SIMPLE: tuple[Any, ...] = (type(None), bool, int, float, complex, str, bytes, range)
# These hold their value where `vars` cannot see it, and their `repr` is safe to call.
_OPAQUE = ("builtins", "datetime", "decimal", "fractions", "pathlib", "uuid", "re", "ipaddress")


def describe(value: Any, depth: int = _DEPTH) -> str:
    """Runs none of the project's code, and holds no addresses."""
    kind = type(value)
    if isinstance(value, type) or kind.__name__ in ("function", "module", "method"):
        return str(getattr(value, "__name__", kind.__name__))
    for simple in _SIMPLE:
        if issubclass(kind, simple):
            return str(simple.__repr__(value))[:2000]
    if not depth:
        return kind.__name__
    if issubclass(kind, dict):
        pairs = list(dict.items(value))[:_ITEMS]
        return "{" + ", ".join(f"{describe(k, depth - 1)}: {describe(v, depth - 1)}" for k, v in pairs) + "}"
    for sequence, shape in ((list, "[%s]"), (tuple, "(%s)"), (set, "{%s}"), (frozenset, "{%s}")):
        if issubclass(kind, sequence):
            items = [describe(item, depth - 1) for item in list(sequence.__iter__(value))[: 10 * _ITEMS]]
            return shape % ", ".join(sorted(items) if shape == "{%s}" else items)
    if kind.__module__.partition(".")[0] in _OPAQUE and " at 0x" not in repr(value):
        return repr(value)[:200]
    fields = sorted(fields_of(value).items())[:_ITEMS]
    return f"{kind.__name__}({', '.join(f'{name}={describe(field, depth - 1)}' for name, field in fields)})"


def variations(value: Any, depth: int = 2) -> Iterator[Any]:
    """Values of the same type, nearest first."""
    kind = type(value)
    if kind is bool:
        yield not value
    elif kind in (int, float):
        yield from (value + 1, value - 1, kind(0), -value, value * 2, value * 10 + 3)
    elif kind in (str, bytes):
        letter = "x" if kind is str else b"x"
        yield from (value + letter, value[:-1], value[1:], value[:0], value.swapcase(), value + value)
    elif kind in (list, tuple):
        yield from (value[:-1], value[:0], value + value[:1], value[::-1])
        for item in list(variations(value[0], depth - 1))[:3] if value and depth else ():
            yield kind([item, *value[1:]])
    elif kind is dict and value:
        key = next(iter(value))
        yield from ({}, {other: item for other, item in value.items() if other != key})
        for item in list(variations(value[key], depth - 1))[:3] if depth else ():
            yield {**value, key: item}


def simple_fields(value: Any) -> dict[str, Any]:
    """The attributes of an object that `variations` can vary."""
    fields = {} if isinstance(value, type) or callable(value) else fields_of(value)
    return {name: field for name, field in fields.items() if type(field) in (bool, int, float, str, list)}


def equals_everything(value: Any, depth: int = 2) -> bool:
    if isinstance(value, (list, tuple, dict)) and depth:
        items = list(value.values() if isinstance(value, dict) else value)[:_ITEMS]
        if any(equals_everything(item, depth - 1) for item in items):
            return True
    try:
        return all((value == other) is True for other in (7919, 7920)) or (value == object()) is True
    except Exception:
        return False


def parameters_of(code: CodeType) -> tuple[str, ...]:
    starred = bool(code.co_flags & _VARARGS) + bool(code.co_flags & _VARKEYWORDS)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def fields_of(value: Any) -> dict[str, Any]:
    try:
        fields = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        fields = {}
    for base in type(value).__mro__:
        for name, slot in vars(base).items():
            if type(slot).__name__ == "member_descriptor" and not name.startswith("__"):
                try:  # noqa: SIM105
                    fields[name] = slot.__get__(value)
                except AttributeError:
                    pass
    return {name: field for name, field in fields.items() if isinstance(name, str)}
