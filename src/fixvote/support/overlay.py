"""Reading files as another version of the project has them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from fixvote.support.text import decode, read_text


@dataclass(frozen=True)
class Overlay:
    """The files on the disk, but for those that it holds."""

    files: Mapping[Path, bytes | None] = field(default_factory=dict)  # None hides one

    def has(self, path: Path) -> bool:
        return self.files.get(_plain(path), b"" if os.path.isfile(path) else None) is not None  # noqa: PTH113

    def text(self, path: Path) -> str:
        """Raises OSError if the file cannot be read."""
        if _plain(path) not in self.files:
            return read_text(path)
        if (data := self.files[_plain(path)]) is None:
            raise FileNotFoundError(path)
        return decode(data)[0]

    def glob(self, folder: Path, pattern: str) -> list[Path]:
        """The files that match, in order."""
        start, any_depth, name = pattern.partition("**/")

        def matches(parts: tuple[str, ...]) -> bool:
            wanted = Path(start, name).parts
            parts = (*parts[:-1][: len(wanted) - 1], parts[-1]) if any_depth else parts
            return len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted))

        held = (path for path in self.files if folder in path.parents)
        found = {*folder.glob(pattern), *(path for path in held if matches(path.relative_to(folder).parts))}
        return sorted(filter(self.has, found))


ON_DISK = Overlay()


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))
