"""What the user said about where the bug is."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.edits import Edit
from fixvote.source.imports import is_import
from fixvote.source.languages import language_named
from fixvote.source.roles import is_test_file, without_tests
from fixvote.source.targets import Target, resolve_target
from fixvote.support.git import project_root


@dataclass(frozen=True)
class Scope:
    root: Path
    cwd: Path
    named: Sequence[Target]
    places: Sequence[Path]  # files and folders to search
    hint: str
    looks_back: bool = True  # for the last version that worked
    since: str | None = None  # a revision that is known to work

    def covers(self, edit: Edit) -> bool:
        """Whether the edit is where the user allows a patch. A named function's file may gain an import."""
        if not (self.places or self.named) or any(map(edit.file.path.is_relative_to, self.places)):
            return True
        own = [target.function for target in self.named if target.file.path == edit.file.path]
        first, last = edit.lines[0], edit.lines[-1]
        is_inside = any(function.start_line <= first and last <= function.end_line for function in own)
        return is_inside or bool(own and is_import(edit.text.strip(), language_named(edit.file.language)))

    @property
    def is_open(self) -> bool:
        """Whether suspects are to be looked for, besides what is named."""
        return bool(self.places) or not self.named


def read_scope(specs: Sequence[str], cwd: Path, hint: str, *, with_test: bool) -> Scope:
    root = project_root(cwd)
    places = [(cwd / spec).resolve() for spec in specs if with_test and os.path.exists(cwd / spec)]  # noqa: PTH110
    named = [resolve_target(spec, cwd) for spec in specs if (cwd / spec).resolve() not in places]
    if not with_test and not named[0].file.path.is_relative_to(root):
        root = project_root(named[0].file.path.parent)
    for path in [*places, *(target.file.path for target in named)]:
        if not path.is_relative_to(root):
            raise BadInput(f"{path} is outside {root}; run fixvote from the project that holds it")
        relative = path.relative_to(root).as_posix()
        if with_test and is_test_file(root, relative):
            raise BadInput(f"{relative} is a test, and tests are never patched to make them pass")
    for number, target in enumerate(named):
        if with_test and not without_tests([target.function], target.file):
            raise BadInput(f"{target.function.name} is a test, and tests are never patched to make them pass")
        if any(map(target.overlaps, named[:number])):
            raise BadInput(f"{target.function.name} is named twice, or overlaps another target")
    # Under an ASCII locale, the bytes of an argument arrive undecoded.
    hint = hint.strip().encode(errors="surrogateescape").decode(errors="replace")
    return Scope(root, cwd, named, places, hint)
