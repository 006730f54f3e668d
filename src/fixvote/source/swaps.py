"""A change to a file as runs of tokens: what stood there, and what stands there now."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from fixvote.source.edits import Edit, lines_of
from fixvote.source.files import SourceFile
from fixvote.source.matching import diff, line_diff
from fixvote.source.tokens import Token, lex


@dataclass(frozen=True)
class Swap:
    was: tuple[Token, ...]
    now: tuple[Token, ...]
    undo: Edit  # of the newer file; where tokens were only added or removed, the spacing may be off

    @property
    def texts(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return tuple(token.text for token in self.was), tuple(token.text for token in self.now)


@lru_cache(maxsize=64)
def swaps_between(old: SourceFile, new: SourceFile) -> list[Swap]:
    """Comments and docstrings are left out."""
    old_lines, new_lines = lines_of(old.text), lines_of(new.text)
    old_starts, new_starts = ([0, *accumulate(map(len, lines))] for lines in (old_lines, new_lines))
    old_code, new_code = ([t for t in lex(f.text, f.language) if not is_prose(t, f)] for f in (old, new))
    found = []
    for gone, come in line_diff(old_lines, new_lines):
        a = _between(old_code, old_starts[gone.start], old_starts[gone.stop])
        b = _between(new_code, new_starts[come.start], new_starts[come.stop])
        for out, into in diff([token.text for token in a], [token.text for token in b]):
            was, now = tuple(a[out.start : out.stop]), tuple(b[into.start : into.stop])
            place = b[into.start - 1].end if into.start else new_starts[come.start]
            start, end = (now[0].start, now[-1].end) if now else (place, place)
            text = old.text[was[0].start : was[-1].end] if was else ""
            found.append(Swap(was, now, Edit(new, start, end, text)))
    return found


def is_prose(token: Token, file: SourceFile) -> bool:
    """Whether it is a comment or a docstring."""
    if token.kind == "string" and token.text.lstrip("rR").startswith(('"""', "'''")):
        return not file.text[file.text.rfind("\n", 0, token.start) + 1 : token.start].strip()
    return token.kind == "comment"


def _between(tokens: list[Token], start: int, end: int) -> list[Token]:
    first, past = (bisect_left(tokens, place, key=lambda token: token.end - 1) for place in (start, end))
    return tokens[first:past]
