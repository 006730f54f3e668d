"""Making a file parse again with one small edit. The parser sifts the edits, so that few need a trial."""

import re
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise, product

from fixvote.proposals.remedies.remedy import Remedy, Site
from fixvote.source.edits import Edit, edited, lines_of
from fixvote.source.files import SourceFile, newline_of
from fixvote.source.functions import parse_file
from fixvote.source.indentation import indent_at
from fixvote.source.languages import language_named
from fixvote.source.matching import spellings
from fixvote.source.parsing import count_errors
from fixvote.source.tokens import CLOSERS, OPENERS, lex

_MARKS = (":", ";", ",", ")", "]", "}", "{", "(", "[", '"', "'")
_INSTEAD = {
    "=": ("==", ":"),
    "==": ("=",),
    ";": (":", ","),
    ":": (";",),
    ".": (",",),
    "&&": ("and",),
    "||": ("or",),
}
_MOST_EDITS = 8
_MOST_SECONDS, _SECONDS_FOR_RIVALS = 5.0, 1.0

_Try = tuple[str, int, int, str]  # what it does, where it starts and ends, and the new text


def reparsed(site: Site) -> Iterator[Remedy]:
    file = site.file
    if site.error.kind != "syntax" or not (before := _damage(file, file.text)):
        return
    started, seen = time.thread_time(), {file.text}
    whole: list[Remedy] = []
    partial: list[tuple[tuple[int, int], Remedy]] = []
    for what, start, end, text in _tries(site, -before[1]):
        if time.thread_time() - started > (_SECONDS_FOR_RIVALS if whole else _MOST_SECONDS):
            break
        remedy = Remedy(f"Mend a syntax error: {what}", (Edit(file, start, end, text),))
        if (mended := edited(file.text, remedy.edits)) not in seen:
            seen.add(mended)
            if not (after := _damage(file, mended)):
                whole.append(remedy)
            elif after < before:
                partial.append((after, remedy))
    yield from sorted(whole, key=lambda remedy: _oddness(site, remedy.edits[0]))[:_MOST_EDITS]
    if not whole:  # with two errors in the file, no one edit makes it parse
        partial.sort(key=lambda pair: (pair[0], _oddness(site, pair[1].edits[0])))
        yield from (remedy for _, remedy in partial[:2])


def _oddness(site: Site, edit: Edit) -> tuple[bool, int, int]:
    """A line that worked before is the best. Then fewest names are left unknown, and common slips lead."""
    text, old = site.file.text, site.earlier.get(site.error.path)
    left, right = text[: edit.start].rpartition("\n")[2], text[edit.end :].partition("\n")[0]
    line = (left + edit.text + right).rstrip()
    is_restored = bool(old and line in {row.rstrip() for row in lines_of(old.text)})
    if edit.text in ("'", '"'):
        names = [token.text for token in lex(right, site.file.language) if token.kind == "name"]
        unknown = sum(len(re.findall(rf"\b{re.escape(name)}\b", text)) < 2 for name in names)
        return not is_restored, unknown, -len(right) if right.startswith((",", *CLOSERS)) else 0
    is_rare = edit.text in ("(", "[") or (edit.text in (":", ";", "{") and bool(right.strip()))
    return not is_restored, 0, is_rare or not line or (edit.text.strip() == "{" and left.endswith((";", "}")))


def _damage(file: SourceFile, text: str) -> tuple[int, int] | None:
    """None if the text parses. Otherwise how many errors it has, and minus the line of the first."""
    if first_error := language_named(file.language).first_error:
        return (1, -line) if (line := first_error(text)) else None
    node = root = parse_file(replace(file, text=text)).root
    while faulty := next((child for child in node.children if child.has_error), None):
        node = faulty
    return (count_errors(root), -node.start_point[0] - 1) if root.has_error else None


