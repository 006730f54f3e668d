"""Running again a candidate that mended the failure, and failed only in a test or two that may be flaky."""

from fixvote.search.ranking import failed
from fixvote.search.state import State, TrialRequest
from fixvote.search.step import Step, trial_step

_MOST_RETRIES = 3
_MOST_OTHER_FAILURES = 2


class Retry:
    name = "retry"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        retries = len(stage.steps(self.name))
        if not stage.failure or stage.is_slow or retries >= _MOST_RETRIES:
            return None
        nearly = [
            trial
            for _, trial in failed(stage)
            if trial.verdict.mended
            and not trial.passed_once
            and 0 < len(trial.verdict.failing) <= _MOST_OTHER_FAILURES
            and set(trial.verdict.failing).isdisjoint(stage.failure.failing)
        ]
        # The best of them has two more tries, and the next has one.
        chosen = nearly[retries // 2 :][:1]
        return trial_step(self.name, TrialRequest(chosen[0].patch, "patient")) if chosen else None
