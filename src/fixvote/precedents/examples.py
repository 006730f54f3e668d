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

_LOOKED_AT = 8  # hits for each place
_ALIKE = 0.7  # the share of token pairs that near-duplicates have in common
_CROWD = 2  # places for one commit, or for different fixes of nearly the same code


@dataclass(frozen=True)
class _Shape:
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
    hits = pool.nearest(bug.code, bug.language, shots * _LOOKED_AT, keep)
    if len(hits) == shots * _LOOKED_AT and len(_varied(hits, shots)) < shots:
        hits = pool.nearest(bug.code, bug.language, shots * _LOOKED_AT**2, keep)
    hits = _varied(hits, shots * _LOOKED_AT // 2)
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
    if not dropped and len(filling) < min(shots - len(chosen), len(spare)):
        progress.note(f"{len(chosen) + len(filling)} of {shots} precedents fit --prompt-budget")
    return chosen + filling


def _varied(hits: Sequence[Hit], wanted: int) -> list[Hit]:
    """Hits that each teach something new. The same edit to nearly the same code is shown once."""
    kept: list[tuple[Hit, _Shape]] = []
    for hit in hits:
        if len(kept) == wanted:
            break
        shape = _shape(hit.precedent)
        twins = [other for _, other in kept if _overlap(shape.code, other.code) >= _ALIKE]
        siblings = sum(shape.commit is not None and other.commit == shape.commit for _, other in kept)
        repeated = any(_overlap(shape.edit, twin.edit) >= _ALIKE / 2 for twin in twins)
        if not repeated and max(len(twins), siblings) < _CROWD:
            kept.append((hit, shape))
    return [hit for hit, _ in kept]


def _shape(past: Precedent) -> _Shape:
    before, after = (
        frozenset(pairwise(code_tokens(code, past.language))) for code in (past.buggy, past.fixed)
    )
    return _Shape(past.commit, before, before ^ after)


def _overlap(a: frozenset[tuple[str, str]], b: frozenset[tuple[str, str]]) -> float:
    return len(a & b) / len(a | b) if a or b else 1.0


def _fit(hits: Sequence[Hit], places: int, budget: int, cost: Callable[[Precedent], int]) -> list[Hit]:
    """The nearest hits if they fit. Otherwise long ones give way, so that several short ones are shown."""
    costs = [cost(hit.precedent) for hit in hits]
    if sum(costs[:places]) <= budget:
        return list(hits[:places])
    chosen: set[int] = set()
    # The nearest is worth half of the budget. The rest get twice an even share, then whatever is left.
    for most in (2 * budget // places, budget):
        for number, price in enumerate(costs):
            allowed = max(most, budget // 2) if number == 0 else most
            if len(chosen) < places and price <= min(allowed, budget - sum(costs[n] for n in chosen)):
                chosen.add(number)
    return [hits[number] for number in sorted(chosen)]
