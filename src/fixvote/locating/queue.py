"""Handing out suspects, best first, each only once the test is shown to run its code."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from fixvote.errors import FixvoteError
from fixvote.locating.ranking import LISTED, RankedSuspect, locate
from fixvote.locating.scope import Scope
from fixvote.source.targets import Target
from fixvote.support.progress import Progress
from fixvote.testing.failures import Failure
from fixvote.testing.harness import Harness

_LEADING = 3
_MOST_SUSPECTS = 20
_MOST_UNREACHED = 8


class NotLocated(FixvoteError):
    def __init__(self) -> None:
        super().__init__(
            "found no function whose code the test runs, so there can be no verdict; "
            "`fixvote fix TARGET` without --test gives an unverified patch"
        )


class SuspectQueue:
    """The named targets and the best few suspects are `leading`. Each further one may cost a test run."""

    def __init__(
        self, harness: Harness, failure: Failure, scope: Scope, mended: Sequence[Target], progress: Progress
    ) -> None:
        """`mended` targets hold a part of the fix already, and are left out. Raises NotLocated."""
        self._harness, self._progress = harness, progress
        self.leading: list[Target] = []
        for target in (target for target in scope.named if target not in mended):
            if harness.reaches(target):
                self.leading.append(target)
            else:
                progress.note(f"the test does not notice when {target.function.name} is broken on purpose")
        found = locate(harness, failure, scope.places) if scope.is_open else []
        new = [suspect for suspect in found if not any(map(suspect.target.overlaps, [*scope.named, *mended]))]
        self._waiting = deque(new[:_MOST_SUSPECTS])
        self._taken = self._unreached = 0
        while self._taken < _LEADING and (taken := self.take()):
            self.leading.append(taken)
        if not self.leading:
            raise NotLocated

    def __len__(self) -> int:
        """How many are still waiting."""
        return len(self._waiting)

    def take(self) -> Target | None:
        while self._waiting:
            suspect = self._waiting.popleft()
            # Once one change has been seen to take effect, the trace is proof enough, and saves a run.
            if (suspect.traced and self.leading) or self._harness.reaches(suspect.target):
                self._taken += 1
                path = suspect.target.file.path.relative_to(self._harness.root).as_posix()
                name, reasons = suspect.target.function.name, "; ".join(suspect.reasons)
                self._progress.note(f"suspect {self._taken}: {path}::{name} ({reasons})")
                return suspect.target
            self._unreached += 1
            if self._unreached == _MOST_UNREACHED:
                self._waiting.clear()
        return None


def listed_suspects(harness: Harness, failure: Failure, within: Sequence[Path]) -> list[RankedSuspect]:
    """Those that `fixvote locate` shows. Raises NotLocated where a search would."""
    suspects = locate(harness, failure, within)[:LISTED]
    if not any(harness.reaches(suspect.target) for suspect in suspects[:_MOST_UNREACHED]):
        raise NotLocated
    return suspects
