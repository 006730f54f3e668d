"""Asking a service about a bug that a template has fixed. A template may fit only the test."""

from dataclasses import dataclass

from fixvote.proposals.model_proposer import ModelProposer
from fixvote.search.budget import Budget
from fixvote.search.standing import verified_trial
from fixvote.search.state import State
from fixvote.search.step import Cost, Step
from fixvote.search.wave import Wave
from fixvote.support.progress import Progress

_SAMPLES = 2


@dataclass(frozen=True)
class SecondOpinion:
    model: ModelProposer
    samples: int
    progress: Progress
    name = "second opinion"

    def plan(self, state: State) -> Step | None:
        trial, size = verified_trial(state.stage), min(_SAMPLES, self.samples)
        if not trial or state.stage.steps(self.name):
            return None
        suspect, key = trial.patch[-1].suspect, trial.patch[-1].candidate.key
        if suspect.votes_asked or suspect.too_long or not suspect.tally.is_only_template(key):
            return None

        def start(budget: Budget) -> Wave:
            return Wave(self.model, suspect, size, budget, self.progress, votes_in_all=self.samples)

        return Step(self.name, Cost(size, size), start, suspect)
