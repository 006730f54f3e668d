"""Searching the code that a change adds and removes. Patterns match tokens that are joined by spaces."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from fixvote.source.revision import Revision
from fixvote.source.tokens import WORD_IN_NAME, Token, lex

# Numbers and strings so common that a patch and a test share them by chance.
_PLAIN = re.compile(r"""-?[012](?:\.0*)?|[a-zA-Z]?(['"`])\W?\1""")
# Options, keywords and signs are strings for which honest code has cases of their own.
KEYWORD = re.compile(r"""b?(['"])(?:[\w.+/:-]*|\W{0,4})\1""")
_NAMES_A_LABEL = re.compile(
    r"(?i)code|status|errno|signal|port|version|opcode|byte|char|level|kind|type|mode|format|method|unit"
)


def pattern(text: str) -> re.Pattern[str]:
    """Matches only whole tokens."""
    return re.compile(rf"(?<!\S)(?:{text})(?!\S)")


def gained(revision: Revision, wanted: re.Pattern[str]) -> int | None:
    """The line of a match in the new code, if the new code has more of them than the old."""
    return _surplus(_lines(revision.added, wanted), _lines(revision.removed, wanted))


def lost(revision: Revision, wanted: re.Pattern[str]) -> int | None:
    """The line where a match stood, if the old code had more of them than the new."""
    return _surplus(_lines(revision.removed, wanted), _lines(revision.added, wanted))


def value_of(token: Token) -> str | None:
    """A number or string, without its quotes, if it is particular enough to tell where it came from."""
    if token.kind not in ("number", "string") or is_plain(token.text):
        return None
    return token.text.lstrip("rbuRBU").strip("'\"`") if token.kind == "string" else token.text


def is_plain(literal: str) -> bool:
    return bool(_PLAIN.fullmatch(literal))


def names_a_label(name: str) -> bool:
    """Whether the values of a variable, such as `status_code`, stand for things and do not measure them."""
    return any(map(_NAMES_A_LABEL.fullmatch, WORD_IN_NAME.findall(name)[-1:]))


def values_in(code: str, language: str) -> set[str]:
    return _values(lex(code, language))


def new_values(revision: Revision) -> set[str]:
    """Those that the change brings into the functions that it alters."""
    known = _values(token for _, token in revision.removed)
    for was, _ in revision.functions:
        known |= values_in(was.code, revision.before.language)
    return _values(token for _, token in revision.added) - known


def new_names(revision: Revision) -> set[str]:
    """Those that the change sets, and that the file did not have."""
    known = {token.text for token in lex(revision.before.text, revision.before.language)}
    tokens = [token for _, token in revision.added]
    assigned = (
        token for token, following in pairwise(tokens) if following.text in ("=", ":", "+=", "++", ";")
    )
    return {token.text for token in assigned if token.kind == "name"} - known


def _values(tokens: Iterable[Token]) -> set[str]:
    return set(filter(None, map(value_of, tokens)))


def _surplus(more: Sequence[int], fewer: Sequence[int]) -> int | None:
    if len(more) <= len(fewer):
        return None
    return next((line for line in more if line not in fewer), more[0])


def _lines(tokens: Sequence[tuple[int, Token]], wanted: re.Pattern[str]) -> list[int]:
    # A string keeps no spaces, so that the words within it are not taken for tokens.
    code = [(line, re.sub(r"\s", "_", token.text)) for line, token in tokens if token.kind != "comment"]
    starts = accumulate((len(text) + 1 for _, text in code), initial=0)
    line_at = dict(zip(starts, (line for line, _ in code), strict=False))
    return [line_at[match.start()] for match in wanted.finditer(" ".join(text for _, text in code))]
