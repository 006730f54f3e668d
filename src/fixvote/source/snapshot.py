"""A project's source files with some changes made, and the way back to the files as the user saved them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from fixvote.source.edits import Edit, edited, edits_between, lines_of
from fixvote.source.files import SourceFile, decode_source
from fixvote.source.functions import Function, parse_file
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.languages import language_named
from fixvote.source.matching import diff
from fixvote.source.patch import Change, changes_of
from fixvote.source.recovery import all_functions
from fixvote.source.roles import is_vendored_path, without_tests
from fixvote.source.sources import Sources
from fixvote.source.statements import innermost, statements_of
from fixvote.source.targets import Target


class Snapshot(Sources):
    def __init__(self, root: Path, paths: Iterable[str], changes: Sequence[Change] = ()) -> None:
        super().__init__(root, paths)
        self.changes, self.read, self.functions = tuple(changes), cache(self._read), cache(all_functions)

    def saved(self, name: str) -> SourceFile | None:
        file = self.file(name)
        return file if file and file.path == self.root / name else None  # a link is read by its real name

    def mentioning(self, word: str) -> Iterator[SourceFile]:
        return (file for name in self.paths if (file := self.read(name)) and word in file.text)

    def may_change(self, file: SourceFile, start: int, end: int) -> bool:
        """Tests are never patched, whether they have their own file or stand among the code."""
        name = self.path_of(file)
        if is_vendored_path(name) or self.is_test_file(name):
            return False
        pattern = language_named(file.language).inline_tests
        if pattern and (inline := re.search(pattern, file.text[:end])):
            # Inline tests follow the code, so below the first only a function that is no test may change.
            own = without_tests(self.functions(file), file)
            return start < inline.start() or any(f.start <= start and end <= f.end for f in own)
        return True

    def target_at(self, file: SourceFile, line: int) -> Target:
        """The function or statement at a line, or else the line itself, such as an import."""
        found = innermost(self.functions(file), line) or innermost(statements_of(parse_file(file)), line)
        if not found:
            rows = lines_of(file.text) or [""]
            line = min(max(line, 1), len(rows))
            code, start = rows[line - 1].strip(), sum(map(len, rows[: line - 1]))
            start += rows[line - 1].find(code)
            found = Function(f"<line {line}>", "", line, line, code, start, start + len(code), True)
        return Target(file, found)

    def saved_line(self, name: str, line: int) -> int:
        """Where a line of the changed file is in the saved one."""
        saved, changed = self.saved(name), self.read(name)
        shift = 0
        if saved and changed and saved is not changed:
            for old, new in diff(lines_of(saved.text), lines_of(changed.text)):
                if line - 1 in new:
                    return max(1, min(old.start + line - new.start, old.stop))
                if new.stop < line:
                    shift = old.stop - new.stop
        return line + shift

    def with_edits(self, edits: Iterable[Edit]) -> tuple[Edit, ...]:
        """The changes and then these edits, as edits of the saved files. Raises BadInput if they clash."""
        found: list[Edit] = []
        for path, data in {c.path: c.after for c in (*self.changes, *changes_of(edits))}.items():
            if saved := self.saved(path.relative_to(self.root).as_posix()):
                found += edits_between(saved, decode_source(data, path).text)
        return tuple(found)

    def _read(self, name: str) -> SourceFile | None:
        change = next((change for change in self.changes if change.path == self.root / name), None)
        return decode_source(change.after, change.path) if change else self.saved(name)


def is_sound(file: SourceFile) -> bool:
    """Whether the whole file parses."""
    first_error = language_named(file.language).first_error
    return first_error(file.text) is None if first_error else not parse_file(file).root.has_error


def lies_in(edit: Edit, target: Target) -> bool:
    function = target.function
    return edit.file.path == target.file.path and function.start <= edit.start <= edit.end <= function.end


def code_after(target: Target, edits: Iterable[Edit]) -> str:
    """The target's code with those of the edits that lie in it."""
    file, function = target.file, target.function
    if not (inside := [edit for edit in edits if lies_in(edit, target)]):
        return function.code
    text = edited(file.text[function.start : function.end], inside, function.start)
    return dedent(text, indent_at(file.text, function.start), file.language)
