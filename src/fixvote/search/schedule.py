"""Which pass runs next."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from fixvote.search.budget import Budget, OutOfTokens
from fixvote.search.standing import verified_trial
from fixvote.search.state import Finding, Stage, State
from fixvote.search.step import Pass, Step
from fixvote.search.wave import Wave
from fixvote.support.progress import Progress

_LONGER_IF_DOUBTFUL = 4


class Schedule:
    """Takes the first pass that applies: from `passes` until a patch is verified, then from `finishing`.

    While the winner has a doubt, `passes` go on for a while too, in case they find a patch that has none.
    """

    def __init__(self, passes: Sequence[Pass], finishing: Sequence[Pass], progress: Progress) -> None:
        self._passes, self._finishing, self._progress = passes, finishing, progress
        self._overlapping: Pass | None = None
        self._early: tuple[Step, Iterable[Finding]] | None = None

    def next(self, state: State, budget: Budget) -> Step | None:
        if self._early:
            (early, findings), self._early = self._early, None
            return replace(early, start=lambda _: findings)
        for each in self._due(state.stage):
            step = each.plan(state)
            if step is None or (step.cost.samples and state.model_stop):
                continue
            budget.check_time()
            if state.model_stop:
                self._progress.note(f"going on without the model: {state.model_stop}")
            self._overlapping = each if step.overlaps_trials else None
            return step
        return None

    def start_next_early(self, state: State, budget: Budget) -> None:
        """After a failed trial, let a service draw the next samples while the other trials run."""
        if not self._overlapping or self._early or state.model_stop or verified_trial(state.stage):
            return
        if step := self._overlapping.plan(state):
            with suppress(OutOfTokens):  # it is raised again when the step's turn comes
                self._early = step, step.start(budget)

    def _due(self, stage: Stage) -> Sequence[Pass]:
        if not (trial := verified_trial(stage)):
            return self._passes
        is_doubtful = trial.doubts and stage.has_spare_time(_LONGER_IF_DOUBTFUL)
        return (*self._finishing, *self._passes) if is_doubtful else self._finishing

    def close(self) -> None:
        if self._early and isinstance(wave := self._early[1], Wave):
            wave.cancel()
