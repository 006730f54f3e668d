"""Putting the leading votes for different suspects together, for a bug in two or three places."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

from fixvote.search import policy, ranker
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import contenders
from fixvote.search.offer import Offer
from fixvote.search.state import Stage


class Combine:
    name = "combine"

    def __init__(self) -> None:
        self._made: set[frozenset[Candidate]] = set()

    def offers(self, stage: Stage) -> Iterator[Offer]:
        if not contenders(stage) and (leaders := next(self._new_groups(stage), None)):
            # A strong model's pair is likelier than a weak one's.
            chance = math.log(min(map(stage.chance, leaders)))
            features = ranker.proposer_features(self.name, 1 + len(stage.taken(self.name)), leaders=chance)
            run = partial(self._draw, stage, leaders, features)
            yield Offer(
                self.name, run, candidate_chances=[stage.chance_at(leaders[-1].part.suspect, features)]
            )

    def _new_groups(self, stage: Stage) -> Iterator[Sequence[Candidate]]:
        alone = (each for each in stage.candidates.values() if each.proposer != self.name)
        failed = sorted((each for each in alone if each.fails and each.votes), key=lambda each: each.votes)
        leaders = sorted({each.part.suspect: each for each in failed}.values(), key=partial(_promise, stage))
        sizes = range(2, policy.MOST_PARTS - len(stage.base.parts) + 1)
        # In this order a pair comes before any three that hold it, so no needless part gets in.
        for places in sorted((each for n in sizes for each in combinations(range(len(leaders)), n)), key=sum):
            group = [leaders[place] for place in places]
            targets = [each.part.suspect.target for each in group]
            if frozenset(group) not in self._made and not any(
                a.overlaps(b) for a, b in combinations(targets, 2)
            ):
                yield group

    def _draw(
        self, stage: Stage, leaders: Sequence[Candidate], features: ranker.Features
    ) -> Iterator[Candidate]:
        self._made.add(frozenset(leaders))
        candidate = leaders[0]
        for part in (leader.part for leader in leaders[1:]):
            candidate = candidate.with_code(part.suspect, part.group, siblings=bool(part.siblings))
        candidate.proposer, candidate.features = self.name, features
        yield candidate


def _promise(stage: Stage, candidate: Candidate) -> tuple[bool, bool, bool, float]:
    """A sort key, which puts the likeliest part of a larger fix first."""
    now, before = candidate.trial.verdict, stage.failure
    is_unchanged = (now.output, set(now.failing)) == (before.output, set(before.failing))
    return not now.mended, is_unchanged, bool(now.broken), -stage.chance(candidate)
