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
    """The group that has had the least of its share goes next, with the first of its passes that applies.

    Each group tries its likeliest candidates first, so its first seconds are worth more than its later ones.
    """

    groups: Sequence[Sequence[NamedPass]]
    shares: Sequence[float]  # of the time

    def plan(self, state: State) -> Step | None:
        offers = [
            (_seconds(state, group, step) / share, step)
            for group, share in zip(self.groups, self.shares, strict=True)
            if (step := _next(state, group))
        ]
        return min(offers, key=lambda offer: offer[0])[1] if offers else None


@dataclass(frozen=True)
class After:
    """A pass that waits until the stage has been searched for so many seconds."""

    seconds: float
    waiting: Pass

    def plan(self, state: State) -> Step | None:
        is_due = sum(step.seconds for step in state.stage.history) >= self.seconds
        return self.waiting.plan(state) if is_due else None


def _next(state: State, group: Sequence[NamedPass]) -> Step | None:
    steps = (each.plan(state) for each in group)
    return next((step for step in steps if step and not (step.cost.samples and state.model_stop)), None)


def _seconds(state: State, group: Sequence[NamedPass], step: Step) -> float:
    """A step cannot be cut short, so a long one waits until the other groups have had as much."""
    return step.cost.seconds + sum(taken.seconds for each in group for taken in state.stage.steps(each.name))
