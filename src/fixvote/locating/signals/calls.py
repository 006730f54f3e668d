"""A function is more suspect the fewer calls lie between it and the failing test."""

from collections.abc import Iterator, Sequence

from fixvote.locating.clues import Clues
from fixvote.locating.signals.measures import reliance
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target


class CalledByTest:
    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        for target in targets:
            depth = clues.depths.get(target)
            if depth is None:
                yield Score(0)
                continue
            indirect = (
                "" if target in clues.coverage.functions else "called by code that the failing test calls"
            )
            reason = indirect if depth else "called by the failing test"
            yield Score(0.3 / (1 + depth) * reliance(target, clues), reason)
