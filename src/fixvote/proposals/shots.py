"""The examples that a published method shows."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from fixvote.precedents.precedent import Hit, Precedent
from fixvote.precedents.search import Keep, Pool
from fixvote.source.bug import Bug
from fixvote.voting.method import Method


def published_examples(
    bug: Bug, pool: Pool, method: Method, *, shots: int, seed: int, keep: Keep | None
) -> list[Hit]:
    """The examples of a published method: all `shots` of them, however long."""

    def usable(past: Precedent) -> bool:
        return (method.messages == "none" or bool(past.message)) and (keep is None or keep(past))

    def drawn(salt: str) -> Iterator[Precedent]:
        return filter(usable, _shuffled(pool.precedents(bug.language), f"{seed}:{salt}"))

    def with_other_message(hit: Hit) -> Hit:
        own = hit.precedent
        other = next((past for past in drawn(f"{bug.code}:{own.id}") if past.message != own.message), own)
        return replace(hit, precedent=replace(own, message=other.message))

    if method.examples == "none":
        return []
    if method.examples == "fixed":
        # Rows with a message come first, so that one fixed set serves the methods with and without them.
        rows = chain(
            (past for past in drawn("fixed") if past.message),
            (past for past in drawn("fixed") if not past.message),
        )
        return [Hit(past, 0.0) for past in islice(rows, shots)]
    hits = pool.nearest(bug.code, bug.language, shots, usable)
    return list(map(with_other_message, hits)) if method.messages == "random" else hits


def _shuffled(rows: Sequence[Precedent], seed: str) -> Iterator[Precedent]:
    """Fisher and Yates's shuffle, which does only as much work as is taken from it."""
    chance = random.Random(seed)
    moved: dict[int, int] = {}
    for place in range(len(rows)):
        # Only `random()` is promised to give the same numbers in every Python.
        pick = place + int(chance.random() * (len(rows) - place))
        yield rows[moved.get(pick, pick)]
        moved[pick] = moved.get(place, place)
