"""The values that flow from a bug to its candidates."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Literal

# Only "vote" samples are independent draws. "explored" ones were drawn to avoid earlier candidates.
Origin = Literal["vote", "explored", "replay"]
Rejection = Literal["cut_off", "refused", "no_code", "other_function", "elided", "unparsable", "unchanged"]
Outcome = Literal["passed", "failed", "timeout", "not_run"]


@dataclass(frozen=True)
class Attempt:
    """A fix that was run and failed, shown to the model as feedback."""

    code: str
    failure: str


@dataclass(frozen=True)
class Bug:
    """A function or a statement to fix, with what is known about it."""

    language: str
    code: str  # the whole function at column 0, with "\n" line ends and no final one
    hint: str = ""
    test: str = ""  # the failing test's source
    failure: str = ""
    context: tuple[str, ...] = ()  # imports and definitions that the function uses, most useful first
    attempts: tuple[Attempt, ...] = ()
    owner: str = ""  # the class or other scope that holds the function, as in `Function.owner`


@dataclass(frozen=True)
class Precedent:
    """A past fix."""

    id: str
    language: str
    buggy: str
    fixed: str
    message: str = ""
    commit: str | None = None  # the full hash, for a fix mined from git
    origin: Literal["history", "dataset", "starter"] = "dataset"
    message_by: str = ""  # the model that wrote the message, where its author did not


@dataclass(frozen=True)
class Hit:
    """A precedent retrieved for a bug, with its BM25 score."""

    precedent: Precedent
    score: float


@dataclass(frozen=True)
class Usage:
    """What a model read and wrote. `prompt_tokens` includes a provider's cache reads and writes."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Sample:
    """One proposal: an explanation and code."""

    index: int
    code: str  # the whole function, in the form of `Bug.code`
    message: str = ""
    origin: Origin = "vote"
    imports: tuple[str, ...] = ()  # what else of the reply the code needs: imports, helpers and constants
    rejection: Rejection | None = None  # why it gets no vote
    score: float = 0.0  # orders explored samples and replays; higher is better
    precedents: tuple[Precedent, ...] = ()  # the past fixes that a replay came from


@dataclass(frozen=True)
class Candidate:
    """The samples that are the same code, and their votes."""

    key: str
    code: str  # the most frequent spelling, verbatim
    message: str
    imports: tuple[str, ...] = ()
    votes: int = 0
    explored: int = 0  # further samples with this code, which were not independent draws
    replayed: tuple[Precedent, ...] = ()  # the past fixes whose edit also gives this code
