"""Showing a long precedent by its first line and the lines around its changes."""

from dataclasses import replace
from difflib import SequenceMatcher

from fixvote.precedents.precedent import Precedent
from fixvote.source.tokens import comment_openers

_AROUND = 2
_WORTH_LEAVING_OUT = 3


def abridged(past: Precedent) -> Precedent:
    """The same unchanged lines are left out of both versions, and a comment says so."""
    old, new = past.buggy.split("\n"), past.fixed.split("\n")
    comment = comment_openers(past.language)[0]
    head = next((number for number, line in enumerate(old, 1) if not line.startswith(("@", "#[", "["))), 1)
    ends, closer = (len(old), len(new)), old[-1].strip() in ("}", "};", "end")
    runs = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for tag, start, end, new_start, new_end in reversed(runs):
        first = max(start + _AROUND * (start > 0), head)
        last = end - (closer if (end, new_end) == ends else _AROUND)
        if tag == "equal" and last - first >= _WORTH_LEAVING_OUT:
            line = next(filter(str.strip, old[first:last]), "")
            mark = f"{line[: len(line) - len(line.lstrip())]}{comment} ... {last - first} unchanged lines"
            old[first:last] = new[first + new_start - start : last + new_start - start] = [mark]
    return replace(past, buggy="\n".join(old), fixed="\n".join(new))
