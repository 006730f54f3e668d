"""A project's own source files, named by their paths from its root and read as they are needed."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from fixvote.errors import BadInput
from fixvote.source.files import SourceFile, read_source
from fixvote.source.languages import language_of
from fixvote.source.matching import common_ends
from fixvote.source.roles import is_test_file, is_vendored_path
from fixvote.source.targets import Target

# A file with one of these names is imported by the name of its folder.
_FOLDER_MODULES = frozenset({"__init__", "__main__", "index", "main", "mod"})


class Sources:
    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self.root = root
        own = (path for path in paths if language_of(path) and not is_vendored_path(path))
        self.paths = dict.fromkeys(own).keys()  # a set that keeps their order
        self.file = cache(self._file)
        self.is_test_file = cache(lambda path: is_test_file(root, path))

    def path_of(self, code: Target | SourceFile) -> str:
        file = code.file if isinstance(code, Target) else code
        return file.path.relative_to(self.root).as_posix()

    def spell(self, target: Target) -> str:
        return f"{self.path_of(target)}::{target.function.name}"

    def _file(self, path: str) -> SourceFile | None:
        """As the user saved it. None if it is no source file, or a link that leads out of the project."""
        try:
            file = read_source(self.root / path)
        except BadInput:
            return None
        return file if file.path.is_relative_to(self.root) else None


def is_named_in(path: str, text: str) -> bool:
    """Whether the text names the file's module, as an import does, or a command that runs the file."""
    file, words = PurePosixPath(path), _words(text)
    return file.stem in words or (file.stem in _FOLDER_MODULES and file.parent.name in words)


def shared_folders(path: str, other: str) -> int:
    return common_ends(path.split("/")[:-1], other.split("/")[:-1])[0]


@lru_cache(maxsize=64)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w-]+", text))
