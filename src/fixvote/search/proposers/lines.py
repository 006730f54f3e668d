"""Asking the embedded model for one new line at a time, at the likeliest lines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from fixvote.models.protocol import Filler
from fixvote.proposals.model.known_names import KnownNames
from fixvote.proposals.model.lines import LineProposer
from fixvote.proposals.model.proposer import ModelProposer
from fixvote.search import policy, ranker
from fixvote.search.candidate import Candidate
from fixvote.search.offer import Offer
from fixvote.search.state import Stage, Step
from fixvote.search.suspect import Suspect
from fixvote.search.wave import Waves
from fixvote.voting.tally import group_of

_LEAST_CHARGE = 8  # a step counts as this many candidates even if it finds fewer, which bounds the time


@dataclass(frozen=True)
class FillLines:
    model: ModelProposer
    waves: Waves
    most: int  # candidates in all
    tokens_a_second: float = policy.UNMEASURED_TOKENS_A_SECOND
    name = "fill lines"
    _proposers: dict[Suspect, LineProposer] = field(default_factory=dict)

    def offers(self, stage: Stage) -> Iterator[Offer]:
        size = min(policy.DRAW, self.most - _charged(stage.taken(self.name)))
        filler, taken = self.model.model, stage.taken(self.name)
        # Asking what the model can do may download it, so the first offer is made on trust.
        if size <= 0 or not isinstance(filler, Filler) or (taken and not self._can_fill(filler)):
            return
        for suspect in stage.suspects:
            is_spent = suspect in self._proposers and self._proposers[suspect].next_cost == math.inf
            if not (suspect.too_long or is_spent):
                first = 1 + _charged(stage.taken(self.name, suspect))
                chances = [stage.chance_at(suspect, self._features(suspect, first + n)) for n in range(size)]
                run = partial(self._draw, stage, filler, suspect, first, size)
                seconds = stage.price(self.name, policy.FILLING.price(self.tokens_a_second))
                yield Offer(self.name, run, seconds, chances, samples=size, suspect=suspect)

    def _can_fill(self, filler: Filler) -> bool:
        return self.model.can_explore and filler.can_fill()

    def _features(self, suspect: Suspect, rank: int) -> dict[str, float]:
        return ranker.proposer_features(self.name, rank, edited=bool(suspect.edited))

    def _draw(
        self, stage: Stage, filler: Filler, suspect: Suspect, first: int, size: int
    ) -> Iterator[Candidate]:
        if not self._can_fill(filler):
            return
        self.waves.progress.step("filling in lines", detail=suspect.name)
        samples = self.waves.draw(self._proposer(filler, suspect), suspect, suspect.bug, size)
        for rank, sample in enumerate(samples, first):
            yield from stage.propose(suspect, group_of([sample]), self.name, self._features(suspect, rank))

    def _proposer(self, filler: Filler, suspect: Suspect) -> LineProposer:
        if suspect not in self._proposers:
            bug, target = suspect.bug, suspect.target
            names = KnownNames(bug.language, target.file.text, target.function.start_line, bug.test)
            self._proposers[suspect] = LineProposer(
                filler,
                bug,
                names,
                suspect.lines,
                lambda code: hash(code) not in suspect.proposed,
                self.model.spend,
            )
        return self._proposers[suspect]


def _charged(steps: list[Step]) -> int:
    return sum(max(step.candidates, _LEAST_CHARGE) for step in steps)
