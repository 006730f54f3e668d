"""Applying a reply's changes to a function while keeping the file's own layout and comments.

Lines are compared by their tokens, so a line that the reply only respaced, rewrapped or stripped of its
comment stays as it was. Every result is checked against the reply's code before it is returned.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from fixvote.source.indentation import dedent, indent_at, indent_by, map_lines
from fixvote.source.keys import plain_tokens, same_quotes
from fixvote.source.languages import Language
from fixvote.source.lines import Line, Strictness, split_lines
from fixvote.source.matching import diff, matches
from fixvote.source.tokens import CLOSERS, Token, lex, parses


@dataclass(frozen=True)
class Layout:
    """How a file writes the lines around a function."""

    indent: str  # of the function's first line
    step: str  # one more level
    newline: str


@dataclass(frozen=True)
class _Pair:
    """Lines of the file, and the lines of the reply that stand for them. Either may be empty."""

    old: Sequence[Line]
    new: Sequence[Line]


def merge(original: str, code: str, language: Language, layout: Layout) -> str:
    """`original` changed to be the same code as `code`. Both begin at their first token."""
    for text in _attempts(original, code, language, layout):
        result = dedent(text, layout.indent, language.name)
        if result == code or (
            plain_tokens(result, language.name) == plain_tokens(code, language.name)
            and (parses(result, language.name) or not parses(code, language.name))
        ):
            return text
    return indent_by(code, layout.indent, language.name).replace("\n", layout.newline)


def step_of(code: str, language: Language) -> str:
    """One level of indentation in code at column 0, or "" if it has none."""
    lines = split_lines(code + "\n", language, "exact")[0]
    inside = [line.indent for line in lines if line.indent and line.opens_statement]
    return min(inside, key=lambda indent: len(indent.expandtabs()), default="")


def refit(code: str, language: Language, layout: Layout) -> str:
    """Re-indents code from its second line on, to fit the file's layout."""
    step = step_of(code, language)
    return map_lines(
        code,
        language.name,
        lambda line: _converted(indent_at(line), step, layout) + line.lstrip(" \t") if line.strip() else "",
    ).replace("\n", layout.newline)


def _attempts(original: str, code: str, language: Language, layout: Layout) -> Iterator[str]:
    """Possible merges, from the one that keeps most of the original's text to one that keeps none."""
    levels: tuple[Strictness, ...] = ("brackets", "style", "exact")
    for strictness in levels if language.blocks == "indentation" else levels[1:]:
        old, rest = split_lines(layout.indent + original + layout.newline, language, strictness)
        new, _ = split_lines(code + "\n", language, strictness)
        if language.optional_semicolons and strictness != "exact":
            new = _with_semicolons_of(old, new)
        if old and new:
            writer = _Writer(_pairs(old, new), language, layout, step_of(code, language))
            text = (writer.text() + rest).removeprefix(layout.indent)
            yield text.removesuffix("\n").removesuffix("\r")
    yield refit(code, language, layout)


def _with_semicolons_of(old: Sequence[Line], new: Sequence[Line]) -> list[Line]:
    """The reply's lines without their final semicolons, if the function is written without."""
    if any(line.code.endswith(";") for line in old) or len(old) < 3:
        return list(new)
    return [replace(line, code=line.code.removesuffix(";")) for line in new]


def _converted(indent: str, step: str, layout: Layout) -> str:
    if not step or step == layout.step:
        return layout.indent + indent
    levels, spare = divmod(len(indent.expandtabs()), len(step.expandtabs()))
    return layout.indent + layout.step * levels + " " * spare


def _keys(lines: Sequence[Line]) -> list[str]:
    return [text for line in lines for text in line.key]


def _pairs(old: Sequence[Line], new: Sequence[Line]) -> list[_Pair]:
    # Depth tells the many lines that hold only `}` apart.
    def identity(line: Line) -> object:
        return (line.key, line.depth) if line.key in (("}",), ("{",), ("end",)) else line.key

    pairs: list[_Pair] = []
    i = j = 0
    for a, b, size in [*matches([*map(identity, old)], [*map(identity, new)]), (len(old), len(new), 0)]:
        pairs += _aligned(old[i:a], new[j:b])
        pairs += (_Pair([old[a + k]], [new[b + k]]) for k in range(size))
        i, j = a + size, b + size
    return pairs


def _aligned(old: Sequence[Line], new: Sequence[Line]) -> Iterator[_Pair]:
    """Cut a changed stretch wherever equal tokens meet a line break on both sides."""
    old_breaks, new_breaks = (
        {count: row for row, count in enumerate(accumulate((len(line.key) for line in lines), initial=0))}
        for lines in (old, new)
    )
    cuts = {(0, 0), (len(old), len(new))}
    for i, j, size in matches(_keys(old), _keys(new)):
        cuts.update(
            (old_breaks[i + k], new_breaks[j + k])
            for k in range(size + 1)
            if i + k in old_breaks and j + k in new_breaks
        )
    for (i1, j1), (i2, j2) in pairwise(sorted(cuts)):
        yield _Pair(old[i1:i2], new[j1:j2])


