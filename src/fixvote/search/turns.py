"""Sharing the time between ways to search, so that a time limit does not end one before it has started."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from fixvote.search.state import State
from fixvote.search.step import Pass, Step


class NamedPass(Pass, Protocol):
    @property
    def name(self) -> str:
        """The name of its steps."""


@dataclass(frozen=True)
class Turns:
    """The group that has taken the fewest seconds goes next, with the first of its passes that applies.

    Each group tries its likeliest candidates first, so its first seconds are worth more than its later ones.
    """

    groups: Sequence[Sequence[NamedPass]]

    def plan(self, state: State) -> Step | None:
        def seconds(group: Sequence[NamedPass]) -> float:
            return sum(step.seconds for each in group for step in state.stage.steps(each.name))

        steps = (each.plan(state) for group in sorted(self.groups, key=seconds) for each in group)
        return next((step for step in steps if step and not (step.cost.samples and state.model_stop)), None)
