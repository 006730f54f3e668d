"""An edit of a file, and the edits between two versions of a text.

A proposer sees a function at column 0, apart from its file, so it makes a `Replacement` in that code.
`splice` turns the new code into edits.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from fixvote.source.files import SourceFile
from fixvote.source.matching import Difference, common_ends, diff, line_diff
from fixvote.source.tokens import lex

_LONGEST_QUOTE = 40


@dataclass(frozen=True)
class Edit:
    file: SourceFile
    start: int  # in characters of `file.text`
    end: int
    text: str

    @property
    def lines(self) -> range:
        """The numbers of those that it touches, from 1."""
        return range(line_at(self.file, self.start), line_at(self.file, max(self.start, self.end - 1)) + 1)


@dataclass(frozen=True)
class Replacement:
    """New text for the characters from `start` to `end` of some code."""

    start: int
    end: int
    text: str

    def applied_to(self, code: str) -> str:
        return code[: self.start] + self.text + code[self.end :]


def replacing(file: SourceFile, start: int, end: int, text: str) -> Edit:
    """The smallest edit that gives a span of the file this text."""
    head, tail = common_ends(file.text[start:end], text)
    return Edit(file, start + head, end - tail, text[head : len(text) - tail])


def edited(text: str, edits: Iterable[Edit | Replacement], offset: int = 0) -> str:
    """The text after edits that do not overlap. It begins at `offset` in their file."""
    pieces, position = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [text[position : edit.start - offset], edit.text]
        position = edit.end - offset
    return "".join([*pieces, text[position:]])


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, this counts lines as compilers do."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def line_at(file: SourceFile, position: int) -> int:
    return file.text.count("\n", 0, position) + 1


def edits_between(file: SourceFile, text: str) -> Iterator[Edit]:
    """The smallest edits that give the file this text, one for each run of changed lines."""
    for edit in edits_of(file, lines_of(file.text), lines_of(text)):
        yield replacing(file, edit.start, edit.end, edit.text)


def edits_of(
    file: SourceFile,
    old: Sequence[str],
    new: Sequence[str],
    *,
    start: int = 0,
    compare: Callable[[Sequence[str], Sequence[str]], Iterable[Difference]] = diff,
) -> Iterator[Edit]:
    """One edit for each difference. `old` is the file's text from `start` on, cut into lines or tokens."""
    starts = list(accumulate(map(len, old), initial=start))
    for gone, come in compare(old, new):
        yield Edit(file, starts[gone.start], starts[gone.stop], "".join(new[come.start : come.stop]))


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
