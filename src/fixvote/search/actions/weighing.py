"""Asking the embedded model which candidates read best. That saves slow trials, and breaks ties."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from fixvote.proposals.model.opinions import Weigher
from fixvote.search import policy
from fixvote.search.budget import Budget
from fixvote.search.candidate import Candidate
from fixvote.search.confidence import alike
from fixvote.search.contenders import TrialValue, contenders
from fixvote.search.offer import Offer
from fixvote.search.state import Stage, Weighed


@dataclass(frozen=True)
class Weigh:
    weigher: Weigher
    budget: Budget
    name = "weigh"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        seconds, passing = stage.price(self.name, policy.WEIGHING), contenders(stage)
        if len(passing) > 1 and not any(each.votes or each.part.is_exact for each in passing):
            # It takes longer to load the model than to see whether the patches differ at all.
            if not all(each.behaviour for each in passing) or all(
                alike(passing[0], each) for each in passing
            ):
                return
            chance, chosen = policy.COMPARING_CHANCE, [each for each in passing if each.opinion is None]
        elif stage.taken("try"):  # before that, the price of a warm trial is not known
            guesses = [each for each in stage.untried() if each.part.group.template and each.opinion is None]
            chosen, trials = guesses[: policy.DRAW], TrialValue(stage)
            # The first would be tried next anyway, so only the others can gain.
            chance = policy.WEIGHING_SHARE * sum(trials.worth(stage.chance(each)) for each in chosen[1:])
        else:
            return
        if chosen and self.weigher.is_ready:
            yield Offer(self.name, partial(self._run, stage, chosen), seconds, other_chance=chance)

    def _run(self, stage: Stage, candidates: Sequence[Candidate]) -> Iterator[Weighed]:
        opinions: dict[Candidate, float] = {}
        for suspect in dict.fromkeys(candidate.part.suspect for candidate in candidates):
            own = [candidate for candidate in candidates if candidate.part.suspect is suspect]
            codes = [candidate.part.group.code for candidate in own]
            opinions |= zip(own, self.weigher.opinions(suspect.bug, codes, self.budget.deadline), strict=True)
        # The opinions share the chance out anew, and leave its sum as it was.
        best, chances = max(opinions.values()), {each: stage.chance(each) for each in candidates}
        mean = sum(chances[each] * math.exp(opinions[each] - best) for each in candidates) / sum(
            chances.values()
        )
        for candidate, opinion in opinions.items():
            yield Weighed(candidate, opinion, opinion - best - math.log(mean))
