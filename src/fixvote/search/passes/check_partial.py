"""Running all the tests on the patch that mends the most, since its trial may have stopped at a failure."""

from fixvote.search.partial import partial_effect, partial_trials
from fixvote.search.state import State, TrialRequest
from fixvote.search.step import Step, trial_step

_MOST_CHECKED = 3


class CheckPartial:
    name = "check a partial fix"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        for trial in partial_trials(stage) if len(stage.steps(self.name)) < _MOST_CHECKED else ():
            if trial.comparison is None:
                return trial_step(self.name, TrialRequest(trial.patch, "compare"))
            if partial_effect(state, stage, trial):
                break
        return None
