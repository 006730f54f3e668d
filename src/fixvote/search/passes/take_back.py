"""Taking back the least of the user's recent edit that mends the failure."""

from collections.abc import Iterator
from dataclasses import dataclass

from fixvote.locating.recent import RecentEdit
from fixvote.search.exact import exact_proposal
from fixvote.search.fewer_errors import cleared
from fixvote.search.patches import messages_of
from fixvote.search.stages import Stages
from fixvote.search.state import Proposal, Stage, State
from fixvote.search.step import Cost, Step
from fixvote.source.patch import changes_of


@dataclass(frozen=True)
class TakeBack:
    stages: Stages
    in_new_work: bool = False  # also where the work came with tests, and no culprit has shown itself yet
    name = "take back a slip"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        recent = stage.leads and stage.leads.recent
        # Once the errors are mended, the next stage narrows down what still fails.
        if not recent or stage.steps(self.name) or cleared(stage):
            return None
        if recent.is_new_work and not recent.culprit and not self.in_new_work:
            return None
        return Step(self.name, Cost(trials=1), lambda _: self._run(stage, recent))

    def _run(self, stage: Stage, recent: RecentEdit) -> Iterator[Proposal]:
        recent.narrow(self.stages.progress)
        if not recent.culprit or not (edits := recent.project.with_edits(recent.culprit.edits)):
            return
        # A revert that passes is worth showing. One that mends only some tests is not.
        if recent.culprit.verdict.outcome == "passed" or not recent.undone_by(changes_of(edits)):
            message = f"Take back the edit at {recent.where}\n\nIt worked in {recent.version.name}."
            yield exact_proposal(edits, [*messages_of(stage.kept), message], stage, self.stages)