def _tries(site: Site, parser_line: int) -> Iterator[_Try]:
    """A tool often notices a lost mark only on the next line, or at the end of the file."""
    file, error = site.file, site.error
    rows = lines_of(file.text)
    starts = [0, *accumulate(map(len, rows))]
    code = [number for number, row in enumerate(rows, 1) if row.strip()]
    above = [number for number in code if number < error.line][::-1]
    old = site.earlier.get(error.path)
    known = {row.rstrip() for row in lines_of(old.text)} if old else set()
    new = [number for number in code if old and rows[number - 1].rstrip() not in known]
    near = [error.line, *above[:1], parser_line, *above[1:2], *(n for n in code if 0 < n - error.line < 3)]
    # A line with a deeper one below it should open a block.
    near += [
        number
        for number, below in pairwise(code)
        if len(indent_at(rows[below - 1])) > len(indent_at(rows[number - 1]))
        and rows[number - 1].rstrip()[-1] == ")"
    ]
    # The slip is in a line that the user has just written, if there is one.
    ordered = [*(n for n in near if n in new), *near, *sorted(new, key=lambda n: abs(n - error.line))]
    numbers = [number for number in dict.fromkeys(ordered) if number in code]
    yield from _closing_blocks(file, rows, starts)
    named = [mark for mark in re.findall(r"['`\u2018](\W)['`\u2019]", error.message) if mark in _MARKS]
    marks = list(dict.fromkeys([*named, *_MARKS]))
    for group in (numbers[:3], *([number] for number in numbers[3:])):
        for kind, number in product((_at_the_end, _within), group):
            yield from kind(file, starts[number - 1], rows[number - 1].rstrip(), marks)


def _at_the_end(file: SourceFile, start: int, row: str, marks: list[str]) -> Iterator[_Try]:
    tokens = lex(row, file.language, comments=False)
    if not tokens:
        return
    language = language_named(file.language)
    for token in (token for token in tokens if token.kind == "name"):
        for word in spellings(token.text, language.keywords.split()):
            yield f"correct {token.text} to {word}", start + token.start, start + token.end, word
    if language.blocks == "indentation":
        indent = indent_at(row)
        levels = dict.fromkeys(
            re.findall(r"(?m)^[ \t]*(?=\S)", file.text[max(start - 2000, 0) : start])[::-1]
        )
        deeper = [level + ("\t" if "\t" in level else "    ") for level in list(levels)[:1]]
        for level in sorted(
            [*levels, *deeper], key=lambda level: abs(len(level.expandtabs(4)) - len(indent.expandtabs(4)))
        ):
            yield "correct the indentation", start, start + len(indent), level
    end = start + tokens[-1].end
    yield from ((f"add the missing {mark}", end, end, " {" if mark == "{" else mark) for mark in marks)


def _within(file: SourceFile, start: int, row: str, marks: list[str]) -> Iterator[_Try]:
    tokens = lex(row, file.language, comments=False)[::-1]
    for token in tokens:
        others = CLOSERS if token.text in CLOSERS else _INSTEAD.get(token.text, ())
        for other in sorted(others):
            yield f"write {other} for {token.text}", start + token.start, start + token.end, other
    for mark in marks:
        for token in tokens:
            yield f"add the missing {mark}", start + token.end, start + token.end, mark
    for token, before in zip(tokens, [*tokens[1:], None], strict=False):
        is_doubled = before and before.text == token.text
        if token.kind == "symbol" or is_doubled:
            first = before.end if before and is_doubled else token.start
            yield f"remove a stray {token.text}", start + first, start + token.end, ""


def _closing_blocks(file: SourceFile, rows: list[str], starts: list[int]) -> Iterator[_Try]:
    """The indentation shows where a block should have ended."""
    texts = [token.text for token in lex(file.text, file.language)]
    if sum(map(texts.count, OPENERS)) <= sum(map(texts.count, CLOSERS)):
        return
    opened: list[tuple[str, str]] = []
    last = 0
    for number, row in enumerate([*rows, "."]):
        if not (code := row.strip()):
            continue
        while opened and len(indent_at(row)) <= len(opened[-1][0]):
            indent, closer = opened.pop()
            if not (code.startswith(closer) and indent_at(row) == indent):
                ending = newline_of(file.text) * (not file.text[:last].endswith("\n"))
                for tail in ("", ";", ");"):
                    text = f"{ending}{indent}{closer}{tail}{newline_of(file.text)}"
                    yield f"add the missing {closer}", last, last, text
        if code[-1] in OPENERS:
            opened.append((indent_at(row), {"(": ")", "[": "]", "{": "}"}[code[-1]]))
        last = starts[min(number + 1, len(rows))]
