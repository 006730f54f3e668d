"""Whether the names in a new line of code exist. A small model often invents them."""

import ast
import builtins
import math
import sys
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from fixvote.source.languages import language_named
from fixvote.source.parsing import python_tree
from fixvote.source.tokens import Token, lex_from

_UNKNOWN = 3.0  # nats; such a name may still be a library's, or a new variable
_PYTHON_NAMES = frozenset(dir(builtins))
_PYTHON_MEMBERS = frozenset(name for kind in (str, bytes, list, dict, set, int, float) for name in dir(kind))
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class KnownNames:
    def __init__(self, language: str, file: str, line: int, test: str) -> None:
        """For code at this line of a file. A test shows names of members that other files define."""
        self._language, is_python = language, language == "python"
        words = {token.text for text in (file, test) for token in self._lex(text) if token.kind == "name"}
        tree = python_tree(file) if is_python else None
        self._in_scope = _PYTHON_NAMES.union(_names_seen_from(tree, line)) if tree else None
        self._members = sorted(words | (_PYTHON_MEMBERS if is_python else set()))
        self._plain = sorted({*(self._in_scope or words), *language_named(language).keywords.split()})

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
        """Whether a whole function reads only names that are defined. Only Python's can be known."""
        tree = python_tree(code) if self._in_scope else None
        if not tree or not self._in_scope:
            return True
        read = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        return read <= self._in_scope.union(
            name
            for node in ast.walk(tree)
            if not isinstance(getattr(node, "ctx", None), ast.Load)
            for name in _names(node)
        )

    def _lex(self, text: str) -> Iterator[Token]:
        return lex_from(text, 0, self._language)


def _names_seen_from(node: ast.AST, line: int) -> Iterator[str]:
    """The names that a module uses or defines, apart from those inside definitions that lack this line."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        yield from _names(node)
        if isinstance(node, _DEFINITIONS):
            first = min(part.lineno for part in (node, *node.decorator_list))
            if not first <= line <= (node.end_lineno or line):
                continue
        waiting.extend(ast.iter_child_nodes(node))


def _names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif not isinstance(node, ast.keyword):
        yield from filter(None, (getattr(node, field, None) for field in ("id", "arg", "name")))
