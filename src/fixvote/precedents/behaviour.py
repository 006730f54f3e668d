"""Whether a change to a function may change what it does."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import compress, pairwise
from keyword import iskeyword
from typing import Any

from fixvote.source.keys import plain_tokens, vote_key
from fixvote.source.matching import common_ends
from fixvote.source.parsing import python_tree
from fixvote.source.tokens import CLOSERS, INDENT, NEWLINE, OPENERS, code_tokens

_LOGIC = frozenset(
    {"if", "else", "for", "while", "try", "return", "raise", "throw", "break", "continue"}
    | {"and", "or", "not", "is", "&&", "||", "==", "!=", "<=", "-", "0", "1"}
)
# These are added or removed to satisfy a compiler or a linter, and do not change behaviour.
_QUALIFIERS = frozenset({"final", "const", "let", "var", "public", "protected", "private", "override", "pub"})
_GUARDS = frozenset(
    {"if", "unless", "and", "or", "&&", "||", "?", "??", "?.", "min", "max"}
    | {"try", "catch", "except", "rescue", "finally"}
)
_SMALL_ADDITION = 6  # tokens
_PROSE = re.compile(r"""\w*["'].*\b[a-z]+ [a-z]+ [a-z]+\b""")
# Results are cached, because a merge repeats the changes of its branch.
_cached = lru_cache(maxsize=128)


@_cached
def size_of_change(buggy: str, fixed: str, language: str) -> tuple[int, int]:
    """About how many tokens are taken out, and how many put in. Layout and comments do not count."""
    before, after = _tokens(buggy, language), _tokens(fixed, language)
    # Pairs of adjacent tokens are counted, so one shared token is kept at each end.
    start = max(common_ends(before, after)[0] - 1, 0)
    end = max(common_ends(before[:start:-1], after[:start:-1])[0] - 1, 0)
    old, new = (Counter(pairwise(tokens[start : len(tokens) - end])) for tokens in (before, after))
    out = (old - new).total()
    return out, out + new.total() - old.total()


@_cached
def changes_behaviour(buggy: str, fixed: str, language: str) -> bool:
    """False if only layout, comments, wording, type hints, qualifiers or local names differ."""
    # Most changes are settled without a parser.
    before, after = _tokens(buggy, language), _tokens(fixed, language)
    if before == after:
        return False
    if list(filter(_LOGIC.__contains__, before)) != list(filter(_LOGIC.__contains__, after)):
        return True
    if language == "python" and _count_calls(before) != _count_calls(after):
        return True
    if (changed := {*before} ^ {*after}) and all(map(_PROSE.match, changed)):
        return False
    if _meaningful_parts(buggy, language) == _meaningful_parts(fixed, language):
        return False
    gone, new = (sum(map(str.isidentifier, {*a} - {*b})) for a, b in ((before, after), (after, before)))
    may_be_renamed = len(before) == len(after) and gone == new > 0
    return not may_be_renamed or vote_key(buggy, language, "") != vote_key(fixed, language, "")


def adds_a_guard(buggy: str, fixed: str, language: str) -> bool:
    """Whether the fix adds a condition, or only inserts a few tokens, such as a call or an argument."""
    before, after = (Counter(_tokens(code, language)) for code in (buggy, fixed))
    if sum(after[guard] - before[guard] for guard in _GUARDS) > 0:
        return True
    added = after - before
    return before <= after and added.total() <= _SMALL_ADDITION and not added.keys() <= OPENERS | CLOSERS


@_cached
def count_parameters(parameters: str, language: str) -> int:
    depth, found, previous = 0, 0, "("
    for token in code_tokens(parameters.removeprefix("(").removesuffix(")"), language):
        found += depth == 0 and previous in ("(", ",")
        depth += (token in OPENERS or token == "<") - (token in CLOSERS or token == ">")
        previous = token
    return found


@_cached
def _tokens(code: str, language: str) -> tuple[str, ...]:
    """The code's tokens without a Python function's docstring."""
    tokens = code_tokens(code, language)
    first = tokens.index(INDENT) + 1 if INDENT in tokens else len(tokens)
    if tokens[first + 1 : first + 2] == (NEWLINE,) and tokens[first].startswith('"""'):
        return tokens[:first] + tokens[first + 2 :]
    return tokens


def _count_calls(tokens: Sequence[str]) -> int:
    called = compress(tokens, map("(".__eq__, tokens[1:]))
    return sum(name.isidentifier() and not iskeyword(name) and name != "cast" for name in called)


def _meaningful_parts(code: str, language: str) -> Sequence[object]:
    if language == "python" and (tree := python_tree(code)):
        return _python_nodes(tree)
    tokens = [token for token in plain_tokens(code, language) if token not in _QUALIFIERS]
    if language == "java" and "{" in tokens:
        # Java has no default arguments, so only `synchronized` in a header changes behaviour.
        return ["synchronized" in tokens, *tokens[tokens.index("{") :]]
    return tokens


def _python_nodes(tree: ast.AST) -> list[object]:
    """The tree, flattened, without docstrings and type hints."""
    flat: list[object] = []
    stack: list[Any] = [tree]
    while stack:
        node = stack.pop()
        kind = type(node)
        if kind is ast.Name:
            flat.append(node.id)
        elif kind is list:
            flat.append(kind)
            stack += node
        elif kind is ast.Constant:
            flat.append(repr(node.value))  # `repr` tells 1, 1.0 and True apart
        elif kind is ast.AnnAssign:
            stack += [ast.Assign([node.target], node.value)] if node.value else []
        elif kind is ast.Call and len(node.args) == 2 and "cast" in vars(node.func).values():
            stack.append(node.args[1])
        elif kind is not ast.Pass and not (kind is ast.Expr and type(node.value) is ast.Constant):
            flat.append(kind if isinstance(node, ast.AST) else node)
            stack += [getattr(node, name) for name in _meaningful_fields(getattr(node, "_fields", ()))]
    return flat


@cache
def _meaningful_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name not in ("annotation", "returns", "type_comment", "ctx")]
