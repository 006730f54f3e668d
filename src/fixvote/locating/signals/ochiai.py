"""A function is more suspect if failing tests run lines of it that passing tests do not."""

import math
from collections.abc import Iterator, Sequence

from fixvote.locating.clues import Clues
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target


class RunByFailingTests:
    """Ochiai's score, which is 1 for a line that every failing test runs and no passing test does."""

    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        best = max(clues.coverage.functions.values(), default=1)
        for target in targets:
            if ochiai := clues.coverage.functions.get(target, 0):
                reason = f"run by the failing test (Ochiai {ochiai:.2f})"
            elif ochiai := clues.untraced.get(target, 0):
                reason = "the failing test uses its result, which may be cached or compiled"
            else:
                reason = "may have run before the failing test" if target in clues.remote else ""
            yield Score(0.84 * math.log(ochiai + 0.01) + 2.3 * ochiai / best, reason)
