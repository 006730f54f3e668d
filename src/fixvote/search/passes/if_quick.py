"""Putting a pass that costs nothing ahead of a service, where the user would not wait longer for it."""

from dataclasses import dataclass

from fixvote.search.state import State
from fixvote.search.step import Pass, Step

_SECONDS_A_WAVE = 5  # about what a service takes to answer


@dataclass(frozen=True)
class IfQuick:
    free: Pass

    def plan(self, state: State) -> Step | None:
        step = self.free.plan(state)
        return step if step and step.cost.trials * state.stage.trial_seconds <= _SECONDS_A_WAVE else None
