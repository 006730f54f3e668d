"""Running the leader again with more time. A test that failed early may have set too short a limit."""

from fixvote.search.ranking import failed
from fixvote.search.state import State, TrialRequest
from fixvote.search.step import Step, trial_step


class SecondChance:
    name = "second chance"

    def plan(self, state: State) -> Step | None:
        for part, trial in () if state.stage.steps(self.name) else failed(state.stage)[:1]:
            if part.candidate.votes and trial.verdict.outcome == "timeout":
                return trial_step(self.name, TrialRequest(trial.patch, "patient"))
        return None
