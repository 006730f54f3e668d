"""Which pass runs next."""

from collections.abc import Callable, Iterator, Sequence

from fixvote.search.budget import Budget
from fixvote.search.older_failures import has_mended_the_slip, has_tried_enough
from fixvote.search.standing import verified_trial
from fixvote.search.state import State
from fixvote.search.step import Pass, Step
from fixvote.support.progress import Progress

_LONGER_IF_DOUBTFUL = 4

# Work that a later step will need, in short pieces. It may run in another thread, and changes no state.
WorkAhead = Callable[[State], Iterator[None] | None]


class Schedule:
    """Takes the first pass that applies: from `passes` until a patch is verified, then from `finishing`.

    While the winner has a doubt, `passes` go on for a while too, in case they find a patch that has none.
    Once only older failures are left, `keeping` keeps that patch, and `passes` get a short while more.
    """

    def __init__(
        self,
        passes: Sequence[Pass],
        finishing: Sequence[Pass],
        progress: Progress,
        *,
        keeping: Sequence[Pass] = (),
        ahead: WorkAhead | None = None,
    ) -> None:
        self._passes, self._finishing, self._keeping = passes, finishing, keeping
        self._progress, self._ahead = progress, ahead

    def next(self, state: State, budget: Budget) -> Step | None:
        for each in self._due(state):
            step = each.plan(state)
            if step is None or (step.cost.samples and state.model_stop):
                continue
            budget.check_time()
            if state.model_stop:
                self._progress.note(f"going on without the model: {state.model_stop}")
            return step
        return None

    def work_ahead(self, state: State) -> Iterator[None] | None:
        """What the model can do while trials run."""
        return self._ahead(state) if self._ahead and self._due(state) is self._passes else None

    def _due(self, state: State) -> Sequence[Pass]:
        stage = state.stage
        if not (trial := verified_trial(stage)):
            if has_mended_the_slip(stage):
                return self._keeping
            return () if has_tried_enough(state) else self._passes
        is_doubtful = trial.doubts and stage.has_spare_time(_LONGER_IF_DOUBTFUL)
        return (*self._finishing, *self._passes) if is_doubtful else self._finishing
