"""Taking back the least of the user's recent edit that mends the failure."""

from collections.abc import Iterator
from dataclasses import dataclass

from fixvote.locating.narrowing import Culprit
from fixvote.locating.recent import RecentEdit
from fixvote.search.exact import exact_proposal
from fixvote.search.fewer_errors import cleared
from fixvote.search.patches import messages_of
from fixvote.search.stages import Stages
from fixvote.search.state import Proposal, Stage, State
from fixvote.search.step import Cost, Step
from fixvote.source.patch import changes_of
from fixvote.source.tokens import lex

_MOST_TOKENS_LOST = 2


@dataclass(frozen=True)
class TakeBack:
    stages: Stages
    only_slight: bool = False  # not if that loses more of the user's work than a template would
    name = "take back a slip"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        recent = stage.leads and stage.leads.recent
        # Once the errors are mended, the next stage narrows down what still fails.
        if not recent or stage.steps(self.name) or cleared(stage):
            return None
        is_slight = _is_slight(recent.culprit) if recent.culprit else not recent.is_new_work
        if self.only_slight and not is_slight:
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


def _is_slight(culprit: Culprit) -> bool:
    lost = sum(
        len(lex(edit.file.text[edit.start : edit.end], edit.file.language))
        - len(lex(edit.text, edit.file.language))
        for edit in culprit.edits
    )
    return lost <= _MOST_TOKENS_LOST
