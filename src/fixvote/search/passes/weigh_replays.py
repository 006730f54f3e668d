"""Without tests: choosing the replays that stand beside the model's votes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fixvote.errors import ModelFailed
from fixvote.proposals.model_proposer import ModelProposer
from fixvote.proposals.ranking import contenders
from fixvote.proposals.replay import is_convincing
from fixvote.proposals.replay_proposer import ReplayProposer
from fixvote.search.state import Finding, Proposal, ScoredReplays, State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.support.progress import Progress
from fixvote.voting.sample import Sample


@dataclass(frozen=True)
class ConvincingReplays:
    """The replays whose evidence is strong enough to be the answer by itself."""

    replays: ReplayProposer
    name = "convincing replays"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        suspect = next((s for s in stage.suspects if not stage.steps(self.name, s)), None)
        return Step(self.name, Cost(), lambda _: self._run(suspect), suspect) if suspect else None

    def _run(self, suspect: Suspect) -> Iterator[Finding]:
        replays = self.replays.propose(suspect.bug)
        yield ScoredReplays(suspect, replays)
        yield from _new(suspect, filter(is_convincing, replays))


@dataclass(frozen=True)
class ScoreReplays:
    """The embedded model weighs the best replays. It is weak enough that a fair replay may beat its votes."""

    model: ModelProposer
    replays: ReplayProposer
    progress: Progress
    name = "score replays"

    def plan(self, state: State) -> Step | None:
        if not self.model.can_score or isinstance(state.model_stop, ModelFailed):
            return None
        suspect = next((s for s in state.stage.askable if self._is_due(state, s)), None)
        return Step(self.name, Cost(), lambda _: self._run(suspect), suspect) if suspect else None

    def _is_due(self, state: State, suspect: Suspect) -> bool:
        if state.stage.steps(self.name, suspect) or not suspect.scored_replays:
            return False
        may_answer = self.model.trusts_replays(suspect.bug) and self.replays.is_trained(suspect.bug)
        return bool(suspect.tally.votes()) or may_answer

    def _run(self, suspect: Suspect) -> Iterator[Finding]:
        self.progress.step("scoring replays")
        replays = self.model.rescored(
            suspect.bug, suspect.scored_replays, has_sampled=suspect.votes_asked > 0
        )
        yield ScoredReplays(suspect, replays)
        yield from _new(suspect, contenders(replays))


class CreditReplays:
    """A weak replay that agrees with a candidate joins it, so that the result cites the past fix."""

    name = "credit replays"

    def plan(self, state: State) -> Step | None:
        agreeing = [proposal for suspect in state.stage.suspects for proposal in self._agreeing(suspect)]
        return Step(self.name, Cost(), lambda _: agreeing) if agreeing else None

    def _agreeing(self, suspect: Suspect) -> list[Proposal]:
        tally = suspect.tally
        voted = {candidate.key for candidate in tally.candidates() if candidate.votes}
        return _new(suspect, (s for s in suspect.scored_replays if voted and tally.key(s.code) in voted))


def _new(suspect: Suspect, replays: Iterable[Sample]) -> list[Proposal]:
    known = {sample.code for sample in suspect.tally.samples if sample.origin == "replay"}
    return [Proposal(suspect, sample) for sample in replays if sample.code not in known]
