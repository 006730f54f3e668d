"""Cutting two versions of a file down to the definitions that differ.

Parsing whole files is nearly all of the cost of mining, and a fix touches a few lines. The cut goes by
blank lines and indentation, which is only a guess at the syntax: the caller checks the result, and parses
the whole files when it does not hold.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

_MAX_DEPTH = 4
# The line that opens a class or the like, up to the line on which its members start.
_SCOPE = (
    r"\n{indent}(?:[a-z()]+ +)*?(?:class|interface|record|struct|trait|impl|namespace|module|mod)(?=[ <])"
    r"[^\n=]*(?:(?<![{{:])\n[^\n(){{}}=]*\{{ *)?\n(?=\n*({indent}[ \t]+)\S)"
)
_DEFINITION = re.compile(r"^[ \t]*+(?![*/@#]|import ).*(\{|=>|\bdef )", re.MULTILINE)


class _Piece(NamedTuple):
    scopes: tuple[tuple[str, str], ...]  # the text that opens and closes each scope around it
    text: str


def changed_parts(before: str, after: str) -> tuple[str, str]:
    """Both texts without the definitions that they share. Line ends must be "\\n"."""
    sides = _unshared([_pieces((), whole, "") for whole in (before, after)])
    for _ in range(_MAX_DEPTH):
        members = [[member for piece in side for member in _members(piece)] for side in sides]
        if members == sides:
            break
        sides = _unshared(members)
    old, new = ("\n\n".join(map(_in_its_scopes, side)) + "\n" for side in sides)
    return old, new


def _unshared(sides: list[list[_Piece]]) -> list[list[_Piece]]:
    old, new = map(set, sides)
    return [
        [piece for piece in sides[0] if piece not in new],
        [piece for piece in sides[1] if piece not in old],
    ]


@lru_cache(maxsize=32)
def _pieces(scopes: tuple[tuple[str, str], ...], text: str, indent: str) -> list[_Piece]:
    """The paragraphs that start at an indentation. A string in triple quotes is not cut."""
    paragraphs: list[str] = []
    in_string, quotes = False, [quote for quote in ('"""', "'''") if quote in text]
    for paragraph in _patterns(indent)[0].split(text.strip("\n")):
        paragraphs.append(f"{paragraphs.pop()}\n\n{paragraph}" if in_string else paragraph)
        in_string ^= sum(map(paragraph.count, quotes)) % 2 == 1
    return [_Piece(scopes, paragraph) for paragraph in paragraphs]


@cache
def _patterns(indent: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    # A comment, a label or a closing bracket may stand at any indentation without ending a function.
    start = rf"\n\n\n*(?={indent}(?:[A-Za-z_@\[](?!\w*:\n)|/\*\*|///|#\[))"
    return re.compile(start), re.compile(_SCOPE.format(indent=indent))


def _members(piece: _Piece) -> list[_Piece]:
    """The members of a class or the like, or else the piece itself."""
    indent = piece.text[: len(piece.text) - len(piece.text.lstrip(" \t"))]
    text = f"\n{piece.text}"  # a pattern that starts with a plain character is found much faster
    head = _patterns(indent)[1].search(text)
    # In C, a function may return a struct.
    if not head or ("(" in head[0] and not re.search(r"\b(class|record)\b", head[0])):
        return [piece]
    preamble, body, closer = text[: head.start()], text[head.end() :], ""
    if last := re.search(rf"\n{indent}(}};?|end) *$", body[-len(indent) - 12 :]):
        body, closer = body[: -len(last[0])], last[0]
    # The piece stays whole if it holds other definitions that no blank line separates from the class.
    if _DEFINITION.search(preamble) or re.search(rf"\n{indent}[\w}}]", body):
        return [piece]
    return _pieces((*piece.scopes, (head[0][1:], closer)), body, head[1])


def _in_its_scopes(piece: _Piece) -> str:
    openers, closers = [opener for opener, _ in piece.scopes], [closer for _, closer in piece.scopes]
    return "".join([*openers, piece.text, *reversed(closers)])
