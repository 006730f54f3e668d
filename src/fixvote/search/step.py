"""What a pass is, and the steps that it plans."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from fixvote.search.budget import Budget
from fixvote.search.state import Finding, State, TrialRequest
from fixvote.search.suspect import Suspect


@dataclass(frozen=True)
class Cost:
    """What a step is likely to cost, at most."""

    samples: int = 0  # drawn from the model
    trials: int = 0
    seconds: float = 0.0  # given only where a step is known to take much longer than most


@dataclass(frozen=True)
class Step:
    name: str  # the pass's
    cost: Cost
    start: Callable[[Budget], Iterable[Finding]]
    suspect: Suspect | None = None

    def run(self, budget: Budget) -> Iterator[Finding]:
        yield from self.start(budget)


class Pass(Protocol):
    def plan(self, state: State) -> Step | None:
        """The pass's next step, or None if it does not apply. Planning changes nothing in the state."""


def trial_step(name: str, request: TrialRequest) -> Step:
    return Step(name, Cost(trials=1), lambda _: [request], request.patch[-1].suspect)
