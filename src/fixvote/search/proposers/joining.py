"""Adding a second edit to one that brought a test nearer to passing, for two slips that one test meets.

No stage is opened, so the search for a whole fix goes on. A pair has the features of both of its edits, added
up, and so about the product of their chances.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from heapq import nlargest
from itertools import accumulate

from fixvote.search import policy
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import contenders, is_guess
from fixvote.search.offer import Offer
from fixvote.search.partial import Effect, effect_of
from fixvote.search.state import Stage
from fixvote.source.edits import Replacement, edited
from fixvote.source.matching import diff
from fixvote.source.snapshot import code_after

_MOST_FIRSTS = 6
_MOST_SECONDS = 100
_NEARER_TOO = 10  # times likelier, for the order in which second edits are taken


class Join:
    name = "join"

    def __init__(self) -> None:
        self._seen: dict[Candidate, tuple[Effect, float]] = {}  # what each did, and its chance
        self._firsts: dict[Candidate, Candidate] = {}  # of each pair
        self._made: set[tuple[Candidate, Candidate]] = set()

    def offers(self, stage: Stage) -> Iterator[Offer]:
        if not all(is_guess(stage, each) for each in contenders(stage)):
            return
        failed = [each for each in stage.candidates.values() if each.fails]
        for each in (each for each in failed if each not in self._seen):
            self._seen[each] = effect_of(stage, each, self._firsts.get(each)), stage.chance(each)
        if pairs := nlargest(policy.DRAW, self._pairs(stage, failed), key=self._promise):
            chances = (stage.chance_at(pair[1].part.suspect, self._features(*pair)) for pair in pairs)
            run = partial(self._draw, pairs)
            yield Offer(self.name, run, candidate_chances=sorted(chances, reverse=True))

    def _pairs(self, stage: Stage, failed: Sequence[Candidate]) -> Iterator[tuple[Candidate, Candidate]]:
        nearer = (
            each
            for each in failed
            if self._seen[each][0] is Effect.NEARER and len(each.parts) < policy.MOST_PARTS
        )
        if not (firsts := nlargest(_MOST_FIRSTS, nearer, key=lambda each: self._promise([each]))):
            return
        harmless = (
            each
            for each in failed
            if self._seen[each][0] is not Effect.WORSE and len(each.parts) == len(stage.base.parts) + 1
            if not each.part.is_exact
        )
        for second in nlargest(_MOST_SECONDS, harmless, key=lambda each: self._promise([each])):
            # Two that both came nearer make one pair.
            for first in firsts[: firsts.index(second)] if second in firsts else firsts:
                yield from [(first, second)] if (first, second) not in self._made else ()

    def _promise(self, candidates: Sequence[Candidate]) -> float:
        seen = map(self._seen.__getitem__, candidates)
        return math.prod(chance * (_NEARER_TOO if effect is Effect.NEARER else 1) for effect, chance in seen)

    def _features(self, first: Candidate, second: Candidate) -> dict[str, float]:
        both = {self.name: 1.0, "came nearer": 1.0 + (self._seen[second][0] is Effect.NEARER)}
        for name in {*first.features, *second.features}:
            both[name] = both.get(name, 0) + first.features.get(name, 0) + second.features.get(name, 0)
        return both

    def _draw(self, pairs: Sequence[tuple[Candidate, Candidate]]) -> Iterator[Candidate]:
        for first, second in pairs:
            self._made.add((first, second))
            if joined := _joined(first, second):
                joined.proposer, joined.features = self.name, self._features(first, second)
                self._firsts[joined] = first
                yield joined


def _joined(first: Candidate, second: Candidate) -> Candidate | None:
    """None if they change the same code."""
    suspect, group = second.part.suspect, second.part.group
    if any(target != suspect.target and target.overlaps(suspect.target) for target in first.targets):
        return None
    old = suspect.bug.code
    ours, theirs = (_replacements(old, new) for new in (code_after(suspect.target, first.edits), group.code))
    if any(a.start <= b.end and b.start <= a.end for a in ours for b in theirs):
        return None
    joined = first.with_code(suspect, replace(group, code=edited(old, [*ours, *theirs])))
    return joined if joined.changes else None


def _replacements(old: str, new: str) -> list[Replacement]:
    a, b = (re.findall(r"\w+|\s+|.", code) for code in (old, new))
    at = list(accumulate(map(len, a), initial=0))
    return [Replacement(at[x.start], at[x.stop], "".join(b[y.start : y.stop])) for x, y in diff(a, b)]
