"""Choosing the precedents that a prompt shows: near, varied, and within the token budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fixvote.precedents.precedent import Hit, Precedent
from fixvote.precedents.search import Keep, Pool
from fixvote.precedents.starter import starter_precedents
from fixvote.source.bug import Bug
from fixvote.source.tokens import code_tokens
from fixvote.support.progress import SILENT, Progress

_HITS_PER_SHOT = 8  # how many hits are considered for each example wanted
_ALIKE = 0.7  # the share of token pairs that near-duplicates have in common
_CLOSE = 0.3  # the same share, for a precedent that is worth a place in a briefing
_MOST_ALIKE = 2  # the most examples from one commit, or with nearly the same buggy code


@dataclass(frozen=True)
class _Bigrams:
    commit: str | None
    code: frozenset[tuple[str, str]]
    edit: frozenset[tuple[str, str]]


def choose_examples(
    pool: Pool,
    bug: Bug,
    shots: int,
    budget: int,
    cost: Callable[[Precedent], int],
    keep: Keep | None = None,
    progress: Progress = SILENT,
) -> list[Hit]:
    """At most `shots` hits that together cost at most `budget`: nearest first, then any starters."""
    hits = pool.nearest(bug.code, bug.language, shots * _HITS_PER_SHOT, keep)
    if len(hits) == shots * _HITS_PER_SHOT and len(_varied(hits, shots)) < shots:
        hits = pool.nearest(bug.code, bug.language, shots * _HITS_PER_SHOT**2, keep)
    hits = _varied(hits, shots * _HITS_PER_SHOT // 2)
    chosen = _fit(hits, shots, budget, cost)
    if dropped := sum(hit not in chosen for hit in hits[:shots]):
        progress.note(
            f"left out {dropped} of the {len(hits[:shots])} nearest precedents to fit --prompt-budget"
        )

    starters = starter_precedents(bug.language)
    left = budget - sum(cost(hit.precedent) for hit in chosen)
    spare = Pool(starters).nearest(bug.code, bug.language, len(starters)) if len(chosen) < shots else []
    filling = _fit(spare, shots - len(chosen), left, cost)
    if filling:
        found = f"only {len(chosen)}" if chosen else "no"
        reason = "short enough" if dropped else "usable"
        progress.note(f"{found} {reason} past {bug.language} fixes; the starter set adds {len(filling)}")
    elif spare and not dropped:
        progress.note(f"{len(chosen)} of {shots} precedents fit --prompt-budget")
    return chosen + filling


def close_examples(pool: Pool, bug: Bug, shots: int, keep: Keep | None = None) -> list[Hit]:
    """Only the precedents whose code is much like the bug's. A capable model needs no others."""
    own = frozenset(pairwise(code_tokens(bug.code, bug.language)))
    hits = pool.nearest(bug.code, bug.language, shots * _HITS_PER_SHOT, keep)
    return _varied([hit for hit in hits if _overlap(own, _bigrams(hit.precedent).code) >= _CLOSE], shots)


def _varied(hits: Sequence[Hit], wanted: int) -> list[Hit]:
    """The hits without near-duplicates: the same edit to nearly the same code is shown once."""
    kept: list[tuple[Hit, _Bigrams]] = []
    for hit in hits:
        if len(kept) == wanted:
            break
        shape = _bigrams(hit.precedent)
        twins = [other for _, other in kept if _overlap(shape.code, other.code) >= _ALIKE]
        siblings = sum(shape.commit is not None and other.commit == shape.commit for _, other in kept)
        repeated = any(_overlap(shape.edit, twin.edit) >= _ALIKE / 2 for twin in twins)
        if not repeated and max(len(twins), siblings) < _MOST_ALIKE:
            kept.append((hit, shape))
    return [hit for hit, _ in kept]


def _bigrams(past: Precedent) -> _Bigrams:
    before, after = (
        frozenset(pairwise(code_tokens(code, past.language))) for code in (past.buggy, past.fixed)
    )
    return _Bigrams(past.commit, before, before ^ after)


def _overlap(a: frozenset[tuple[str, str]], b: frozenset[tuple[str, str]]) -> float:
    return len(a & b) / len(a | b) if a or b else 1.0


def _fit(hits: Sequence[Hit], places: int, budget: int, cost: Callable[[Precedent], int]) -> list[Hit]:
    """The nearest hits if they fit. Otherwise long ones are dropped, so that several short ones fit."""
    costs = [cost(hit.precedent) for hit in hits]
    if sum(costs[:places]) <= budget:
        return list(hits[:places])
    chosen: set[int] = set()
    # The nearest hit may take half of the budget. Each other hit may take twice an even share in the
    # first round, and whatever is left in the second.
    for most in (2 * budget // places, budget):
        for number, price in enumerate(costs):
            allowed = max(most, budget // 2) if number == 0 else most
            if len(chosen) < places and price <= min(allowed, budget - sum(costs[n] for n in chosen)):
                chosen.add(number)
    return [hits[number] for number in sorted(chosen)]
