"""Taking a part that an earlier stage kept out of a verified patch, in case the rest does not need it."""

from fixvote.search.ranking import verified_trial
from fixvote.search.state import State, TrialRequest
from fixvote.search.step import Step, trial_step


class Trim:
    name = "trim"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if (trial := verified_trial(stage)) and not trial.patch[-1].candidate.edits:
            for kept in stage.kept:
                if (rest := tuple(part for part in trial.patch if part != kept)) not in stage.trials:
                    return trial_step(self.name, TrialRequest(rest))
        return None
