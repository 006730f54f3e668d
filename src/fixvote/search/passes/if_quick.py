"""Letting a pass that rarely pays go early, where its trials take no time to speak of."""

from dataclasses import dataclass

from fixvote.search.state import State
from fixvote.search.step import Step
from fixvote.search.turns import NamedPass

_SECONDS_A_WAVE = 5  # about what a service takes to answer


@dataclass(frozen=True)
class IfQuick:
    free: NamedPass

    @property
    def name(self) -> str:
        return self.free.name

    def plan(self, state: State) -> Step | None:
        step = self.free.plan(state)
        return step if step and step.cost.trials * state.stage.trial_seconds <= _SECONDS_A_WAVE else None
