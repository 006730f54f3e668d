"""The imports and nearby definitions that a function uses."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from fixvote.source.functions import Function, functions_of, parse_file
from fixvote.source.imports import file_imports, is_import
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.outline import outline
from fixvote.source.statements import as_statement
from fixvote.source.targets import Target
from fixvote.source.tokens import docstrings, lex

_MOST_LINES = 12
_MOST_COLUMNS = 160
_MOST_DEFINITIONS = 12
_MOST_USERS = 3
HAS_VALUE = re.compile(r"=|#\s*define\b")
CONSTRUCTORS = ("__init__", "__post_init__", "constructor", "initialize", "__construct")
_MEMBER = (".", "->", "?->", "&.")
_IN_STRING = '"{'  # stands before a name that a string interpolates
_OWN = ("self", "this", "cls", "$this")


class Use(NamedTuple):
    """A name in some code, with the two tokens before it, which in `a.b` are its owner and the dot."""

    name: str
    owner: str
    joint: str


def uses_in(code: str, language: str) -> Iterator[Use]:
    tokens = lex(code, language, comments=False)
    texts = ["", "", *(token.text for token in tokens)]
    for token, (owner, joint) in zip(tokens, pairwise(texts), strict=False):
        if token.kind == "name":
            yield Use(token.text, owner, joint)
        elif token.kind == "string":
            yield from (Use(name, "", _IN_STRING) for name in re.findall(r"\{(\w+)[.(}:\[]", token.text))


def nearby_definitions(target: Target) -> tuple[str, ...]:
    """The imports as one text, then the definitions in the order of use, with shortened ones last.

    For a statement, some of the functions that use it come last.
    """
    file, function = target.file, target.function
    syntax = parse_file(file)
    functions = functions_of(syntax)
    plain, members = _used_names(function, file.language)
    imports = [
        one.text for _, parts in file_imports(syntax, function.start) for one in parts if one.name in plain
    ]
    order = {name: rank for rank, name in enumerate(dict.fromkeys([*plain, *members]))}
    found: list[tuple[int, str]] = []
    shown: list[tuple[int, int]] = []
    for item in outline(syntax, function.start):
        text = file.text[item.start : item.end].rstrip()
        ranks = [order[name] for name in item.names if name in order]
        is_own = item.encloses or function.start <= item.start < function.end
        if ranks and not is_own and not is_import(text, syntax.language):
            found.append((min(ranks), dedent(text, indent_at(file.text, item.start), file.language)))
            shown.append((item.start, item.end))
    # Methods may be defined outside their type, as in Go, C++ and Rust.
    found += [
        (order[other.bare_name], other.code)
        for other in functions
        if other.bare_name in order
        and other != function
        and other.owner == function.owner
        and not any(start < other.end and other.start < end for start, end in shown)
    ]
    if fields := "\n".join(_field_assignments(function, functions, members)):
        found.append((-1, fields))
    texts = [_shortened(text, file.language) for _, text in sorted(found, key=lambda pair: pair[0])]
    texts = sorted(dict.fromkeys(texts), key=lambda text: text.endswith("..."))[:_MOST_DEFINITIONS]
    texts += [text for text in _users(function, functions, file.language) if text not in texts]
    return ("\n".join(dict.fromkeys(imports)), *texts) if imports else tuple(texts)


def shown_constant(definition: str, context: Sequence[str], language: str) -> str | None:
    """The old definition of the constant that `definition` sets, if the context shows it once and whole."""
    new = as_statement(definition, language) if context and HAS_VALUE.search(definition) else None
    if not new or not new.defines:
        return None
    olds = [
        text
        for text in context
        if new.defines[0] in text and (old := as_statement(text, language)) and old.defines == new.defines
    ]
    return olds[0] if len(olds) == 1 and not re.search(r"(?m)\.\.\.$", olds[0]) else None


def _users(statement: Function, functions: Sequence[Function], language: str) -> list[str]:
    """The functions that use a constant, as clues to its value. A long one is cut to the lines that do."""
    if not statement.defines:
        return []
    use = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, statement.defines))})(?!\w)")
    users = [f for f in functions if use.search(f.code) and not statement.start <= f.start < statement.end]
    texts = []
    for user in sorted(users, key=lambda f: (f.owner != statement.owner, len(f.code)))[:_MOST_USERS]:
        text = _shortened(user.code, language)
        if not use.search(text):
            lines = [line for line in user.code.split("\n") if use.search(line)][:2]
            text = "\n".join([text, *(f"{line[:_MOST_COLUMNS]}\n{indent_at(line)}..." for line in lines)])
        texts.append(text)
    return texts


def _used_names(function: Function, language: str) -> tuple[list[str], list[str]]:
    """The names that a function uses on their own, and those that it takes from its own object."""
    receiver = re.match(r"func \((\w+)", function.code)
    own = (*_OWN, receiver[1]) if receiver else _OWN
    plain, members = [], []
    for name, owner, joint in uses_in(function.code, language):
        if (joint in _MEMBER and owner in own) or name.startswith("@"):
            members.append(name)
        elif joint not in _MEMBER and (name != function.bare_name or joint == _IN_STRING):
            plain.append(name.lstrip("$"))
    return plain, members


def _field_assignments(function: Function, functions: list[Function], members: list[str]) -> Iterator[str]:
    """The constructor's lines that set the used fields, for languages that do not declare fields."""
    for other in functions:
        if other.bare_name in CONSTRUCTORS and other.owner == function.owner and other != function:
            lines = other.code.split("\n")
            fields = (
                re.match(r"\s+(?:self\.|this\.|\$this->)?(@?\w+)\s*(?::[^=]+)?=(?!=)", line) for line in lines
            )
            used = [line for line, field in zip(lines, fields, strict=True) if field and field[1] in members]
            if used:
                yield from (lines[0], *used)


def _shortened(text: str, language: str) -> str:
    if text.count("\n") >= _MOST_LINES:
        for token in reversed(docstrings(text, language)):
            summary = token.text.lstrip("rRuU").strip("\"'").strip().partition("\n")[0]
            text = f'{text[: token.start]}"""{summary}"""{text[token.end :]}'
    lines = [
        line if len(line) <= _MOST_COLUMNS else line[:_MOST_COLUMNS] + "..." for line in text.split("\n")
    ]
    lines = [line for line in lines if line.strip()]
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES // 2], indent_at(lines[_MOST_LINES // 2]) + "..."]
    return "\n".join(lines)
