"""Making a change in another version of its file, where only other lines differ."""

from collections.abc import Sequence
from difflib import Match

from fixvote.source.matching import diff, matches


class Conflict(Exception):
    """The lines that the change touches are not the same in the other version."""


def transplant(before: bytes | None, after: bytes | None, other: bytes | None) -> bytes | None:
    """`other` with the change from `before` to `after`. None stands for a missing file. Raises Conflict.

    Unlike `git merge-file`, this accepts an edit on the line next to the change.
    """
    if other in (before, after):
        return after
    if before is None or after is None or other is None:
        raise Conflict
    old, new, lines = (data.splitlines(keepends=True) for data in (before, after, other))
    shared, result = matches(old, lines), list(lines)
    for gone, come in reversed(diff(old, new)):
        position = _position(gone.start, gone.stop, shared, old, lines)
        result[position : position + len(gone)] = new[come.start : come.stop]
    # A last line that had no line end must not run into a line that was added below it.
    if not all(line.endswith((b"\n", b"\r")) for line in result[:-1]):
        raise Conflict
    return b"".join(result)


def without(before: bytes | None, after: bytes | None, other: bytes | None) -> bytes | None:
    """`other` without the change from `before` to `after`, which it may lack already. Raises Conflict."""
    try:
        return transplant(after, before, other)
    except Conflict:
        transplant(before, after, other)  # the change can be made only where it is lacking
        return other


def _position(start: int, end: int, shared: Sequence[Match], old: list[bytes], lines: list[bytes]) -> int:
    """Where `old[start:end]` stands in `lines`."""
    # A line such as `return x` may match by chance, so it must be the only one or have a neighbour with it.
    is_unique = start < end and old.count(old[start]) == lines.count(old[start]) == 1
    positions = {
        block.b + start - block.a
        for block in shared
        if block.a <= start and end <= block.a + block.size and (is_unique or block.size > end - start)
    }
    if len(positions) != 1:  # an insertion has two if other lines were inserted at the same place
        raise Conflict
    return positions.pop()
