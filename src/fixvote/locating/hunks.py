"""Splitting the user's change into pieces that can be taken back one by one."""

import re
from itertools import accumulate

from fixvote.source.edits import Edit
from fixvote.source.files import SourceFile
from fixvote.source.matching import diff, line_diff
from fixvote.source.snapshot import lines_of

Piece = tuple[Edit, ...]  # the edits that take one piece back

_TOKEN = re.compile(r"""\w+|\s+|[-+*/%<>=!&|^]+|.""", re.DOTALL)


def hunks_of(file: SourceFile, earlier: str) -> list[Piece]:
    """Each changed line is its own hunk, so that a slip is told from the new lines next to it.

    Lines that were moved are one hunk with the place that they left.
    """
    new, old = lines_of(file.text), lines_of(earlier)
    starts = [0, *accumulate(map(len, new))]
    pieces: list[Piece] = []
    half_moves: dict[tuple[bool, str], int] = {}
    for here, there in line_diff(new, old):
        edit = Edit(file, starts[here.start], starts[here.stop], "".join(old[there.start : there.stop]))
        if not (moved := "".join((file.text[edit.start : edit.end] + edit.text).split())):
            continue
        if not (here and there) and (other := half_moves.pop((bool(here), moved), None)) is not None:
            pieces[other] += (edit,)
        else:
            half_moves[not here, moved] = len(pieces)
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
        (Edit(edit.file, starts[here.start], starts[here.stop], "".join(old[there.start : there.stop])),)
        for here, there in diff(new, old)
    ]
