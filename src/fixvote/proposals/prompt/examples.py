"""The examples in a prompt: those that a published method shows, and the short form of a long one."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import chain, islice

from fixvote.precedents.precedent import Hit, Precedent
from fixvote.precedents.search import Keep, Pool
from fixvote.source.bug import Bug
from fixvote.source.indentation import indent_at
from fixvote.source.tokens import comment_openers
from fixvote.voting.method import Method

_CONTEXT_LINES = 2
_MIN_OMITTED_LINES = 3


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


def abridged(past: Precedent) -> Precedent:
    """Its first line and the lines around its changes. A comment stands for the rest, in both versions."""
    old, new = past.buggy.split("\n"), past.fixed.split("\n")
    comment = comment_openers(past.language)[0]
    head = next((number for number, line in enumerate(old, 1) if not line.startswith(("@", "#[", "["))), 1)
    ends, closer = (len(old), len(new)), old[-1].strip() in ("}", "};", "end")
    runs = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for tag, start, end, new_start, new_end in reversed(runs):
        first = max(start + _CONTEXT_LINES * (start > 0), head)
        last = end - (closer if (end, new_end) == ends else _CONTEXT_LINES)
        if tag == "equal" and last - first >= _MIN_OMITTED_LINES:
            line = next(filter(str.strip, old[first:last]), "")
            mark = f"{indent_at(line)}{comment} ... {last - first} unchanged lines"
            old[first:last] = new[first + new_start - start : last + new_start - start] = [mark]
    return replace(past, buggy="\n".join(old), fixed="\n".join(new))
