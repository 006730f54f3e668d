"""Taking back the least of the user's recent edit that mends the failure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from fixvote.locating.narrowing import Culprit, anchored
from fixvote.locating.recent import RecentEdit
from fixvote.search import policy
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import LOSES_WORK
from fixvote.search.offer import Offer
from fixvote.search.partial import remedy_for_all_errors
from fixvote.search.state import Stage
from fixvote.source.patch import changes_of
from fixvote.source.tokens import lex
from fixvote.support.progress import Progress


@dataclass(frozen=True)
class TakeBack:
    progress: Progress
    name = "take back"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        # Once the errors are mended, the next stage narrows down what still fails.
        if not (recent := stage.leads.recent) or stage.taken(self.name) or remedy_for_all_errors(stage):
            return
        run = partial(self._draw, stage, recent)
        if recent.is_narrowed:
            yield Offer(self.name, run, other_chance=1)  # the culprit is known, so this is free
        else:
            chance = policy.SLIP_IN_NEW_WORK_CHANCE if recent.is_new_work else policy.SLIP_IN_OLD_CODE_CHANCE
            # Most of these runs mend some tests, and so go on to the others.
            seconds = recent.runs_to_narrow * max(stage.trial_seconds(), stage.run_seconds / 3)
            yield Offer(self.name, run, seconds, [chance])

    def _draw(self, stage: Stage, recent: RecentEdit) -> Iterator[Candidate]:
        recent.narrow(self.progress)
        if not (culprit := recent.culprit) or not (edits := recent.project.with_edits(culprit.edits)):
            return
        # A revert that passes is worth showing. One that mends only some tests is not.
        if culprit.verdict.outcome == "passed" or not recent.undone_by(changes_of(edits)):
            message = f"Take back the edit at {recent.where}\n\nIt worked in {recent.version.name}."
            features = {self.name: 1, LOSES_WORK: _tokens_lost(culprit) > policy.MOST_TOKENS_LOST}
            yield stage.propose_exactly(tuple(map(anchored, edits)), message, self.name, features)


def _tokens_lost(culprit: Culprit) -> int:
    return sum(
        len(lex(edit.file.text[edit.start : edit.end], edit.file.language))
        - len(lex(edit.text, edit.file.language))
        for edit in culprit.edits
    )
