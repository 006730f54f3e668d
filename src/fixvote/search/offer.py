"""What the queue chooses between. A proposer is an action whose findings are candidates."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from fixvote.search.state import Finding, Stage
from fixvote.search.suspect import Suspect


@dataclass(frozen=True)
class Offer:
    name: str
    run: Callable[[], Iterable[Finding]]
    seconds: float = 0.0  # without the trials of its candidates
    candidate_chances: Sequence[float] = ()  # of each candidate that it brings or tries, best first
    other_chance: float = 0.0  # that it leads to the right fix in another way, as locating and proving do
    samples: int = 0  # that it asks of the model
    suspect: Suspect | None = None
    is_owed: bool = False  # the search does not end without it


class Action(Protocol):
    def offers(self, stage: Stage) -> Iterable[Offer]:
        """What it could do now. Making an offer takes next to no time, and changes nothing in the stage."""
