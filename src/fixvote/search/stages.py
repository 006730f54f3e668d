"""Opening a stage: reproducing a failure, and finding its first suspects."""

from dataclasses import dataclass

from fixvote.locating.queue import SuspectQueue
from fixvote.locating.scope import Scope
from fixvote.search.patches import Patch, changes_in
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.source.targets import Target
from fixvote.support.progress import Progress
from fixvote.testing.harness import Harness
from fixvote.voting.method import Method


@dataclass(frozen=True)
class Stages:
    harness: Harness
    scope: Scope
    method: Method
    siblings: bool
    progress: Progress

    def has_suspects_after(self, kept: Patch) -> bool:
        return self.scope.is_open or len(kept) < len(self.scope.named)

    def open(self, kept: Patch = ()) -> Stage:
        """The stage for what fails once `kept` is applied. Raises NotReproduced or NotLocated."""
        failure = self.harness.reproduce(changes_in(kept))
        mended = [part.suspect.target for part in kept]
        queue = SuspectQueue(self.harness, failure, self.scope, mended, self.progress)

        def suspect(target: Target) -> Suspect:
            made = Suspect.at(target, self.method, self.scope.hint, failure)
            if located := queue.ranked.get(target):
                made.located, made.lines = located, [line.number for line in located.lines]
            return made

        leading, further = list(map(suspect, queue.leading)), map(suspect, iter(queue.take, None))
        return Stage(leading, failure, kept, queue, further, self.siblings)
