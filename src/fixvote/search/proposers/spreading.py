"""Making an edit that failed in its like places too, since a mistake is often made more than once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from fixvote.proposals.replay.likeness import Place, has_variables, line_edits
from fixvote.search import policy
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import contenders, is_guess
from fixvote.search.offer import Offer
from fixvote.search.partial import Effect, effect_of
from fixvote.search.state import Stage
from fixvote.source.edits import edited
from fixvote.source.snapshot import code_after
from fixvote.source.targets import Target
from fixvote.source.tokens import parses
from fixvote.voting.sample import Group

# By what the edit did alone: the share of its chance that it has when it is spread, and how many words and
# operators a place must share with its own, less those that are renamed.
_SHARE = {Effect.NEARER: 3.0, Effect.OTHER: 0.3, Effect.NONE: 0.1}
_LEAST_LIKENESS = {Effect.NEARER: -1, Effect.OTHER: 3, Effect.NONE: 3}
_MOST_FUNCTIONS = 20  # of those that the failing tests run
_MOST_PLACES = 8
_MOST_VERSIONS = 4

_Found = tuple[Target, Place]


class Spread:
    name = "spread"

    def __init__(self) -> None:
        self._chances: dict[Candidate, float] = {}  # 0 once it has been spread

    def offers(self, stage: Stage) -> Iterator[Offer]:
        if not all(is_guess(stage, each) for each in contenders(stage)):
            return
        for each in stage.candidates.values():
            if each.fails and each not in self._chances:
                is_single = len(each.parts) == len(stage.base.parts) + 1 and not each.features.get(self.name)
                self._chances[each] = is_single * _SHARE.get(effect_of(stage, each), 0) * stage.chance(each)
        waiting = (each for each in stage.candidates.values() if self._chances.get(each))
        if best := sorted(waiting, key=self._chances.__getitem__, reverse=True)[: policy.DRAW]:
            # Those that are far behind wait, since a candidate that is drawn is as likely as its source.
            best = [each for each in best if 2 * self._chances[each] > self._chances[best[0]]]
            chances = [min(self._chances[each], 1) for each in best]
            yield Offer(self.name, partial(self._draw, stage, best), candidate_chances=chances)

    def _draw(self, stage: Stage, sources: Sequence[Candidate]) -> Iterator[Candidate]:
        for source in sources:
            self._chances[source], effect = 0, effect_of(stage, source)
            places = [each for each in _places(stage, source) if _likeness(each) >= _LEAST_LIKENESS[effect]]
            for chosen in islice(_choices(places, source.part.suspect.target), _MOST_VERSIONS):
                if spread := _with_places(stage, source, chosen):
                    features = {**source.features, self.name: 1, "came nearer": effect is Effect.NEARER}
                    yield replace(spread, proposer=source.proposer, features=features)


def _places(stage: Stage, source: Candidate) -> Iterator[_Found]:
    own, bug = source.part.suspect.target, source.part.suspect.bug
    changes = line_edits(bug.code, source.part.group.code, bug.language)
    if len(changes) != 1:
        return
    suspected = [*(suspect.target for suspect in stage.suspects), *stage.waiting.ranked]
    taken: list[Target] = []
    for target in islice(dict.fromkeys([own, *suspected]), _MOST_FUNCTIONS):
        if target.file.language == bug.language and not any(map(target.overlaps, taken)):
            taken.append(target)
            code = code_after(target, source.edits)
            for place in changes[0].places_in(code, bug.language):
                is_mended = target == own and place.edit.start <= changes[0].gap[1]
                is_mended &= changes[0].gap[0] <= place.edit.end
                if not is_mended and has_variables(place, bug.code, code):
                    yield target, place


def _likeness(found: _Found) -> int:
    """A place that shares nothing but brackets is no like place, whatever else is wrong."""
    place = found[1]
    return place.same - place.renamed if place.same else -2


def _choices(places: Sequence[_Found], own: Target) -> Iterator[Sequence[_Found]]:
    """Those of its own function, and all; first the closest only. Trimming takes out what is needless."""
    for least in sorted(set(map(_likeness, places)), reverse=True):
        close = [each for each in places if _likeness(each) >= least]
        beside = [each for each in close if each[0] == own]
        for chosen in (beside, close) if len(beside) < len(close) else (close,):
            if len(chosen) <= _MOST_PLACES and least in map(_likeness, chosen):
                yield chosen


def _with_places(stage: Stage, source: Candidate, places: Sequence[_Found]) -> Candidate | None:
    """Each further function is a part of its own."""
    whole, part = source, source.part
    for target in dict.fromkeys(target for target, _ in places):
        code = edited(code_after(target, source.edits), (p.edit for at, p in places if at == target))
        suspect = part.suspect if target == part.suspect.target else stage.suspect_at(target)
        if suspect is part.suspect and not part.is_exact:
            whole = whole.without(part).with_code(suspect, replace(part.group, code=code))
        else:
            imports = part.group.imports
            group = Group(code, imports=imports, template=part.group.template, replayed=part.group.replayed)
            whole = whole.with_code(suspect, group)
        if not parses(code, suspect.bug.language) or not all(map(stage.leads.may_make, whole.part.edits)):
            return None
    return whole
