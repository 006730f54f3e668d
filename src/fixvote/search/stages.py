"""Opening a stage: reproducing a failure, and finding its first suspects."""

from dataclasses import dataclass, replace

from fixvote.locating.leads import Leads, find_leads
from fixvote.locating.queue import SuspectQueue
from fixvote.locating.ranking import RankedSuspect
from fixvote.locating.scope import Scope
from fixvote.runners.harness import Harness
from fixvote.search.briefings import brief
from fixvote.search.patches import Patch, changes_in, exact_edits
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.source.snapshot import code_after
from fixvote.source.targets import Target
from fixvote.support.progress import Progress
from fixvote.voting.method import Method


@dataclass(frozen=True)
class Stages:
    harness: Harness
    scope: Scope
    method: Method
    siblings: bool
    progress: Progress
    briefs: bool = False  # whether the model is a service

    def has_suspects_after(self, kept: Patch) -> bool:
        return self.scope.is_open or sum(not part.candidate.edits for part in kept) < len(self.scope.named)

    def open(self, kept: Patch = ()) -> Stage:
        """The stage for what fails once `kept` is applied. Raises NotReproduced, NotLocated or BadInput."""
        failure = self.harness.reproduce(changes_in(kept))
        self.harness.warm_up()
        leads = find_leads(self.harness, failure, self.scope, self.progress, may_add=self.briefs)
        mended = [target for part in kept if not part.candidate.edits for target in part.targets]
        queue = SuspectQueue(self.harness, failure, self.scope, mended, self.progress, leads.put_first)

        def suspect(target: Target) -> Suspect:
            return self.suspect(target, leads, kept, queue.ranked.get(target))

        leading, further = list(map(suspect, queue.leading)), map(suspect, iter(queue.take, None))
        stage = Stage(leading, failure, kept, queue, further, siblings=self.siblings, leads=leads)
        if self.briefs:
            brief(stage, list(queue.ranked), suspect, self.harness, self.scope.places, self.progress)
        return stage

    def suspect(
        self, target: Target, leads: Leads, kept: Patch, located: RankedSuspect | None = None
    ) -> Suspect:
        """Its code has the errors mended that `kept` mends, so that proposals build on that."""
        shown = Target(target.file, replace(target.function, code=code_after(target, exact_edits(kept))))
        suspect = Suspect.at(shown, self.method, self.scope.hint, leads.failure)
        suspect.target, suspect.bug = target, replace(suspect.bug, before=leads.before(target))
        ranked = [line.number for line in located.lines] if located else []
        suspect.located, suspect.lines = located, leads.lines(target, ranked)
        suspect.edited = leads.edited_lines(target)
        return suspect
