"""Resolving a TARGET on the command line to a function or a statement in a file."""

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.files import SourceFile, read_source
from fixvote.source.functions import Function, parse_file, without_type_arguments
from fixvote.source.languages import language_named
from fixvote.source.recovery import all_functions
from fixvote.source.statements import innermost, statements_of
from fixvote.source.tokens import lex

_LINE = re.compile(r"(.+?):(\d{1,18})(?::\d+)?:?", re.DOTALL)  # a compiler's column may follow
_STUB = re.compile(r"@(?:\w+\.)?overload\b|[^{=]*;\Z")
_LISTED = 8


@dataclass(frozen=True)
class Target:
    file: SourceFile
    function: Function

    def overlaps(self, other: "Target") -> bool:
        own, theirs = self.function, other.function
        return self.file.path == other.file.path and own.start < theirs.end and theirs.start < own.end


def resolve_target(spec: str, cwd: Path) -> Target:
    """`path::name`, `path::Class.method`, `path::name(int, String)` or `path:LINE`."""
    path, separator, name = spec.partition("::")
    at_line = None if separator else _LINE.fullmatch(spec)
    if at_line:
        path = at_line[1]
    elif not separator and not os.path.isfile(cwd / path):  # noqa: PTH113
        raise BadInput(f"{spec} is not a file; write a target as path::name or path:LINE")
    file = read_source(cwd / path)
    functions, statements = all_functions(file), statements_of(parse_file(file))
    if not functions and not statements:
        raise BadInput(f"no function or statement found in {path}")
    # A statement can be selected by any name that it defines.
    constants = [
        replace(s, name=s.name.removesuffix(s.bare_name) + one) for s in statements for one in s.defines
    ]
    named = [*functions, *constants]

    def listed(choices: Sequence[Function]) -> str:
        more = f" and {len(choices) - _LISTED} more" if len(choices) > _LISTED else ""
        return ", ".join(spell_target(path, f, named, file.language) for f in choices[:_LISTED]) + more

    if at_line:
        line = int(at_line[2])
        if found := innermost(functions, line) or innermost(statements, line):
            return Target(file, found)
        nearest = sorted(
            [*functions, *statements], key=lambda f: min(abs(f.start_line - line), abs(f.end_line - line))
        )
        raise BadInput(
            f"line {line} of {path} is in no function or statement to fix; nearest: {listed(nearest[:3])}"
        )
    if not name.strip():
        raise BadInput(f"{path} names no function; choose one: {listed(named or statements)}")
    matches = _named(name, named, file.language)
    if len(matches) > 1:
        raise BadInput(f"{spec} is ambiguous; choose one: {listed(matches)}")
    if not matches:
        nearest = _similarly_named(name, named) or statements
        raise BadInput(f"no function or constant {name!r} in {path}; nearest: {listed(nearest)}")
    return Target(file, matches[0])


def spell_target(path: str, function: Function, functions: Sequence[Function], language: str) -> str:
    """A TARGET that names this one among a file's functions."""
    types = ", ".join(parameter_types(function.parameters, language))
    for name in (function.name, f"{function.name}({types})"):
        if _named(name, functions, language) == [function]:
            return f"{path}::{name}"
    return f"{path}:{function.start_line}"


def _named(spec: str, functions: Sequence[Function], language: str) -> list[Function]:
    spec = spec.strip()
    # Functions come first, because a field often has the name of its getter.
    matches = _with_name(spec, [f for f in functions if not f.is_statement]) or _with_name(spec, functions)
    if not matches and (call := re.fullmatch(r"(.*operator\(\)|[^(]+?)\s*(\(.*\))", spec, re.DOTALL)):
        wanted = _without_spaces(call[2])
        overloads = _with_name(call[1], [f for f in functions if not f.is_statement], exact_first=False)
        matches = [f for f in overloads if wanted in _signatures(f.parameters, language)]
        matches = _with_name(call[1], matches)
    # A definition is preferred to a declaration without a body.
    return [f for f in matches if f.is_statement or not _STUB.match(f.code)] or matches


def _with_name(name: str, functions: Sequence[Function], *, exact_first: bool = True) -> list[Function]:
    name = re.sub(r"::|(?<=\w)#", ".", name)
    exact = [f for f in functions if f.name == name] if exact_first else []
    return exact or [f for f in functions if f".{f.name}".endswith(f".{name}")]


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _signatures(parameters: str, language: str) -> set[str]:
    """The accepted spellings of a parameter list: as written, as types, and as types without generics."""
    types = _without_spaces(f"({','.join(parameter_types(parameters, language))})")
    return {_without_spaces(parameters), types, without_type_arguments(types)}


def parameter_types(parameters: str, language: str) -> list[str]:
    """Each parameter's type, or its name where it has none."""
    inner = parameters[1:-1] if parameters.startswith(("(", "[")) else parameters
    pieces, depth = [""], 0
    for token in lex(inner, language, comments=False):
        depth += (token.text in "([{<") - (token.text in ")]}>") - 2 * (token.text == ">>")
        if token.text == "," and depth == 0:
            pieces.append("")
        else:
            pieces[-1] += " " * inner[: token.start].endswith(" ") + token.text
    types = []
    for piece in filter(None, pieces):
        piece = re.sub(r"@[\w.]+(?:\(.*?\))?|\bfinal\b|=(?!>).*", "", piece).strip()
        if annotated := re.fullmatch(r"[^:]+:(?!:)(.+)", piece):
            piece = annotated[1]
        elif language_named(language).types_follow_names:
            piece = piece.split(" ", 1)[-1]
        elif typed := re.fullmatch(r"(.*\w.*?[\s*&>\].]|\w\s)\s*\$?\w+((?:\[\])*)", piece):
            piece = typed[1].strip() + typed[2]
        types.append(piece.strip())
    return types


def _similarly_named(name: str, functions: Sequence[Function]) -> list[Function]:
    wanted = re.sub(r"::|#", ".", name.partition("(")[0]).lower()
    bare = wanted.rpartition(".")[2]

    def likeness(function: Function) -> tuple[float, float]:
        return (
            difflib.SequenceMatcher(None, bare, function.bare_name.lower()).ratio(),
            difflib.SequenceMatcher(None, wanted, function.name.lower()).ratio(),
        )

    ranked = sorted(functions, key=likeness, reverse=True)
    # The name may be that of a class.
    members = [f for f in functions if f".{f.owner.lower()}".endswith(f".{wanted}")]
    return [f for f in ranked if f.bare_name.lower() == bare] or members or ranked[:5]
