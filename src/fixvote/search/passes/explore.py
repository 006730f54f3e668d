"""Asking the embedded model for candidates that have not been tried."""

from collections.abc import Iterable
from dataclasses import dataclass

from fixvote.proposals.model_proposer import ModelProposer
from fixvote.search.budget import Budget
from fixvote.search.state import Proposal, Stage, State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.search.wave import Wave
from fixvote.support.progress import Progress

_WAVE = 24
# The embedded model reads each new prompt for about 10 s, so only a few further suspects get a turn.
_MOST_FURTHER = 3
_FURTHER_WAVE = 8


@dataclass(frozen=True)
class Explore:
    """Waves for the suspects that got votes. The best suspect has every second turn."""

    model: ModelProposer
    samples: int
    progress: Progress
    name = "explore"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if state.model_stop or not self.model.can_explore:
            return None
        steps = stage.steps(self.name)
        further = len(stage.steps(ExploreFurther.name)) + _further_turns_left(stage, self.samples)
        size = min(_WAVE, self.samples - further * _FURTHER_WAVE - sum(step.samples for step in steps))
        exhausted = [step.suspect for step in steps if not step.gain]
        suspects = [s for s in stage.askable if (s in stage.leading or s.votes_asked) and s not in exhausted]
        if size <= 0 or not suspects:
            return None
        suspect, *others = suspects
        if others and steps and steps[-1].suspect is suspect:
            suspect = min(others, key=lambda other: len(stage.steps(self.name, other)))

        def start(budget: Budget) -> Wave:
            return _wave(self.model, suspect, size, budget, self.progress)

        return Step(self.name, Cost(size, size), start, suspect)


@dataclass(frozen=True)
class ExploreFurther:
    """One short wave for each of the next few suspects."""

    model: ModelProposer
    samples: int
    progress: Progress
    name = "explore a further suspect"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if state.model_stop or not _further_turns_left(stage, self.samples) or not self.model.can_explore:
            return None

        def start(budget: Budget) -> Iterable[Proposal]:
            suspect = stage.take_suspect()
            return _wave(self.model, suspect, _FURTHER_WAVE, budget, self.progress) if suspect else ()

        return Step(self.name, Cost(_FURTHER_WAVE, _FURTHER_WAVE), start)


def _further_turns_left(stage: Stage, samples: int) -> int:
    """The further suspects get at most a quarter of the samples."""
    turns = min(_MOST_FURTHER, samples // (4 * _FURTHER_WAVE))
    return min(turns - len(stage.steps(ExploreFurther.name)), stage.waiting)


def _wave(model: ModelProposer, suspect: Suspect, size: int, budget: Budget, progress: Progress) -> Wave:
    tried = [candidate.code for candidate in suspect.tally.candidates()]
    return Wave(model.avoiding(tried), suspect, size, budget, progress)
