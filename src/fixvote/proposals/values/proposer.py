"""Grouping the expressions that were evaluated by their outcomes, and choosing the most natural of each."""

import ast
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fixvote.proposals.values.naturalness import Naturalness
from fixvote.proposals.values.places import Place
from fixvote.runners.reports import Evaluation
from fixvote.source.edits import Replacement
from fixvote.support.python_syntax import python_tree
from fixvote.voting.sample import Sample

FAMILY = "values"

# What the values add to an expression's naturalness, in nats.
_AGREES, _DISAGREES = 3.0, -1.0  # with the present expression, wherever a passing test comes by
_DIFFERS = 2.0  # from it, in every failing test that comes by
_RESCUES = 2.0  # the present expression raises an exception in a failing test
_SAME_TYPE = 1.5
_FORCES = -3.0  # a condition always goes the same way with it, which is more like a probe than a fix
_TELLING_VISITS = 4  # fewer go the same way by chance
_NONE_OF_THEM = 7.0  # the score of a fix of some other kind, which keeps the best of a poor field unlikely
_LEAST_SHARE = 0.002
_CLOSE, _MOST_OF_A_GROUP = 1.0, 3  # members that read about as well are left for the model to choose between


class Alternative(NamedTuple):
    score: float
    text: str
    place: Place
    agreement: float  # about the share of the passing tests' visits in which it changes nothing


def alternatives(place: Place, visits: Sequence[Evaluation], natural: Naturalness) -> Iterator[Alternative]:
    """Left out is what changes nothing in the failing tests, and what raises a new exception."""
    failing, passing = [each for each in visits if each.fails], sum(not each.fails for each in visits)
    local_names = {name for each in visits for name in each.local_names}
    groups: dict[tuple[str | None, ...], list[str]] = defaultdict(list)
    for text in dict.fromkeys(text for each in failing for text in each.outcomes):
        if any(text in each.outcomes and text not in each.nones for each in visits):
            groups[tuple(each.outcomes.get(text) for each in visits)].append(text)
    for outcomes, texts in groups.items():
        changed = [each for each in visits if each.outcomes.get(texts[0]) != each.outcomes.get(place.operand)]
        reached = {each.test for each in changed if each.fails}
        if not reached or any(texts[0] not in each.outcomes for each in changed):
            continue
        disturbed = sum(not each.fails for each in changed)
        agreement = (passing - disturbed) / (passing + 1)
        forces = len(visits) >= _TELLING_VISITS and set(outcomes) in ({"True"}, {"False"})
        score = (
            (_FORCES if forces else _AGREES * agreement)
            + _DISAGREES * disturbed / (passing + 1)
            + _DIFFERS * len(reached) / len({each.test for each in failing})
            + _RESCUES * any(each.fails and place.operand not in each.outcomes for each in changed)
            - math.log(place.rank)
        )
        scores = {
            text: _SAME_TYPE * sum(text in each.same_type for each in visits) / len(visits)
            + natural.of(text, place.operand, local_names)
            for text in texts
        }
        best = sorted(texts, key=lambda text: -scores[text])[:_MOST_OF_A_GROUP]
        for text in (text for text in best if scores[text] > scores[best[0]] - _CLOSE):
            yield Alternative(score + scores[text], text, place, agreement)


def value_fixes(code: str, name: str, found: Sequence[Alternative]) -> Iterator[tuple[Sample, float]]:
    """Best first, each with its agreement. A score is the logarithm of a share of the function's odds."""
    total = math.log(math.exp(_NONE_OF_THEM) + sum(math.exp(each.score) for each in found))
    likely = (each for each in found if each.score - total > math.log(_LEAST_SHARE))
    seen: set[str] = set()
    for score, text, place, agreement in sorted(likely, key=lambda each: -each.score):
        if (new := _written(code, place, text)) and new not in seen:
            message = f"Use {text} in place of {place.operand} in {name}"
            yield Sample(len(seen), new, message, "template", score=score - total, template=FAMILY), agreement
            seen.add(new)


def _written(code: str, place: Place, text: str) -> str | None:
    """In the user's own spelling, and in brackets only if the meaning needs them."""
    text = text.replace(place.operand, code[place.start : place.end], 1)
    codes = [Replacement(place.start, place.end, each).applied_to(code) for each in (text, f"({text})")]
    plain, bracketed = (tree and ast.dump(tree) for tree in map(python_tree, codes))
    return codes[plain != bracketed] if bracketed else None
