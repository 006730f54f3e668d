"""Splitting the user's change into pieces that can be taken back one by one."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate

from fixvote.source.edits import Edit
from fixvote.source.files import SourceFile
from fixvote.source.matching import Matcher
from fixvote.source.snapshot import lines_of

Piece = tuple[Edit, ...]  # the edits that take one piece back

_TOKEN = re.compile(r"""\w+|\s+|[-+*/%<>=!&|^]+|.""", re.DOTALL)
_ALIKE = 0.5
_MOST_PAIRS = 2500


def hunks_of(file: SourceFile, earlier: str) -> list[Piece]:
    """Each changed line is its own hunk, so that a slip is told from the new lines next to it.

    Lines that were moved are one hunk with the place that they left.
    """
    new, old = lines_of(file.text), lines_of(earlier)
    starts = [0, *accumulate(map(len, new))]
    pieces: list[Piece] = []
    half_moves: dict[tuple[bool, str], int] = {}
    for tag, *block in Matcher(new, old).get_opcodes():
        for i, i_end, j, j_end in () if tag == "equal" else _split(new, old, *block):
            edit = Edit(file, starts[i], starts[i_end], "".join(old[j:j_end]))
            if not (moved := "".join("".join([*new[i:i_end], *old[j:j_end]]).split())):
                continue
            if (i == i_end or j == j_end) and (
                other := half_moves.pop((i != i_end, moved), None)
            ) is not None:
                pieces[other] += (edit,)
            else:
                half_moves[i == i_end, moved] = len(pieces)
                pieces.append((edit,))
    return pieces


def tokens_of(hunk: Piece) -> list[Piece]:
    """The hunk's runs of changed tokens."""
    if len(hunk) > 1:
        return [hunk]
    (edit,) = hunk
    new, old = _TOKEN.findall(edit.file.text[edit.start : edit.end]), _TOKEN.findall(edit.text)
    starts = list(accumulate(map(len, new), initial=edit.start))
    return [
        (Edit(edit.file, starts[i], starts[i_end], "".join(old[j:j_end])),)
        for tag, i, i_end, j, j_end in Matcher(new, old).get_opcodes()
        if tag != "equal"
    ]


def _split(
    new: Sequence[str], old: Sequence[str], i: int, i_end: int, j: int, j_end: int
) -> Iterator[tuple[int, int, int, int]]:
    """Pairs the two lines that are most alike, and then those above and below them."""
    pairs = (i_end - i) * (j_end - j)
    if 1 < pairs <= _MOST_PAIRS:
        alike = {(a, b): _likeness(new[a], old[b]) for a in range(i, i_end) for b in range(j, j_end)}
        chosen: list[tuple[int, int]] = []
        for a, b in sorted((pair for pair in alike if alike[pair] >= _ALIKE), key=lambda p: -alike[p]):
            if all((a - c) * (b - d) > 0 for c, d in chosen):
                chosen.append((a, b))
        for a, b in sorted(chosen):
            yield from ((i, a, j, b), (a, a + 1, b, b + 1))
            i, j = a + 1, b + 1
    if i_end - i == j_end - j:
        yield from ((a, a + 1, j + a - i, j + a - i + 1) for a in range(i, i_end))
    else:
        yield i, i_end, j, j_end


def _likeness(a: str, b: str) -> float:
    first, second = (re.findall(r"\w+|\S", line)[:100] for line in (a, b))
    return SequenceMatcher(None, first, second).ratio()
