"""Samples, and the groups that they add up to."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from fixvote.source.targets import Target

# Only "vote" samples are independent draws. "explored" ones were drawn to avoid earlier candidates.
Origin = Literal["vote", "explored", "replay", "template"]
Rejection = Literal[
    "cut_off", "refused", "no_code", "other_function", "elided", "unparsable", "unchanged", "asked_to_see"
]


class PastFix(Protocol):
    """As much of a precedent as a sample needs to cite it."""

    @property
    def id(self) -> str: ...

    @property
    def commit(self) -> str | None: ...

    @property
    def origin(self) -> str: ...


@dataclass(frozen=True)
class Rewrite:
    """New code for a definition, or with `is_new` a definition to add below it."""

    target: Target
    code: str
    imports: tuple[str, ...] = ()
    is_new: bool = False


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
    precedents: tuple[PastFix, ...] = ()  # the past fixes that a replay came from
    others: tuple[Rewrite, ...] = ()  # what else the same reply changes or adds
    target: Target | None = None  # what `code` replaces, if that is not the suspect that was asked about
    requests: tuple[str, ...] = ()  # the names of the definitions that the reply asks to see
    # The model's whole reply and why it ended, which a study stores. None where only an edit was decoded.
    reply: str | None = field(default=None, compare=False, repr=False)
    finish: str | None = field(default=None, compare=False, repr=False)
    template: str = ""  # the family of the template that made it


@dataclass(frozen=True)
class Group:
    """The samples that are the same code, and their votes."""

    code: str  # the most frequent spelling, verbatim
    message: str = ""
    key: str = ""  # what a tally tells it by
    imports: tuple[str, ...] = ()
    others: tuple[Rewrite, ...] = ()
    votes: int = 0
    explored: int = 0  # further samples with this code, which were not independent draws
    replayed: tuple[PastFix, ...] = ()  # the past fixes whose edit also gives this code
    template: str = ""  # the family of a template that also gives this code
