"""A folder in which a project's test command is looked for."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.support.overlay import Overlay


@dataclass(frozen=True)
class Command:
    text: str
    folder: Path  # where it runs
    sign: str  # the file that it was found from


@dataclass(frozen=True)
class Place:
    folder: Path
    root: Path  # of the whole project
    ask: Callable[[Sequence[str], Path], str | None]  # what a program prints in a folder, unless it fails
    files: Overlay

    def first(self, *names: str | Path) -> str | None:
        """The first of these files that exists."""
        return next((str(name) for name in names if self.files.has(self.folder / name)), None)

    def text(self, name: str | Path) -> str:
        try:
            return self.files.text(self.folder / name) if self.first(name) else ""
        except OSError:
            return ""

    def glob(self, pattern: str) -> list[Path]:
        return self.files.glob(self.folder, pattern)

    def wrapper(self, name: str) -> str | None:
        """How to start the project's own script of this name, if it has one."""
        if not self.first(name):
            return None
        return f"./{name}" if os.access(self.folder / name, os.X_OK) else f"sh {name}"
