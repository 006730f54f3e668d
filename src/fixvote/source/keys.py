"""The key that votes are counted by: equal for samples that are the same code."""

import ast
import re
from collections.abc import Sequence
from functools import lru_cache

from tree_sitter import Node

from fixvote.source.languages import Language, language_named
from fixvote.source.parsing import TooTangled, field_of, parse_snippet, python_tree
from fixvote.source.tokens import CLOSERS, NEWLINE, OPENERS, code_tokens, docstrings, lex, without_tokens

_WORD = re.compile(r"\w+")
_PLAIN_STRING = re.compile(r"""'[^'"\\#$]*'""")
# Nodes between a variable and the place that declares it, as in `a, (b, *c) = ...` or `char *p = ...`.
_HOLDS_VARIABLES = re.compile(
    r"pattern|(?:init|pointer|array|reference|binding)_declarator|(?:expression|assignment)_list|^pair$"
    r"|^variable_name$|^destructured"
)
_ENDED_BY_LINE = ("return", "break", "continue", "yield")
_VARIABLES = ("identifier", "implicit_parameter", "name")


@lru_cache(maxsize=256)  # samples repeat, and the filters and the tally both ask
def vote_key(code: str, language: str, buggy: str) -> str:
    """Ignores spacing, comments, docstrings, the style of quotes and the names of new local variables."""
    table = language_named(language)
    return " ".join(plain_tokens(_with_numbered_locals(code, table, _words(buggy, language)), language))


def plain_tokens(code: str, language: str) -> list[str]:
    """The tokens without what is only a matter of style. Names are kept."""
    table = language_named(language)
    if table.name == "python":
        code = _python_normal_form(code)
    elif table.optional_semicolons:
        return _without_trailing_commas(_script_statements(code, table), table)
    return _without_trailing_commas([same_quotes(text, table) for text in code_tokens(code, language)], table)


def same_quotes(token: str, language: Language) -> str:
    if token[0] == "'" and language.either_quote and _PLAIN_STRING.fullmatch(token):
        return f'"{token[1:-1]}"'
    return token


@lru_cache(maxsize=64)
def _words(code: str, language: str) -> frozenset[str]:
    return frozenset(token.text.lstrip("$") for token in lex(code, language) if token.kind == "name")


def _python_normal_form(code: str) -> str:
    """The code as `ast.unparse` writes it, without redundant brackets and docstrings."""
    tree = python_tree(code)
    if tree is not None:
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                if ast.get_docstring(node, clean=False) is not None:
                    node.body = node.body[1:] or [ast.Pass()]
            elif isinstance(node, ast.Constant):
                node.kind = None
        try:
            return ast.unparse(tree)
        except (RecursionError, ValueError):
            pass
    return without_tokens(code, docstrings(code, lex(code, "python"), "python"))


def _script_statements(code: str, language: Language) -> list[str]:
    """JavaScript's tokens with a semicolon only where a written or implied one changes the meaning."""
    tokens = [token for token in lex(code, language.name) if token.kind != "comment"]
    texts: list[str] = []
    heads: list[str] = []  # the word before each open bracket
    awaits_statement = False  # as in `if (a);`, where the semicolon is the whole body
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        text, after = token.text, following.text if following else "}"
        is_needed = awaits_statement or heads[-1:] == ["for"] or after[0] in "([`+-/*"
        if text != ";" or is_needed or (texts and texts[-1] in _ENDED_BY_LINE and after != "}"):
            texts.append(same_quotes(text, language).replace("\r\n", "\n"))
        if (
            following
            and text in _ENDED_BY_LINE
            and after not in ";}"
            and "\n" in code[token.end : following.start]
        ):
            texts.append(";")
        awaits_statement = text == "else"
        if text in OPENERS:
            heads.append(texts[-2] if len(texts) > 1 else "")
        elif text in CLOSERS and heads:
            awaits_statement = heads.pop() in ("if", "for", "while")
    return texts


def _without_trailing_commas(texts: Sequence[str], language: Language) -> list[str]:
    if "," not in texts:
        return list(texts)
    result: list[str] = []
    droppable: list[bool] = []  # for each open bracket; the comma matters in the tuples `(a,)` and `x[a,]`
    for text in texts:
        if text in OPENERS:
            is_call = text == "(" and bool(result) and _is_name(result[-1], language)
            droppable.append(is_call or text == "{" or (text == "[" and language.name != "python"))
        elif text in CLOSERS and droppable:
            if droppable.pop() and result[-1] == "," and result[-2] not in (",", "["):
                result.pop()
        elif droppable and result[-1] == ",":
            droppable[-1] = True
        result.append(text)
    return result


def _is_name(text: str, language: Language) -> bool:
    return text != NEWLINE and text.isidentifier() and f" {text} " not in f" {language.keywords} "


def _with_numbered_locals(code: str, language: Language, known: frozenset[str]) -> str:
    """Renames each local variable that is not in `known` after its order of appearance."""
    new = {word for word in _WORD.findall(code) if word not in known and _is_name(word, language)}
    if not new or new.isdisjoint(_words(code, language.name)):
        return code
    try:
        syntax = parse_snippet(code, language)
    except TooTangled:
        return code
    labels, binders = language.labels.split(), language.binders.split()
    uses: list[tuple[str, int]] = []
    declared, pinned = set(), set()
    for match in re.finditer(rb"[\w\x80-\xff]+", syntax.data):
        word = match[0].decode(errors="replace")
        node = syntax.root.descendant_for_byte_range(*match.span()) if word in new else None
        if node is None or (parent := node.parent) is None:
            continue
        if node.type in _VARIABLES and node.byte_range == match.span():
            if field_of(node, parent) in labels or (node.type == "name" and parent.type != "variable_name"):
                continue
            uses.append((word, syntax.offset(match.start())))
            if _is_declared(node, binders):
                declared.add(word)
        # In `{name}`, as an object or inside a format string, the name itself is part of the meaning.
        elif "shorthand" in node.type or ("string" in node.type and syntax.data[match.start() - 1] in b"{$"):
            pinned.add(word)
    if language.name == "python":
        pinned.update(_WORD.findall(" ".join(re.findall(r"(?m)^\s*(?:global|nonlocal) ([\w, ]*)", code))))
    numbers: dict[str, int] = {}
    pieces, position = [], 0
    for word, start in uses:
        # A capital marks a constant or, in a pattern, a variant such as `None`.
        if word in declared and word not in pinned and not word[0].isupper():
            pieces += [code[position:start], f"_local{numbers.setdefault(word, len(numbers))}_"]
            position = start + len(word)
    return "".join([*pieces, code[position:]])


def _is_declared(node: Node, binders: Sequence[str]) -> bool:
    while parent := node.parent:
        place = field_of(node, parent)
        if place in binders or (parent.type in binders and place.endswith(".None") and node.prev_sibling):
            # In PHP's `foreach ($items as $item)`, the first is only read.
            return parent.type != "foreach_statement" or parent.named_children[0] != node
        is_read = place.endswith(
            (".size", ".right", ".condition", ".key", "declarator.value", "as_pattern.None")
        )
        if is_read or not _HOLDS_VARIABLES.search(parent.type):
            return False
        node = parent
    return False
