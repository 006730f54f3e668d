"""Keeping the remedies that mended errors, and starting a stage on what the errors hid, or on those left."""

from collections.abc import Iterator
from dataclasses import dataclass

from fixvote.errors import BadInput
from fixvote.locating.queue import NotLocated
from fixvote.runners.refusals import NotReproduced
from fixvote.search.fewer_errors import cleared, furthest
from fixvote.search.stages import Stages
from fixvote.search.state import Stage, State
from fixvote.search.step import Cost, Step

_MOST_STAGES = 5
_RUNS_TO_OPEN = 4


@dataclass(frozen=True)
class PastErrors:
    stages: Stages
    name = "go past the errors"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        is_early = stage.failure and stage.failure.is_early
        if not is_early or stage.steps(self.name) or len(state.stages) >= _MOST_STAGES:
            return None
        if not (trial := cleared(stage) or furthest(stage)):
            return None
        kept = trial.patch

        def start(_: object) -> Iterator[Stage]:
            self.stages.progress.note("an edit mends some of the errors; looking for the rest")
            try:
                yield self.stages.open(kept)
            except (NotReproduced, NotLocated, BadInput) as error:
                self.stages.progress.note(f"after that edit, {error}")

        return Step(self.name, Cost(trials=_RUNS_TO_OPEN), start, kept[-1].suspect)
