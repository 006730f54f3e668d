"""With tests: drawing the embedded model's votes, from one number of samples that all the suspects share."""

from collections.abc import Iterable
from dataclasses import dataclass

from fixvote.proposals.model_proposer import ModelProposer
from fixvote.search.budget import Budget
from fixvote.search.ranking import ranked
from fixvote.search.standing import verified_trial
from fixvote.search.state import Proposal, Stage, State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.search.wave import Wave
from fixvote.support.progress import Progress
from fixvote.voting.stopping import FIRST_WAVE, is_clear, next_wave

_SHORTEST_WAVE = 4  # the fewest samples that can settle a vote
# The embedded model reads a function and writes it again, so on two cores a long one takes a while.
_USUAL_CHARACTERS, _CHARACTERS_A_SECOND = 2000, 500
_FURTHER_SHARE = 0.4  # of the samples, kept for the suspects after the leading ones


@dataclass(frozen=True)
class Votes:
    """A first wave for each leading suspect, a few samples for each further one, the rest for the best."""

    model: ModelProposer
    samples: int
    progress: Progress
    name = "votes"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if state.model_stop or (left := _left(stage, self.samples)) <= 0:
            return None
        leading = [suspect for suspect in stage.leading if not suspect.too_long]
        # A model that can explore reaches the further suspects that way.
        further = stage.waiting if stage.waiting and not (leading and self.model.can_explore) else 0
        shared = self.samples - min(further, int(_FURTHER_SHARE * self.samples))
        for suspect in () if stage.taken else leading:
            owed = min(FIRST_WAVE, max(1, shared // len(leading))) - suspect.votes_asked
            if owed > 0 and not suspect.is_cleared:
                # With two short waves, a suspect that the first one clears leaves the second to others.
                return self._step(stage, suspect, min(left, owed, _SHORTEST_WAVE if further else owed))
        if further:
            return self._step(stage, None, min(FIRST_WAVE, max(1, left // (further + 1))))
        if best := min(stage.askable, key=lambda suspect: suspect.is_cleared, default=None):
            return self._step(stage, best, min(left, next_wave(best.votes_asked, 0, 0)))
        return None

    def _step(self, stage: Stage, suspect: Suspect | None, size: int) -> Step:
        """With no `suspect`, the step takes the next one."""

        def start(budget: Budget) -> Iterable[Proposal]:
            if chosen := suspect or stage.take_suspect():
                return Wave(self.model, chosen, size, budget, self.progress, votes_in_all=self.samples)
            return ()

        excess = max(0, len(suspect.bug.code) - _USUAL_CHARACTERS) if suspect else 0
        cost = Cost(size, size, excess / _CHARACTERS_A_SECOND)
        return Step(self.name, cost, start, suspect)


@dataclass(frozen=True)
class SettleVote:
    """More votes for a verified patch's suspect, until it leads every candidate that has not failed."""

    model: ModelProposer
    samples: int
    all_samples: bool
    progress: Progress
    name = "settle the vote"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        trial, left = verified_trial(stage), _left(stage, self.samples)
        # A replay that was verified before any vote was drawn does not need the model at all.
        if not trial or left <= 0 or not (suspect := trial.patch[-1].suspect).votes_asked or suspect.too_long:
            return None
        votes = {p: p.candidate.votes for p in ranked(stage) if not ((t := stage.trial_of(p)) and t.failed)}
        own = votes.pop(trial.patch[-1], 0)
        if not self.all_samples and (stage.is_slow or is_clear(own, max(votes.values(), default=0))):
            return None
        size = min(left, next_wave(suspect.votes_asked, own, 0))

        def start(budget: Budget) -> Wave:
            return Wave(self.model, suspect, size, budget, self.progress, votes_in_all=self.samples)

        return Step(self.name, Cost(size, size), start, suspect)


def _left(stage: Stage, samples: int) -> int:
    return samples - sum(suspect.votes_asked for suspect in stage.suspects)
