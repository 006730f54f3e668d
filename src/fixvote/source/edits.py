"""An edit, and the separate edits between two versions of a function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from fixvote.source.files import SourceFile
from fixvote.source.matching import Matcher
from fixvote.source.tokens import lex

_ALIKE = 0.6
_MOST_PAIRS = 400
_LONGEST_QUOTE = 40

_Span = tuple[int, int, int, int]  # of the old lines and of the new


@dataclass(frozen=True)
class Edit:
    file: SourceFile
    start: int  # in characters of `file.text`
    end: int
    text: str


def with_one_edit_undone(before: str, after: str) -> Iterator[str]:
    """`after` without each of its edits in turn."""
    old, new = before.split("\n"), after.split("\n")
    for tag, *block in Matcher(old, new).get_opcodes():
        for a, b, c, d in (
            _split(old, new, (block[0], block[1], block[2], block[3])) if tag != "equal" else ()
        ):
            yield "\n".join([*new[:c], *old[a:b], *new[d:]])


def summary_of(before: str, after: str, language: str, name: str) -> str:
    """A commit message that says what changed, for when nothing better is at hand."""
    old, new = ([t for t in lex(code, language) if t.kind != "comment"] for code in (before, after))
    opcodes = Matcher([t.text for t in old], [t.text for t in new]).get_opcodes()
    changed = [opcode for opcode in opcodes if opcode[0] != "equal"]
    if not changed:
        return f"Change the structure of {name}"
    (_, a, _, c, _), (_, _, b, _, d) = changed[0], changed[-1]
    gone = _quote(before[old[a].start : old[b - 1].end]) if a < b else ""
    added = _quote(after[new[c].start : new[d - 1].end]) if c < d else ""
    if gone and added:
        return f"Use {added} in place of {gone} in {name}"
    return f"Add {added} to {name}" if added else f"Remove {gone} from {name}"


def _split(old: Sequence[str], new: Sequence[str], span: _Span) -> Iterator[_Span]:
    """Neighbouring lines may hold separate edits, so a line and its altered version make one of their own."""
    a, b, c, d = span
    pairs = [(i, j) for i in range(a, b) for j in range(c, d)] if (b - a) * (d - c) <= _MOST_PAIRS else []
    likeness, i, j = max(
        ((SequenceMatcher(None, old[i], new[j]).ratio(), i, j) for i, j in pairs), default=(0, 0, 0)
    )
    if likeness >= _ALIKE:
        yield from _split(old, new, (a, i, c, j))
        yield i, i + 1, j, j + 1
        yield from _split(old, new, (i + 1, b, j + 1, d))
    elif a < b or c < d:
        yield span


def _quote(code: str) -> str:
    text = " ".join(code.split())
    return f"`{text}`" if len(text) <= _LONGEST_QUOTE else f"`{text[: _LONGEST_QUOTE - 4]} ...`"
