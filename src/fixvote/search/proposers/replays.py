"""Replays: the edits of the project's past fixes, which need no model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from fixvote.proposals.replay.proposer import ReplayProposer
from fixvote.search import policy, ranker
from fixvote.search.candidate import Candidate
from fixvote.search.offer import Offer
from fixvote.search.proposers.mining import Mining
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.voting.tally import group_of

_USUAL_SCORE = 0.02  # of a function's best replay


@dataclass(frozen=True)
class Replays:
    replays: ReplayProposer
    mining: Mining
    name = "replays"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        for suspect in (each for each in stage.suspects if not stage.taken(self.name, each)):
            chances = [stage.chance_at(suspect, self._features(n, _USUAL_SCORE / n)) for n in range(1, 6)]
            if not self.mining.is_done:  # only then is it known how long learning will take
                yield self.mining.offer(chances)
                return
            price = policy.QUICK if self.replays.is_quick_to_start(suspect.bug) else policy.LEARNING
            run = partial(self._draw, stage, suspect)
            yield Offer(self.name, run, stage.price(self.name, price), chances, suspect=suspect)

    def _draw(self, stage: Stage, suspect: Suspect) -> Iterator[Candidate]:
        for rank, sample in enumerate(self.replays.propose(suspect.bug), 1):
            yield from stage.propose(
                suspect, group_of([sample]), self.name, self._features(rank, sample.score)
            )

    def _features(self, rank: int, score: float) -> dict[str, float]:
        return ranker.proposer_features(self.name, rank, score=math.log(max(score, 1e-6)))
