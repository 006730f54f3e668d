"""The variables at the places that fixvote watches. Only code that fixvote has edited imports this."""

from __future__ import annotations

import sys
from itertools import islice

from fixvote_describing import fields_of
from fixvote_records import record
from fixvote_tracer import TRACER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_VISITS, _MOST_DISTINCT = 200, 12  # of one place in one test
_MOST_SIGHTINGS = 600  # of one place, in tests that passed at first
_MOST_FIELDS, _MOST_ITEMS, _LONGEST_TEXT = 40, 12, 120
_UNKNOWN = ()  # stands for any object
_SIZED = (str, bytes, list, tuple, set, frozenset, dict)

_visits: dict[tuple[str, int], int] = {}
_distinct: dict[tuple[str, int], dict[int, set[bool]]] = {}
_sightings: dict[int, int] = {}
_busy: list[bool] = []  # reading a property may run the watched code again


def before(place: int, members: tuple[str, ...], failing: tuple[str, ...]) -> Any:
    """Records the caller's variables, their fields, and members such as `self.a.b`."""
    where = TRACER.test, place
    seen, _visits[where] = _distinct.setdefault(where, {}), _visits.get(where, 0) + 1
    is_spare = TRACER.test not in failing and _sightings.get(place, 0) > _MOST_SIGHTINGS
    if _busy or is_spare or _visits[where] > _MOST_VISITS or len(seen) >= _MOST_DISTINCT:
        return None
    _busy.append(True)
    try:
        variables = _variables(dict(sys._getframe(1).f_locals), members)
    finally:
        _busy.pop()
    key = (*where, hash(repr(variables)))
    if key[2] not in seen:
        seen[key[2]], _sightings[place] = set(), _sightings.get(place, 0) + 1
        record(watched=key, variables=variables)
    return key


def after(key: Any, condition: object) -> bool:
    outcome = bool(condition)
    if key and outcome not in (outcomes := _distinct[key[:2]][key[2]]):
        outcomes.add(outcome)
        record(watched=key, outcomes=[outcome])
    return outcome


def _variables(names: dict[str, Any], members: tuple[str, ...]) -> dict[str, Any]:
    found = {name: value for name, value in names.items() if name.isidentifier()}
    for name, value in list(found.items()):
        fields = islice(fields_of(value).items(), _MOST_FIELDS)
        found.update((f"{name}.{field}", own) for field, own in fields if field.isidentifier())
    for member in members:
        owner, _, field = member.rpartition(".")
        if owner in found:
            try:
                found[member] = getattr(found[owner], field)
            except Exception:
                continue
    return {name: _summary(value) for name, value in found.items()}


def _summary(value: Any) -> tuple[tuple[str, ...], Any, int | None]:
    """Its classes, a plain value that stands for it, and its length. No code of the project's runs here."""
    kind = type(value)
    classes = tuple(base.__name__ for base in kind.__mro__[:-1])
    base: Any = next((base for base in _SIZED if issubclass(kind, base)), None)
    if not base:
        return classes, _plain(value), None
    size = base.__len__(value)
    if base in (str, bytes):
        text, half = base.__getitem__(value, slice(None)), _LONGEST_TEXT // 2
        return classes, text if size <= _LONGEST_TEXT else text[:half] + text[-half:], size
    return classes, [_plain(item) for item in islice(base.__iter__(value), _MOST_ITEMS)], size


def _plain(value: Any) -> Any:
    """The value if a literal can spell it."""
    kind = type(value)
    is_short = (kind is str and len(value) <= _LONGEST_TEXT) or (kind in (int, float) and abs(value) < 1e30)
    return value if value is None or kind is bool or is_short else _UNKNOWN
