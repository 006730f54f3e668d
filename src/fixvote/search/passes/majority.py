"""Without tests: drawing votes for each suspect until its leader is clear. This is the published method."""

from dataclasses import dataclass

from fixvote.proposals.model_proposer import ModelProposer
from fixvote.proposals.ranking import is_out_of_reach
from fixvote.proposals.replay_proposer import ReplayProposer
from fixvote.search.state import State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.search.wave import Wave
from fixvote.support.progress import Progress
from fixvote.voting.stopping import is_clear, next_wave


@dataclass(frozen=True)
class Majority:
    model: ModelProposer
    replays: ReplayProposer | None
    samples: int
    progress: Progress
    name = "votes"

    def plan(self, state: State) -> Step | None:
        return next(filter(None, map(self._step, state.stage.askable)), None)

    def _step(self, suspect: Suspect) -> Step | None:
        method, asked = self.model.method, suspect.votes_asked
        total = 1 if method.sampler == "greedy" else self.samples
        leader, runner_up, *_ = [*suspect.tally.votes(), 0, 0]
        if asked >= total or (method.stop_early and is_clear(leader, runner_up)):
            return None
        if self._is_outweighed(suspect, leader):
            self.progress.note("past fixes outweigh the model's votes; --all-samples draws them all")
            return None
        size = min(total - asked, next_wave(asked, leader, runner_up) if method.stop_early else total)
        return Step(
            self.name,
            Cost(samples=size),
            lambda budget: Wave(self.model, suspect, size, budget, self.progress, votes_in_all=total),
            suspect,
        )

    def _is_outweighed(self, suspect: Suspect, leader: int) -> bool:
        bug = suspect.bug
        if not (self.replays and self.model.trusts_replays(bug) and (replays := self.replays.propose(bug))):
            return False
        return self.replays.is_trained(bug) and is_out_of_reach(replays, leader, suspect.votes_asked)
