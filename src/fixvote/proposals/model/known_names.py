"""Whether the names in a new line of code exist. A small model often invents them."""

import math
import sys
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from fixvote.source.languages import language_named
from fixvote.source.tokens import Token, lex_from

_UNKNOWN = 3.0  # nats; such a name may still be a library's, or a new variable


class KnownNames:
    def __init__(self, language: str, file: str, line: int, test: str) -> None:
        """For code at this line of a file. A test shows names of members that other files define."""
        self._language = table = language_named(language)
        words = {token.text for text in (file, test) for token in self._lex(text) if token.kind == "name"}
        self._in_scope = table.names_in_scope(file, line) if table.names_in_scope else None
        self._members = sorted(words.union(table.builtin_members))
        self._plain = sorted({*(self._in_scope or words), *table.keywords.split()})

    def penalty(self, text: str) -> float:
        """In nats, for the names in some new lines. The text may stop within a name or a string."""
        tokens, total = [Token("", "symbol", 0, 0), *self._lex(text)], 0.0
        for number, (before, token) in enumerate(pairwise(tokens), 1):
            if token.kind == "comment":
                return math.inf
            if token.text in ("'", '"', "`"):
                break
            is_member = before.text in (".", "->", "::", "?.")
            if token.kind != "name" or (is_member and tokens[number - 2].text in sys.stdlib_module_names):
                continue
            # A name before "=" may be a parameter of a function that is defined elsewhere.
            unfinished, following = token.end == len(text), text[token.end : token.end + 1]
            names = self._members if is_member or following == "=" else self._plain
            nearest = "".join(names[(place := bisect_left(names, token.text)) : place + 1])
            if not (nearest.startswith(token.text) if unfinished else nearest == token.text):
                total += _UNKNOWN * (following not in ("'", '"'))  # a string's prefix is no name
        return total

    def all_exist(self, code: str) -> bool:
        """Whether a whole function reads only names that are defined. True where that cannot be known."""
        free_names = self._language.free_names
        return not free_names or not self._in_scope or (free_names(code) or set()) <= self._in_scope

    def _lex(self, text: str) -> Iterator[Token]:
        return lex_from(text, 0, self._language.name)
