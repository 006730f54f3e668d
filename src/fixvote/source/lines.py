"""A function as lines of code, each with the comments and blank lines that belong to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from fixvote.source.keys import same_quotes
from fixvote.source.languages import Language
from fixvote.source.tokens import CLOSERS, OPENERS, Token, docstrings, lex

# How lines are compared. "style" ignores the kind of quotes, trailing commas and optional semicolons.
# "brackets" also ignores round brackets.
Strictness = Literal["brackets", "style", "exact"]


@dataclass(frozen=True)
class Line:
    start: int
    lead: str  # the blank lines and comments above it
    indent: str
    code: str  # up to the end of its last token
    trailer: str  # the spaces and comment after the code
    newline: str
    key: tuple[str, ...]  # its tokens; never empty
    depth: tuple[int, int]  # the nesting of indented blocks, and of brackets
    opens_statement: bool  # it does not continue a bracketed expression
    opens_definition: bool  # it ends a header that a docstring may follow
    docstring: str = ""  # the lines of the docstring below it, if any

    @property
    def body(self) -> str:
        return self.indent + self.code + self.trailer + self.newline + self.docstring


@lru_cache(maxsize=32)  # each candidate is merged with the same function
def split_lines(text: str, language: Language, strictness: Strictness) -> tuple[Sequence[Line], str]:
    """The lines of a text that ends in a line end, and what is left after the last."""
    tokens = lex(text, language.name)
    prose = set(docstrings(text, language.name))
    keys = _keys(lex(text, language.name, comments=False), text, language, strictness)
    lines: list[Line] = []
    widths: list[int] = []
    brackets: list[str] = []
    position, in_definition = 0, False
    for row in _rows(text, tokens):
        code = [token for token in row if token.kind != "comment"]
        if not code:
            continue
        start, end = text.rfind("\n", 0, row[0].start) + 1, text.find("\n", row[-1].end) + 1 or len(text)
        if code[0] in prose and lines and lines[-1].opens_definition:
            lines[-1], position = replace(lines[-1], docstring=text[position:end]), end
            continue
        indent = text[start : row[0].start]
        if language.blocks == "braces":
            opens_statement = brackets[-1:] in ([], ["{"])
        else:
            opens_statement = not brackets and not (lines and lines[-1].trailer.strip() == "\\")
            if opens_statement:
                width = max([len(indent.expandtabs()), *widths[:1]])
                widths = [*(other for other in widths if other < width), width]
                in_definition = code[0].text in ("def", "async", "class")
        depth = (len(widths), len(brackets))
        for token in code:
            if token.text in OPENERS:
                brackets.append(token.text)
            elif token.text in CLOSERS:
                del brackets[-1:]
        rest = text[code[-1].end : end]
        trailer = rest.removesuffix("\n").removesuffix("\r")
        key = tuple(keys[token.start] for token in code if token.start in keys)
        line = Line(
            start,
            text[position:start],
            indent,
            text[row[0].start : code[-1].end],
            trailer,
            rest[len(trailer) :],
            key or ("",),
            depth,
            opens_statement,
            in_definition and not brackets and code[-1].text == ":",
        )
        if not key and lines:  # a line of ignored tokens, such as a closing bracket, joins the one above
            above = lines.pop()
            joined = text[above.start + len(above.indent) : code[-1].end]
            line = replace(above, code=joined, trailer=trailer, newline=line.newline)
        lines.append(line)
        position = end
    return lines, text[position:]


def _rows(text: str, tokens: Sequence[Token]) -> list[list[Token]]:
    rows: list[list[Token]] = []
    for token in tokens:
        if rows and text.find("\n", rows[-1][-1].end, token.start) < 0:
            rows[-1].append(token)
        else:
            rows.append([token])
    return rows


def _keys(tokens: Sequence[Token], text: str, language: Language, strictness: Strictness) -> dict[int, str]:
    """Maps each token's start to the text that it is compared by. Ignored tokens are left out."""
    keys = {}
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        key = token.text.replace("\r\n", "\n")
        if strictness != "exact":
            key = same_quotes(key, language)
            ends_line = following is None or "\n" in text[token.end : following.start]
            if (
                (key == "," and following is not None and following.text in CLOSERS)
                or (key == ";" and ends_line and language.optional_semicolons)
                or (key in ("(", ")") and strictness == "brackets")
            ):
                continue
        keys[token.start] = key
    return keys
