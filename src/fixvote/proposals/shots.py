"""Choosing what a method shows the model, within a token budget."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice

from fixvote.precedents.examples import choose_examples
from fixvote.precedents.precedent import Hit, Precedent
from fixvote.precedents.search import Keep, Pool
from fixvote.proposals.abridging import abridged
from fixvote.proposals.prompt import build_prompt, example_turns, fit_bug, prompt_tokens
from fixvote.source.bug import Bug
from fixvote.support.progress import Progress
from fixvote.voting.method import Method

# A model on a CPU reads about 200 tokens a second.
_EMBEDDED_BUDGET = 900
_SERVICE_BUDGET = 12_000
_ROOM_BESIDE_TARGET = 700


def fit_examples(
    bug: Bug,
    pool: Pool,
    *,
    shots: int,
    budget: int | None,
    served: bool,
    keep: Keep | None,
    progress: Progress,
    abridge: bool = False,
) -> tuple[Bug, list[Hit]]:
    """What `fix` shows: the bug, and as many precedents as fit beside it.

    `abridge` is for a model that decodes only edits. Any other might take to leaving out lines itself.
    """
    bare = prompt_tokens(build_prompt(Bug(bug.language, bug.code, bug.hint), ()).messages)
    budget = budget or max(_SERVICE_BUDGET if served else _EMBEDDED_BUDGET, bare + _ROOM_BESIDE_TARGET)
    # What is known about this bug may take half of the room that the function leaves.
    bug = fit_bug(bug, (bare + budget) // 2)
    room = max(0, budget - prompt_tokens(build_prompt(bug, ()).messages))

    @cache
    def shown(past: Precedent) -> Precedent:
        return abridged(past) if abridge and _cost(past) * shots > 2 * room else past

    hits = choose_examples(pool, bug, shots, room, lambda past: _cost(shown(past)), keep, progress)
    return bug, [replace(hit, precedent=shown(hit.precedent)) for hit in hits]


def _cost(past: Precedent) -> int:
    return prompt_tokens(example_turns(past))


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
