"""What a run stores, each as a line of JSON."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from fixvote.models.usage import Usage
from fixvote.voting.sample import Sample

_SAMPLE_FIELDS = ("index", "code", "message", "origin", "imports", "rejection", "score", "reply", "finish")


@dataclass(frozen=True)
class Draw:
    """One sample, as the model gave it and as it was read."""

    id: str  # the bug's
    method: str
    sample: Sample
    usage: Usage
    seconds: float  # since the record before it


@dataclass(frozen=True)
class Choice:
    """One of an answer's best candidates."""

    code: str
    message: str
    votes: int
    replayed_from: tuple[str, ...]


@dataclass(frozen=True)
class Example:
    """A precedent that the prompt showed."""

    id: str
    message: str  # as it was shown
    message_by: str


@dataclass(frozen=True)
class Answer:
    """One method's result for one bug. The candidates come from the first `TABLE_SAMPLES` samples."""

    id: str
    method: str
    asked: int
    drawn: int
    candidates: tuple[Choice, ...]  # best first
    right_rank: int | None  # the place of the real fix among all the candidates, from 1
    examples: tuple[Example, ...]
    error: str | None
    usage: Usage  # beyond that of its samples
    seconds: float
    sent: dict[str, Any] = field(default_factory=dict)  # the sampling parameters that a service accepted

    @property
    def code(self) -> str | None:
        return self.candidates[0].code if self.candidates else None


Record = Draw | Answer
Store = Callable[[Record], None]


def to_line(record: Record) -> str:
    if isinstance(record, Answer):
        return json.dumps(asdict(record))
    sample = {name: getattr(record.sample, name) for name in _SAMPLE_FIELDS}
    row = {"id": record.id, "method": record.method, **sample}
    return json.dumps(row | {"usage": asdict(record.usage), "seconds": record.seconds})


def from_line(line: str | bytes) -> Record:
    """Raises ValueError for a line that is no record."""
    try:
        row = json.loads(line)
        row["usage"] = Usage(**row["usage"])
        return _answer(row) if "candidates" in row else _draw(row)
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"not a record: {error}") from None


def _answer(row: dict[str, Any]) -> Answer:
    row["candidates"] = tuple(
        Choice(**choice | {"replayed_from": tuple(choice["replayed_from"])}) for choice in row["candidates"]
    )
    row["examples"] = tuple(Example(**example) for example in row["examples"])
    return Answer(**row)


def _draw(row: dict[str, Any]) -> Draw:
    row["imports"] = tuple(row["imports"])
    sample = Sample(**{name: row[name] for name in _SAMPLE_FIELDS})
    return Draw(row["id"], row["method"], sample, row["usage"], row["seconds"])
