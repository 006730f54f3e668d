"""A function is more suspect if it reached a new line shortly before the failure."""

from collections.abc import Iterator, Sequence

from fixvote.locating.clues import Clues
from fixvote.locating.signals.measures import mean_reciprocal_rank
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target


class RanLast:
    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        for target in targets:
            lateness = mean_reciprocal_rank(target, clues.coverage.latest_first)
            yield Score(1.3 * lateness, "ran just before the failure" if lateness > 0.5 else "")
