"""The other files that a function may borrow names and statements from."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fixvote.source.languages import language_of
from fixvote.source.roles import is_test_path, is_vendored_path
from fixvote.source.sources import shared_folders
from fixvote.support.git import git
from fixvote.support.text import read_text

_MOST_BYTES = 120_000
_MOST_LOOKED_AT = 200


def neighbours_text(root: Path, path: Path) -> str:
    """The code of the project's files nearest to `path`. Outside git, of those in its folder."""
    if not path.is_relative_to(root):
        return ""
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = (
        os.fsdecode(listed).split("\0")
        if listed
        else [f.relative_to(root).as_posix() for f in path.parent.iterdir()]
    )
    sizes = {}
    for name in nearest_first(path.relative_to(root).as_posix(), names):
        with suppress(OSError):
            if (root / name).is_file() and not (root / name).is_symlink():
                sizes[name] = (root / name).stat().st_size
    texts = []
    for name in within_limit(sizes):
        with suppress(OSError):
            texts.append(read_text(root / name))
    return "\n".join(texts)


def nearest_first(path: str, names: list[str]) -> list[str]:
    """The project's own source files in the language of `path`, by their distance from it."""
    others = sorted(
        {name for name in names if name != path and language_of(name) == language_of(path)},
        key=lambda name: (-shared_folders(name, path), name.count("/"), name),
    )
    return [
        name for name in others[:_MOST_LOOKED_AT] if not is_test_path(name) and not is_vendored_path(name)
    ]


def within_limit(sizes: Mapping[str, int]) -> list[str]:
    """As many of the files as can be read in a moment, in their order."""
    chosen, room = [], _MOST_BYTES
    for name, size in sizes.items():
        if size <= room:
            chosen.append(name)
            room -= size
    return chosen
