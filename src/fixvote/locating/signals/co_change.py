"""Code is more suspect if its file often changes together with the failing test's file."""

import math
from collections.abc import Iterator, Sequence

from fixvote.locating.clues import Clues
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target


class ChangesWithTest:
    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        for commits in map(clues.history.commits_with_test, targets):
            reason = "its file often changes with the test's" if commits > 2 else ""
            yield Score(0.65 * math.log(1 + commits), reason)
