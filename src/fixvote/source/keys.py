"""The key that votes are counted by: equal for samples that are the same code."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from tree_sitter import Node

from fixvote.source.edits import Replacement, edited
from fixvote.source.languages import Language, language_named
from fixvote.source.parsing import TooTangled, parse_snippet
from fixvote.source.tokens import CLOSERS, NEWLINE, OPENERS, code_tokens, docstrings, lex, without_tokens

_WORD = re.compile(r"\w+")
_PLAIN_STRING = re.compile(r"""'[^'"\\#$]*'""")
# Nodes between a variable and the place that declares it, as in `a, (b, *c) = ...` or `char *p = ...`.
_HOLDS_VARIABLES = re.compile(
    r"pattern|(?:init|pointer|array|reference|binding)_declarator|(?:expression|assignment)_list|^pair$"
    r"|^variable_name$|^destructured"
)
_ONLY_READ = (".size", ".right", ".condition", ".key", "declarator.value", "as_pattern.None")
_ENDED_BY_LINE = ("return", "break", "continue", "yield")
_VARIABLES = ("identifier", "implicit_parameter")


@lru_cache(maxsize=256)  # samples repeat, and the filters and the tally both ask
def vote_key(code: str, language: str, buggy: str) -> str:
    """Ignores spacing, comments, docstrings, the style of quotes and the names of new local variables."""
    table = language_named(language)
    return " ".join(plain_tokens(_with_numbered_locals(code, table, _words(buggy, language)), language))


def plain_tokens(code: str, language: str) -> list[str]:
    """The tokens without what is only a matter of style. Names are kept."""
    table = language_named(language)
    if table.normal_form:
        code = table.normal_form(code) or without_tokens(code, docstrings(code, language))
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


def _script_statements(code: str, language: Language) -> list[str]:
    """JavaScript's tokens with a semicolon only where a written or implied one changes the meaning."""
    tokens = lex(code, language.name, comments=False)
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
            droppable.append(is_call or text == "{" or (text == "[" and not language.comma_makes_tuple))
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
    variables = dict(_variables(syntax.root, language))
    uses: list[tuple[str, int]] = []
    declared, pinned = set(), set()
    for match in re.finditer(rb"[\w\x80-\xff]+", syntax.data):
        if (word := match[0].decode(errors="replace")) not in new:
            continue
        if match.span() in variables:
            uses.append((word, syntax.offset(match.start())))
            if variables[match.span()]:
                declared.add(word)
        elif node := syntax.root.descendant_for_byte_range(*match.span()):
            # In `{name}`, as an object or inside a format string, the name itself is part of the meaning.
            is_in_format = "string" in node.type and syntax.data[match.start() - 1] in b"{$"
            if is_in_format or "shorthand" in node.type:
                pinned.add(word)
    if language.outer_variables:
        pinned.update(_WORD.findall(" ".join(re.findall(language.outer_variables, code))))
    numbers: dict[str, int] = {}
    renamed = []
    for word, start in uses:
        # A capital marks a constant or, in a pattern, a variant such as `None`.
        if word in declared and word not in pinned and not word[0].isupper():
            renamed.append(
                Replacement(start, start + len(word), f"_local{numbers.setdefault(word, len(numbers))}_")
            )
    return edited(code, renamed)


def _variables(root: Node, language: Language) -> Iterator[tuple[tuple[int, int], bool]]:
    """The bytes of each variable, and whether it is declared there.

    This is one walk from the top, because asking a node for its parent or its field searches the tree.
    """
    labels, binders = language.labels.split(), language.binders.split()
    stack = [(root, False)]
    while stack:
        parent, is_in_declaration = stack.pop()
        kind, cursor = parent.type, parent.walk()
        passes_on = is_in_declaration and bool(_HOLDS_VARIABLES.search(kind))
        # In PHP's `foreach ($items as $item)`, the first is only read.
        collection = parent.named_child(0) if kind == "foreach_statement" else None
        has_child, is_first = cursor.goto_first_child(), True
        while has_child and (node := cursor.node):
            place = f"{kind}.{cursor.field_name}"
            if place in binders or (kind in binders and not cursor.field_name and not is_first):
                is_declared = node != collection
            else:
                is_declared = passes_on and not place.endswith(_ONLY_READ)
            if node.child_count:
                stack.append((node, is_declared))
            elif place not in labels and (node.type in _VARIABLES or place == "variable_name.None"):
                yield node.byte_range, is_declared
            has_child, is_first = cursor.goto_next_sibling(), False
