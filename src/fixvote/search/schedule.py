"""Which pass runs next."""

from collections.abc import Sequence

from fixvote.search.budget import Budget
from fixvote.search.standing import verified_trial
from fixvote.search.state import Stage, State
from fixvote.search.step import Pass, Step
from fixvote.support.progress import Progress

_LONGER_IF_DOUBTFUL = 4


class Schedule:
    """Takes the first pass that applies: from `passes` until a patch is verified, then from `finishing`.

    While the winner has a doubt, `passes` go on for a while too, in case they find a patch that has none.
    """

    def __init__(self, passes: Sequence[Pass], finishing: Sequence[Pass], progress: Progress) -> None:
        self._passes, self._finishing, self._progress = passes, finishing, progress

    def next(self, state: State, budget: Budget) -> Step | None:
        for each in self._due(state.stage):
            step = each.plan(state)
            if step is None or (step.cost.samples and state.model_stop):
                continue
            budget.check_time()
            if state.model_stop:
                self._progress.note(f"going on without the model: {state.model_stop}")
            return step
        return None

    def _due(self, stage: Stage) -> Sequence[Pass]:
        if not (trial := verified_trial(stage)):
            return self._passes
        is_doubtful = trial.doubts and stage.has_spare_time(_LONGER_IF_DOUBTFUL)
        return (*self._finishing, *self._passes) if is_doubtful else self._finishing
