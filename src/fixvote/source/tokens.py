"""A function's code as tokens.

The lexer is a regular expression, because that is many times faster than the parser, and also works on
code that does not parse.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from fixvote.source.languages import Language, language_named
from fixvote.source.parsing import TooTangled, count_errors, parse_snippet, readings

Kind = Literal["name", "keyword", "string", "number", "symbol", "comment"]

# Where line ends or indentation carry meaning, `code_tokens` has these among the tokens.
NEWLINE, INDENT, DEDENT = "<newline>", "<indent>", "<dedent>"
OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")
WORD_IN_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_NUMBER = r"(?:\d\w*(?:'\d\w*)*(?:\.\d\w*|\.(?![.\w]))?|(?<![.\w)\]])\.\d\w*)(?:(?<=[eE])[+-]\d\w*)?"
# Shifts are left to each language, since `>>` may close two lists of type arguments.
_OPERATORS = "== != <= >= += -= *= /= %= &= |= ^="
_KINDS: dict[str | None, Kind] = {kind: kind for kind in ("name", "string", "number", "symbol", "comment")}


class Token(NamedTuple):
    text: str
    kind: Kind
    start: int  # in characters
    end: int


def lex(code: str, language: str, *, comments: bool = True) -> list[Token]:
    """The tokens of one function. A string literal is one token."""
    tokens = _lex(code, language)
    return list(tokens) if comments else [token for token in tokens if token.kind != "comment"]


@lru_cache(maxsize=16)  # reading one reply looks at its code and at the bug's several times
def _lex(code: str, language: str) -> list[Token]:
    return list(lex_from(code, 0, language))


def lex_from(text: str, start: int, language: str) -> Iterator[Token]:
    """The tokens from a position on. It reads only as far as the caller asks."""
    pattern, keywords = _lexer(language_named(language))
    for match in pattern.finditer(text, start):
        yield Token(match[0], "keyword" if match[0] in keywords else _KINDS[match.lastgroup], *match.span())


def code_tokens(code: str, language: str) -> tuple[str, ...]:
    """What BM25 searches and exact match compares: the code without spacing and comments."""
    table = language_named(language)
    if "\r" in code:
        code = code.replace("\r\n", "\n")
    pattern = _scanner(table)
    found = pattern.findall(code)
    texts = list(filter(None, found if pattern.groups == 1 else [groups[0] for groups in found]))
    if table.blocks == "indentation":
        return _with_blocks(texts, code[: len(code) - len(code.lstrip(" \t"))])
    return _with_line_ends(texts) if table.blocks == "end" else tuple(texts)


@lru_cache(maxsize=256)
def parses(code: str, language: str) -> bool:
    """Whether one function, at column 0, is free of syntax errors."""
    table = language_named(language)
    if table.first_error:
        return table.first_error(code) is None
    try:
        return any(not syntax.root.has_error for syntax in readings(code, table))
    except TooTangled:
        return False


def syntax_errors(code: str, language: str) -> int:
    """A measure of damage, which is 0 only for code that parses."""
    if parses(code, language):
        return 0
    return 1 + count_errors(parse_snippet(code, language_named(language)).root)


def without_tokens(code: str, tokens: Sequence[Token]) -> str:
    """The code without some of its tokens, which must be in source order."""
    for token in reversed(tokens):
        code = code[: token.start] + code[token.end :]
    return code


def comment_openers(language: str) -> tuple[str, ...]:
    """The marks that open a comment in a language, with that of a line comment first."""
    return tuple(mark for mark in ("#", "//", "/*") if lex(f"{mark} a */", language)[0].kind == "comment")


def comments_in(code: str, language: str) -> list[Token]:
    return [token for token in lex(code, language) if token.kind == "comment"]


def without_comments(code: str, language: str) -> str:
    return without_tokens(code, comments_in(code, language))


def lex_without_prose(code: str, language: str) -> list[Token]:
    """The tokens that are neither comments nor docstrings."""
    prose = set(docstrings(code, language))
    return [token for token in lex(code, language, comments=False) if token not in prose]


def docstrings(code: str, language: str) -> list[Token]:
    """The strings that stand alone at the start of a block."""
    if not language_named(language).has_docstrings:
        return []
    found, depth, previous = [], 0, None
    plain = lex(code, language, comments=False)
    for token, following in zip(plain, [*plain[1:], None], strict=False):
        depth += (token.text in OPENERS) - (token.text in CLOSERS)
        if (
            token.kind == "string"
            and depth == 0
            and token.text[0] not in "fFtTbB"
            and previous is not None
            and previous.text == ":"
            and "\n" in code[previous.end : token.start]
            and (following is None or "\n" in code[token.end : following.start])
        ):
            found.append(token)
        previous = token
    return found


def _symbols(language: Language) -> str:
    operators = sorted(f"{_OPERATORS} {language.operators}".split(), key=len, reverse=True)
    # An escaped quote opens no string, or each one in an unclosed string would scan the rest again.
    return "|".join([*map(re.escape, operators), r"\\[\"'`]", r"\S"])


@cache
def _lexer(language: Language) -> tuple[re.Pattern[str], frozenset[str]]:
    pattern = (
        rf"(?=\S)(?!\\\r?\n)(?:(?P<comment>{language.comments})|(?P<string>{language.strings})"
        rf"|(?P<name>{language.names})|(?P<number>{_NUMBER})|(?P<symbol>{_symbols(language)}))"
    )
    return re.compile(pattern), frozenset(language.keywords.split())


@cache
def _scanner(language: Language) -> re.Pattern[str]:
    """The lexer's rules with one group, so that `findall` does all the work. Comments match as ""."""
    space, line_end = (r"\s*+", "") if language.blocks == "braces" else (r"[^\S\n]*+", r"|\n[ \t]*")
    return re.compile(
        rf"{space}(?:{language.comments}|\\\n|\Z|([(),;]|{language.strings}|{language.names}"
        rf"{line_end}|{_NUMBER}|{_symbols(language)}))"
    )


def _with_blocks(texts: list[str], first_indent: str) -> tuple[str, ...]:
    """Turns Python's line starts into NEWLINE, INDENT and DEDENT."""
    result: list[str] = []
    widths: list[int] = []
    depth, line_start = 0, "\n" + first_indent
    for text in texts:
        if text[0] == "\n":
            line_start = "" if depth > 0 else text
            continue
        if line_start:
            width, line_start = len(line_start.expandtabs()), ""
            if not widths:
                widths.append(width)
            elif width > widths[-1]:
                widths.append(width)
                result.append(INDENT)
            else:
                result.append(NEWLINE)
                while len(widths) > 1 and width < widths[-1]:
                    widths.pop()
                    result.append(DEDENT)
        if text in OPENERS:
            depth += 1
        elif text in CLOSERS:
            depth -= 1
        result.append(text)
    return tuple(result)


def _with_line_ends(texts: list[str]) -> tuple[str, ...]:
    """Keeps the line ends that end a statement, since in Ruby `a b` is a call and two lines are not."""
    result: list[str] = []
    pending = False
    for text in texts:
        if text[0] == "\n" or text == ";":
            pending = bool(result) and (result[-1][-1].isalnum() or result[-1][-1] in "_)]}\"'`?!")
            continue
        if pending and text not in CLOSERS and text not in (".", "&.", "end"):
            result.append(NEWLINE)
        pending = False
        result.append(text)
    return tuple(result)
