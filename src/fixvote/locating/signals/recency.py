"""Code is more suspect if it changed lately, above all if the change is not yet committed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fixvote.locating.clues import Clues
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target


@dataclass(frozen=True)
class RecentlyChanged:
    uncommitted: float
    last_commit: float  # an earlier commit counts for less

    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        for age in map(clues.history.age, targets):
            if age is None:
                yield Score(0)
            elif age == 0:
                yield Score(self.uncommitted, "has uncommitted changes")
            else:
                yield Score(self.last_commit / age, "changed in a recent commit" if self.last_commit else "")