def _comments(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


class _Writer:
    def __init__(self, pairs: list[_Pair], language: Language, layout: Layout, step: str) -> None:
        self.pairs, self.language, self.layout, self.step = pairs, language, layout, step
        # Lines that show how the reply's indentation corresponds to the file's.
        self.anchors = [
            (pair.new[0], pair.old[0].indent)
            for index, pair in enumerate(pairs)
            if pair.old and pair.new and not self._has_moved(index)
        ]
        self.old_comments = {c for pair in pairs for line in pair.old for c in _comments(line.lead)}
        self.new_comments = {c for pair in pairs for line in pair.new for c in _comments(line.lead)}

    def text(self) -> str:
        parts = []
        lead_is_written = False
        for index, pair in enumerate(self.pairs):
            following = self.pairs[index + 1] if index + 1 < len(self.pairs) else _Pair([], [])
            if not pair.new:
                parts += [line.lead for line in pair.old if self._keeps_lead(line, following)]
            elif not pair.old:
                lead_is_written = self._takes_lead(pair, following)
                parts.append(following.old[0].lead if lead_is_written else self._new_lead(pair.new[0]))
                parts.append(self._rewritten(pair))
                continue
            else:
                first = pair.old[0]
                indent = self._indent(pair.new[0]) if self._has_moved(index) else first.indent
                parts.append("" if lead_is_written else self._shifted(first.lead, first.indent, indent))
                body = first.body + "".join(line.lead + line.body for line in pair.old[1:])
                edited = body if _keys(pair.old) == _keys(pair.new) else self._edited(body, pair)
                parts.append(self._shifted(edited, first.indent, indent) if edited else self._rewritten(pair))
            lead_is_written = False
        return "".join(parts)

    def _has_moved(self, index: int) -> bool:
        """Whether the reply put these lines into another block."""
        old, new = self.pairs[index].old[0], self.pairs[index].new[0]
        if old.depth != new.depth:
            return bool(self.step) or self.language.blocks == "indentation"
        # A block of one statement needs no braces.
        before = self.pairs[max(index - 1, 0)]
        if self.language.blocks != "braces" or bool(before.old) == bool(before.new):
            return False
        return (before.old or before.new)[-1].key[-1] in (")", "else") and new.opens_statement

    def _keeps_lead(self, deleted: Line, following: _Pair) -> bool:
        """Whether the comments above a deleted line stay. They go if the reply kept other comments only."""
        comments = _comments(deleted.lead)
        if comments:
            return comments[0] in self.new_comments or self.old_comments.isdisjoint(self.new_comments)
        return bool(following.old and following.new and following.new[0].lead and not following.old[0].lead)

    def _takes_lead(self, pair: _Pair, following: _Pair) -> bool:
        """Whether new lines go below the comments and blank lines that the next line had above it."""
        if not (following.old and following.new and following.old[0].lead and pair.new[0].lead):
            return False
        wanted = _comments(following.old[0].lead)
        return _comments(pair.new[0].lead) == wanted if wanted else not following.new[0].lead

    def _indent(self, line: Line) -> str:
        alike = [
            (anchor.depth != line.depth, abs(anchor.start - line.start), indent)
            for anchor, indent in self.anchors
            if anchor.indent == line.indent
            and anchor.opens_statement == line.opens_statement
            and anchor.key[0].startswith("#") == line.key[0].startswith("#")
        ]
        return min(alike)[2] if alike else _converted(line.indent, self.step, self.layout)

    def _shifted(self, text: str, old: str, new: str) -> str:
        if old == new:
            return text
        moved = map_lines(
            "\n" + text,
            self.language.name,
            lambda line: new + line[len(old) :] if line.startswith(old) and line.strip() else line,
        )
        return moved[1:]

    def _from_reply(self, text: str, line: Line) -> str:
        return self._shifted(text, line.indent, self._indent(line)).replace("\n", self.layout.newline)

    def _new_lead(self, line: Line) -> str:
        """The blank lines and comments above a new line, unless the file has those comments elsewhere."""
        return self._from_reply(line.lead, line) if self.old_comments.isdisjoint(_comments(line.lead)) else ""

    def _rewritten(self, pair: _Pair) -> str:
        """The reply's own lines, with the comments and docstrings of the lines that they replace."""
        kept = [line.lead for line in pair.old[1:] if _comments(line.lead) and self._keeps_lead(line, pair)]
        docstrings = [line.docstring for line in pair.old if line.docstring]
        parts = []
        for row, line in enumerate(pair.new):
            if row:
                same = next((lead for lead in kept if _comments(lead) == _comments(line.lead)), None)
                parts.append(kept.pop(kept.index(same)) if same else self._new_lead(line))
            text = self._from_reply(line.indent + line.code, line)
            trailer = line.trailer
            if row == len(pair.new) - 1 and pair.old and not trailer.strip():
                trailer = pair.old[-1].trailer.rstrip("\\ ")
            parts.append(text + trailer.rstrip().replace("\n", self.layout.newline) + self.layout.newline)
            if docstrings and line.opens_definition:
                parts.append(docstrings.pop(0))
            elif line.docstring and not pair.old:
                parts.append(self._from_reply(line.docstring, line))
        return "".join([*kept, *parts])

    def _edited(self, body: str, pair: _Pair) -> str | None:
        """The file's own lines with a few tokens changed, or None if the change is too large for that."""
        # Where a line end ends a statement, moving tokens between lines would join or split statements.
        has_several = any(line.opens_statement for line in (*pair.old[1:], *pair.new[1:]))
        if has_several and self.language.blocks != "braces":
            return None
        reply = "".join(line.indent + line.code + line.trailer + "\n" for line in pair.new)
        end = len(body) - len(pair.old[-1].docstring)
        edited = _with_token_edits(body[:end], reply, self.language)
        return edited and edited + body[end:]


def _with_token_edits(text: str, reply: str, language: Language) -> str | None:
    old, new = _editable(text, language), _editable(reply, language)
    differences = diff(*([same_quotes(t.text, language) for t in side] for side in (old, new)))
    if 2 * (len(old) - sum(len(gone) for gone, _ in differences)) < min(len(old), len(new)):
        return None
    old_gaps, new_gaps = _gaps(text, old), _gaps(reply, new)
    parts, position = [], 0
    for gone, come in differences:
        i1, i2, j1, j2 = gone.start, gone.stop, come.start, come.stop
        if any(map(_is_break, (*old_gaps[i1 + 1 : i2], *new_gaps[j1 + 1 : j2]))):
            return None
        added = reply[new[j1].start : new[j2 - 1].end] if j2 > j1 else ""
        had, has = (old_gaps[i1], old_gaps[i2]), (new_gaps[j1], new_gaps[j2])
        is_whole_line = all(map(_is_break, has if added else had)) and not (gone and come)
        if is_whole_line or "\n" in added:
            return None
        # A token that replaces one of the same kind keeps the file's spacing.
        shapes = [
            [t.text if t.text in ".,;()[]{}" else t.kind for t in run] for run in (old[i1:i2], new[j1:j2])
        ]
        if shapes[0] == shapes[1]:
            has = had
        parts += [
            text[position : old[i1 - 1].end if i1 else 0],
            _spaced(added, had, has, replaces=bool(gone)),
        ]
        position = old[i2].start if i2 < len(old) else len(text)
    return "".join([*parts, text[position:]])


def _editable(text: str, language: Language) -> list[Token]:
    """The tokens without the last comma of a wrapped list, which belongs to the layout."""
    tokens = lex(text, language.name, comments=False)
    closed = ((a, b) for a, b in pairwise(tokens) if a.text == "," and b.text in CLOSERS)
    trailing = {a for a, b in closed if "\n" in text[a.end : b.start]}
    return [token for token in tokens if token not in trailing]


def _gaps(text: str, tokens: Sequence[Token]) -> list[str]:
    """The text before each token, and after the last. A NUL makes the first gap count as a line break."""
    ends, starts = [0, *(t.end for t in tokens)], [*(t.start for t in tokens), len(text)]
    gaps = [text[end:start] for end, start in zip(ends, starts, strict=True)]
    return ["\0" + gaps[0], *gaps[1:]]


def _is_break(gap: str) -> bool:
    """Whether a gap holds more than spaces: a line end or a comment."""
    return bool(gap.strip(" \t"))


def _spaced(added: str, had: tuple[str, str], has: tuple[str, str], *, replaces: bool) -> str:
    """Spaces new tokens as the reply does, but keeps the file's line ends and comments around them."""
    left, right = (" " if _is_break(gap) else gap for gap in has)
    if not added:
        return next(filter(_is_break, had), left).lstrip("\0")
    if not replaces and _is_break(had[0]):
        opens_line = had[0].startswith("\0") or (_is_break(has[0]) and not _is_break(has[1]))
        return (had[0] + added + right if opens_line else left + added + had[0]).lstrip("\0")
    left, right = (old if _is_break(old) else new for old, new in zip(had, (left, right), strict=True))
    return (left + added + right).lstrip("\0")
