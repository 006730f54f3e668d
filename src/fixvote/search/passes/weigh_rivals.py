"""Asking the embedded model which of the passing patches reads best, where no vote says so."""

from collections.abc import Iterator
from dataclasses import dataclass

from fixvote.proposals.likelihood import Weigher
from fixvote.search.budget import Budget
from fixvote.search.standing import contenders
from fixvote.search.state import State, Trial, Weighed
from fixvote.search.step import Cost, Step


@dataclass(frozen=True)
class WeighRivals:
    weigher: Weigher
    name = "weigh rivals"

    def plan(self, state: State) -> Step | None:
        stage, passing = state.stage, contenders(state.stage)
        is_guesswork = not any(t.patch[-1].candidate.votes or t.patch[-1].candidate.edits for t in passing)
        waiting = [trial for trial in passing if trial.patch not in stage.gains]
        if len(passing) < 2 or not (is_guesswork and waiting and self.weigher.is_ready):
            return None
        return Step(self.name, Cost(), lambda budget: self._run(waiting, budget))

    def _run(self, trials: list[Trial], budget: Budget) -> Iterator[Weighed]:
        for suspect in dict.fromkeys(trial.patch[-1].suspect for trial in trials):
            patches = [trial.patch for trial in trials if trial.patch[-1].suspect is suspect]
            codes = [patch[-1].candidate.code for patch in patches]
            yield from map(Weighed, patches, self.weigher.gains(suspect.bug, codes, budget.deadline))
