"""What a run stores, each as a line of JSON."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from fixvote.models.usage import Usage
from fixvote.voting.sample import Sample

_SAMPLE_FIELDS = ("index", "code", "message", "origin", "imports", "rejection", "score", "reply", "finish")


@dataclass(frozen=True)
class Setup:
    """What decides a reply, and shows only on the machine that asks for it. None where it does not apply."""

    weights: str | None = None  # the hub's revision or a hash of a folder's files; then +HASH of an adapter
    device: str | None = None
    address: str | None = None  # of a service


@dataclass(frozen=True)
class Sent:
    """One request, as the model got it."""

    id: str  # the bug's
    method: str
    prompt: str  # a hash, by which samples refer to it
    indices: list[int]
    messages: list[dict[str, str]] | None
    text: str | None  # in place of the messages, for a model that continues plain text
    temperature: float
    seed: int
    max_tokens: int


@dataclass(frozen=True)
class Draw:
    """One sample, as the model gave it and as it was read."""

    id: str
    method: str
    sample: Sample
    usage: Usage  # paid by this run
    first_usage: Usage  # when it was drawn, which may have been by another run or method
    seconds: float  # since the record before it
    prompt: str | None = None


@dataclass(frozen=True)
class Charge:
    """Tokens that gave no sample: those of a rewritten message, or of a request that failed."""

    id: str
    method: str
    usage: Usage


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
    seconds: float
    sent: dict[str, Any] = field(default_factory=dict)  # the sampling parameters that a service accepted
    # The ids of the examples that the leakage rule bars, of those that are chosen without it.
    hidden: list[str] | None = None
    dropped: int = 0  # examples that did not fit
    right_at: list[bool] = field(default_factory=list)  # with 1, 2, ... samples; a report runs no user's vote

    @property
    def code(self) -> str | None:
        return self.candidates[0].code if self.candidates else None


Record = Setup | Sent | Draw | Charge | Answer
Store = Callable[[Record], None]


def to_line(record: Record) -> str:
    row = asdict(record)
    if isinstance(record, Draw):
        sample = row.pop("sample")
        row = {"id": record.id, "method": record.method} | {key: sample[key] for key in _SAMPLE_FIELDS} | row
    return json.dumps(row)


def from_line(line: str | bytes) -> list[Record]:
    """Before version 3, an answer's line also held a charge. Raises ValueError for a damaged line."""
    try:
        row = json.loads(line)
        if "index" in row:
            return [_draw(row)]
        usage = Usage(**row.pop("usage", {}))
        charges: list[Record] = [Charge(row["id"], row["method"], usage)] if usage != Usage() else []
        if "candidates" in row:
            return [*charges, _answer(row)]
        return charges or [Sent(**row) if "indices" in row else Setup(**row)]
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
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
    usage, first_usage = Usage(**row["usage"]), Usage(**row.get("first_usage", row["usage"]))
    return Draw(row["id"], row["method"], sample, usage, first_usage, row["seconds"], row.get("prompt"))
