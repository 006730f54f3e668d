"""What a signal is."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from fixvote.locating.clues import Clues
from fixvote.source.targets import Target


class Score(NamedTuple):
    weight: float  # in log-odds, so the weights of several signals are added
    reason: str = ""  # shown to the user; empty if the signal has nothing to say


class Signal(Protocol):
    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterable[Score]:
        """One score for each target, in order."""
