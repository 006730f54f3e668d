"""A function is more suspect the nearer it is to the top of a stack trace."""

from collections.abc import Iterator, Sequence

from fixvote.locating.clues import Clues
from fixvote.locating.signals.measures import mean_reciprocal_rank, reliance
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target


class InStackTrace:
    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        for target in targets:
            height = mean_reciprocal_rank(target, clues.stacks)
            yield Score(1.5 * height * reliance(target, clues), "in the stack trace" if height else "")
