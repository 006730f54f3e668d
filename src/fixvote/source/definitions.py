"""Finding the project's functions, classes and constants by name."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function, definitions_of, function_of, parse_file
from fixvote.source.parsing import Syntax
from fixvote.source.roles import without_tests
from fixvote.source.sources import Sources, is_named_in, shared_folders
from fixvote.source.statements import statements_of
from fixvote.source.targets import Target
from fixvote.support.text import read_text

_CHARACTERS_SEARCHED = 20_000_000
_FILES_A_NAME = 6
# A cheap guess at the names that a file defines, so that few files have to be parsed.
_DEFINING = re.compile(
    r"\b(?:def|class|function|fn|func|struct|enum|interface|trait|type|record|module|const|let|var|define)"
    r" +(?:self\.)?(\w++)|^[ \t]*+(\w++) ?[:=]|\b(\w++)(?=\([^;\n]{0,200}(?:[{,]|\))\r?$| = )",
    re.MULTILINE,
)


def definitions_in(syntax: Syntax) -> list[Function]:
    """The functions, named statements and classes, in source order. A class lists no parameters."""
    found = [statement for statement in statements_of(syntax) if statement.defines]
    starts = {statement.start for statement in found}
    for node, name, is_function in definitions_of(syntax):
        function = function_of(node, name, syntax)
        if is_function:
            found.append(function)
        elif name and function.start not in starts:
            found.append(Class(**vars(replace(function, parameters=""))))
    return sorted(found, key=lambda function: (function.start, -function.end))


class Class(Function):
    """A class, or another scope that holds definitions."""


class Definitions(Sources):
    """Reads only the files that git does not ignore, and follows no link out of the project."""

    def __init__(self, root: Path, sources: Iterable[str], near: str = "") -> None:
        """In a huge project, only the files nearest to `near` are searched by name."""
        super().__init__(root, sources)
        self._near, self.in_file = near, cache(self._parse)

    def is_test(self, target: Target) -> bool:
        return self.is_test_file(self.path_of(target)) or not without_tests([target.function], target.file)

    def find_path(self, written: str) -> str | None:
        """The one file that this path, or the end of a path, names."""
        written = written.removeprefix("./")
        found = [written] if written in self.paths else [p for p in self.paths if p.endswith(f"/{written}")]
        return found[0] if len(found) == 1 else None

    def members(self, holder: Target) -> list[Target]:
        return [t for t in self.in_file(self.path_of(holder)) if t.function.owner == holder.function.name]

    def holder(self, target: Target) -> Target | None:
        """The class or function right around a definition."""
        around = [t for t in self.in_file(self.path_of(target)) if t.function.name == target.function.owner]
        return next((t for t in around if t.overlaps(target)), around[0] if around else None)

    def named(self, name: str, user: SourceFile) -> list[Target]:
        """The definitions with this bare name, in the user's own file and in the files nearest to it."""
        own = self.path_of(user)
        others = sorted(
            self._definers.get(name, ()),
            key=lambda path: (not is_named_in(path, user.text), -shared_folders(path, own), path),
        )
        paths = dict.fromkeys([own, *others[:_FILES_A_NAME]])
        return [t for path in paths for t in self.in_file(path) if name in names_of(t.function)]

    def is_imported(self, target: Target, user: SourceFile) -> bool:
        """Whether the user's file names the target's module."""
        return is_named_in(self.path_of(target), user.text)

    @cached_property
    def _definers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        left = _CHARACTERS_SEARCHED
        for path in sorted(self.paths, key=lambda path: (-shared_folders(path, self._near), path)):
            with suppress(OSError):
                text = read_text(self.root / path)[:left] if left and (self.root / path).is_file() else ""
                left -= len(text)
                for name in {match[match.lastindex or 0] for match in _DEFINING.finditer(text)}:
                    found.setdefault(name, []).append(path)
        return found

    def _parse(self, path: str) -> list[Target]:
        with suppress(BadInput):
            if path in self.paths and (file := self.file(path)):
                return [Target(file, function) for function in definitions_in(parse_file(file))]
        return []


def names_of(function: Function) -> tuple[str, ...]:
    return function.defines or (function.bare_name,)


def is_among(target: Target, others: Iterable[Target]) -> bool:
    """Whether it is one of the others, or lies inside one."""
    start, end = target.function.start, target.function.end
    return any(t.overlaps(target) and t.function.start <= start and end <= t.function.end for t in others)
