"""Opening a stage: reproducing a failure, and finding its first suspects."""

from dataclasses import dataclass, replace

from fixvote.locating.leads import Leads, find_leads
from fixvote.locating.queue import SuspectQueue
from fixvote.locating.ranking import RankedSuspect
from fixvote.locating.scope import Scope
from fixvote.search.patches import Patch, changes_in, exact_edits
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.source.snapshot import code_after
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
        """The stage for what fails once `kept` is applied. Raises NotReproduced, NotLocated or BadInput."""
        failure = self.harness.reproduce(changes_in(kept))
        leads = find_leads(self.harness, failure, self.scope, self.progress)
        mended = [part.suspect.target for part in kept if not part.candidate.edits]
        queue = SuspectQueue(self.harness, failure, self.scope, mended, self.progress, leads.put_first)
        leading = [self.suspect(target, leads, kept, queue.ranked.get(target)) for target in queue.leading]
        further = (
            self.suspect(target, leads, kept, queue.ranked.get(target)) for target in iter(queue.take, None)
        )
        return Stage(leading, failure, kept, queue, further, self.siblings, leads=leads)

    def suspect(
        self, target: Target, leads: Leads, kept: Patch, located: RankedSuspect | None = None
    ) -> Suspect:
        """Its code has the errors mended that `kept` mends, so that proposals build on that."""
        shown = Target(target.file, replace(target.function, code=code_after(target, exact_edits(kept))))
        suspect = Suspect.at(shown, self.method, self.scope.hint, leads.failure)
        suspect.target, suspect.bug = target, replace(suspect.bug, before=leads.before(target))
        ranked = [line.number for line in located.lines] if located else []
        suspect.located, suspect.lines = located, leads.lines(target, ranked)
        return suspect
