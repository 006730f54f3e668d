"""Asking the embedded model which candidates read best. That saves slow trials, and judges passes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from fixvote.proposals.model.opinions import Weigher
from fixvote.search import policy
from fixvote.search.budget import Budget
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import TrialValue, contenders, sureness
from fixvote.search.offer import Offer
from fixvote.search.state import Stage, Weighed


@dataclass(frozen=True)
class Weigh:
    weigher: Weigher
    budget: Budget
    tokens_a_second: float = policy.UNMEASURED_TOKENS_A_SECOND
    name = "weigh"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        seconds, passing = (
            stage.price(self.name, policy.WEIGHING.price(self.tokens_a_second)),
            contenders(stage),
        )
        if unweighed := [each for each in passing if each.opinion is None and not each.is_dictated]:
            # The model is not loaded for a patch that is nearly sure without it.
            chance = policy.COMPARING_CHANCE * (1 - sureness(stage, passing[0]))
            run = partial(self.passes, unweighed)
        elif stage.taken("try"):  # before that, the price of a warm trial is not known
            guesses = [each for each in stage.untried() if each.part.group.template and each.opinion is None]
            chosen, trials = guesses[: policy.DRAW], TrialValue(stage)
            # The first would be tried next anyway, so only the others can gain.
            chance = policy.WEIGHING_SHARE * sum(trials.worth(stage.chance(each)) for each in chosen[1:])
            run = partial(self._untried, stage, chosen)
        else:
            return
        if chance and self.weigher.is_ready:
            yield Offer(self.name, run, seconds, other_chance=chance)

    def passes(self, candidates: Sequence[Candidate]) -> Iterator[Weighed]:
        for candidate, opinion in self._opinions(candidates).items():
            yield Weighed(candidate, opinion, 0)

    def _untried(self, stage: Stage, candidates: Sequence[Candidate]) -> Iterator[Weighed]:
        opinions = self._opinions(candidates)
        # The opinions share the chance out anew, and leave its sum as it was.
        best, chances = max(opinions.values()), {each: stage.chance(each) for each in candidates}
        total = sum(chances[each] * math.exp(opinions[each] - best) for each in candidates)
        for candidate, opinion in opinions.items():
            yield Weighed(candidate, opinion, opinion - best - math.log(total / sum(chances.values())))

    def _opinions(self, candidates: Sequence[Candidate]) -> dict[Candidate, float]:
        opinions: dict[Candidate, float] = {}
        for suspect in dict.fromkeys(candidate.part.suspect for candidate in candidates):
            own = [candidate for candidate in candidates if candidate.part.suspect is suspect]
            codes = [candidate.part.group.code for candidate in own]
            opinions |= zip(own, self.weigher.opinions(suspect.bug, codes, self.budget.deadline), strict=True)
        return opinions
