"""Taking from a formatter's version of a file only the layout of the lines that a patch wrote."""

import re
from collections.abc import Iterator, Sequence

from fixvote.source.edits import lines_of
from fixvote.source.matching import Difference, diff

_LAYOUT = re.compile(r"""[\s'"`\\;,()]""")  # all that a formatter may add or take away


def with_layout(before: str, patched: str, formatted: str) -> str:
    """The patched text, in which every line that the patch left alone stays as it is."""
    lines, tidy = lines_of(patched), lines_of(formatted)
    touched = {number for _, come in diff(lines_of(before), lines) for number in come}
    runs = [run for difference in diff(lines, tidy) for run in _alike(lines, tidy, difference)]
    for old, new in reversed(runs):
        if old and touched.issuperset(old):
            ending = "\r\n" if lines[old[0]].endswith("\r\n") else "\n"
            lines[old.start : old.stop] = (re.sub(r"\r?\n", ending, tidy[number]) for number in new)
    return "".join(lines)


def _alike(old: Sequence[str], new: Sequence[str], difference: Difference) -> Iterator[Difference]:
    """The shortest runs of lines that hold the same code. It ends where more than layout differs."""
    gone, come = difference
    i, j, ours, theirs = gone.start, come.start, "", ""
    first = i, j
    while i < gone.stop or j < come.stop:
        if i < gone.stop and (len(ours) <= len(theirs) or j == come.stop):
            ours, i = ours + _LAYOUT.sub("", old[i]), i + 1
        else:
            theirs, j = theirs + _LAYOUT.sub("", new[j]), j + 1
        if ours == theirs:
            # A line that only closes a bracket belongs to the lines above it.
            while ours and i < gone.stop and _only_closes(old[i]):
                i += 1
            while ours and j < come.stop and _only_closes(new[j]):
                j += 1
            yield Difference(range(first[0], i), range(first[1], j))
            first, ours, theirs = (i, j), "", ""


def _only_closes(line: str) -> bool:
    return bool(re.fullmatch(r"\s*\)[\s),;]*", line))
