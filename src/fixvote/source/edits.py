"""An edit, and the separate edits between two versions of a function."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fixvote.source.files import SourceFile
from fixvote.source.matching import common_ends, diff, line_diff
from fixvote.source.tokens import lex

_LONGEST_QUOTE = 40


@dataclass(frozen=True)
class Edit:
    file: SourceFile
    start: int  # in characters of `file.text`
    end: int
    text: str


def replacing(file: SourceFile, start: int, end: int, text: str) -> Edit:
    """The smallest edit that gives a span of the file this text."""
    head, tail = common_ends(file.text[start:end], text)
    return Edit(file, start + head, end - tail, text[head : len(text) - tail])


def edited(text: str, edits: Iterable[Edit], offset: int = 0) -> str:
    """The text after edits that do not overlap. It begins at `offset` in their file."""
    pieces, position = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [text[position : edit.start - offset], edit.text]
        position = edit.end - offset
    return "".join([*pieces, text[position:]])


def with_one_edit_undone(before: str, after: str) -> Iterator[str]:
    """`after` without each of its edits in turn."""
    old, new = before.split("\n"), after.split("\n")
    for gone, come in line_diff(old, new):
        yield "\n".join([*new[: come.start], *old[gone.start : gone.stop], *new[come.stop :]])


def summary_of(before: str, after: str, language: str, name: str) -> str:
    """A commit message that says what changed, for when nothing better is at hand."""
    old, new = (lex(code, language, comments=False) for code in (before, after))
    if not (changed := diff([token.text for token in old], [token.text for token in new])):
        return f"Change the structure of {name}"
    a, b, c, d = changed[0].old.start, changed[-1].old.stop, changed[0].new.start, changed[-1].new.stop
    gone = quoted(before[old[a].start : old[b - 1].end]) if a < b else ""
    added = quoted(after[new[c].start : new[d - 1].end]) if c < d else ""
    if gone and added:
        return f"Use {added} in place of {gone} in {name}"
    return f"Add {added} to {name}" if added else f"Remove {gone} from {name}"


def quoted(code: str) -> str:
    """Code as a message shows it: on one line, and cut if it is long."""
    text = " ".join(code.split())
    return f"`{text}`" if len(text) <= _LONGEST_QUOTE else f"`{text[: _LONGEST_QUOTE - 4]} ...`"
