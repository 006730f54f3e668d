"""Whether a change to a function may change what it does."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, pairwise

from fixvote.source.keys import plain_tokens, vote_key
from fixvote.source.languages import Language, language_named
from fixvote.source.matching import common_ends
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
    # A language's own parser is slow, so this spares it most of the changes that are left.
    table = language_named(language)
    if table.meaning and _count_calls(before, table) != _count_calls(after, table):
        return True
    if (changed := {*before} ^ {*after}) and all(map(_PROSE.match, changed)):
        return False
    if _meaningful_parts(buggy, table) == _meaningful_parts(fixed, table):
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


def _count_calls(tokens: Sequence[str], language: Language) -> int:
    called, others = compress(tokens, map("(".__eq__, tokens[1:])), {"cast", *language.keywords.split()}
    return sum(name.isidentifier() and name not in others for name in called)


def _meaningful_parts(code: str, language: Language) -> Sequence[object]:
    if language.meaning and (meaning := language.meaning(code)):
        return meaning
    tokens = [token for token in plain_tokens(code, language.name) if token not in _QUALIFIERS]
    if language.header_effects and "{" in tokens:
        return [*(word in tokens for word in language.header_effects.split()), *tokens[tokens.index("{") :]]
    return tokens
