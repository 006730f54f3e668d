"""With tests: trying past edits, which need no model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fixvote.proposals.proposer import Proposer
from fixvote.proposals.replay import MOST_REPLAYS, is_convincing
from fixvote.proposals.replay_proposer import ReplayProposer
from fixvote.search.state import Proposal, Stage, State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.voting.sample import Sample

_MOST_WHEN_SLOW = 2
_LIKELY_REPEATS = 3
_QUICK_SECONDS = 5  # about what a service takes to answer
_FURTHER_WITHOUT_MODEL = 7


@dataclass(frozen=True)
class LikelyReplays:
    """The replays with strong evidence, for the leading suspects."""

    replays: ReplayProposer
    name = "likely replays"

    def plan(self, state: State) -> Step | None:
        stage, most = state.stage, _most(state.stage)
        if stage.steps(self.name):
            return None
        # Learning a long history could take all the time there is, so that is left until the rest has failed.
        ready = (suspect for suspect in stage.leading if self.replays.is_quick_to_start(suspect.bug))
        cost = Cost(trials=most * len(stage.leading))
        return Step(self.name, cost, lambda _: self._run(stage, ready, most))

    def _run(self, stage: Stage, suspects: Iterable[Suspect], most: int) -> Iterator[Proposal]:
        """Where trials cannot run warm, a weak replay is worth one only for the first suspect."""
        is_cold = stage.failure and not stage.failure.test_path.endswith(".py")
        for each in _new(self.replays, suspects, most, likely_only=True):
            if not is_cold or each.suspect is stage.leading[0] or is_convincing(each.sample):
                yield each


@dataclass(frozen=True)
class OtherReplays:
    """All the replays for the leading suspects, unless the model has cleared them and suspects another."""

    replays: Proposer
    name = "other replays"

    def plan(self, state: State) -> Step | None:
        stage, most = state.stage, _most(state.stage)
        if stage.steps(self.name):
            return None
        all_cleared = all(suspect.is_cleared for suspect in (*stage.leading, *stage.taken))
        suspects = [suspect for suspect in stage.leading if all_cleared or not suspect.is_cleared]
        cost = Cost(trials=most * len(suspects))
        return Step(self.name, cost, lambda _: _new(self.replays, suspects, most, likely_only=False))


@dataclass(frozen=True)
class QuickReplays(OtherReplays):
    """The same, earlier in the search, where the user would not wait longer for it."""

    replays: ReplayProposer

    def plan(self, state: State) -> Step | None:
        stage, step = state.stage, super().plan(state)
        if not step or step.cost.trials * stage.trial_seconds > _QUICK_SECONDS:
            return None
        return step if all(self.replays.is_quick_to_start(s.bug) for s in stage.leading) else None


@dataclass(frozen=True)
class FurtherReplays:
    """One likely replay for each further suspect. With no model, nothing else would reach those suspects."""

    replays: Proposer
    has_model: bool
    name = "further replays"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if stage.steps(self.name):
            return None
        is_alone = not self.has_model or state.model_stop
        more = min(_FURTHER_WITHOUT_MODEL, stage.waiting) if is_alone and not stage.is_slow else 0
        return Step(self.name, Cost(trials=len(stage.taken) + more), lambda _: self._run(stage, more))

    def _run(self, stage: Stage, more: int) -> Iterator[Proposal]:
        for _ in range(more):
            stage.take_suspect()
        return _new(self.replays, [s for s in stage.taken if not s.is_cleared], 1, likely_only=True)


def _most(stage: Stage) -> int:
    return _MOST_WHEN_SLOW if stage.is_slow else MOST_REPLAYS


def _new(
    replays: Proposer, suspects: Iterable[Suspect], most: int, *, likely_only: bool
) -> Iterator[Proposal]:
    for suspect in suspects:
        for sample in replays.propose(suspect.bug, range(most)):
            if sample not in suspect.tally.samples and (not likely_only or _is_likely(sample)):
                yield Proposal(suspect, sample)


def _is_likely(sample: Sample) -> bool:
    # A bug that is repeated in a longer function scores low, as little around it matches, but it ranks high.
    is_own = any(past.origin != "starter" for past in sample.precedents)
    return is_convincing(sample) or (is_own and sample.index < _LIKELY_REPEATS)
