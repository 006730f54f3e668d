"""Telling the untracked files that are somebody's work from data sets, videos and stray environments."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fixvote.support.git import git

LITTER = Path(__file__).with_name("litter.gitignore")
# The limits hold for each folder at the top, so that data in one cannot crowd out the work in another.
_MOST_FILES, _MOST_BYTES, _LARGEST = 2_000, 10_000_000, 2_000_000
_OF_AN_ENVIRONMENT = ("/pyvenv.cfg", "/conda-meta/history")
# These decide which tests run just by being there, so no rule of git's may hide them.
NEVER_IGNORED = ("conftest.py", "*test.ini", "pyvenv.cfg")
_INSTALLED = ("bin/", "Scripts/", "include/", "Include/", "share/")


@dataclass(frozen=True)
class Untracked:
    """Names from the root. Those in an environment are in neither list."""

    own: list[str]
    bulk: list[str]  # too large or too many to be read


def untracked_in(root: Path) -> Untracked:
    """Without what git ignores, and what tools leave behind."""
    rules = ("--exclude-standard", f"--exclude-from={LITTER}", *(f"--exclude=!{n}" for n in NEVER_IGNORED))
    # A project that is itself an environment needs the mark in every version.
    listing = git(root, "ls-files", "-z", "--others", *rules, "--exclude=/pyvenv.cfg")
    return sorted_out(root, os.fsdecode(listing or b"").split("\0")[:-1])


def sorted_out(root: Path, names: list[str]) -> Untracked:
    marks = (name for name in names if name.endswith(_OF_AN_ENVIRONMENT))
    marked = (name.removesuffix(end) for name in marks for end in _OF_AN_ENVIRONMENT if name.endswith(end))
    environments = tuple(f"{folder}/" for folder in marked if not holds_tracked_code(root / folder))
    by_folder = defaultdict(list)
    for name in names:
        if not name.startswith(environments):
            by_folder[name[: name.find("/") + 1]].append(name)
    own = {name for group in by_folder.values() for name in _within_limits(root, group)}
    return Untracked(sorted(own), [name for group in by_folder.values() for name in group if name not in own])


def holds_tracked_code(folder: Path) -> bool:
    """Such a folder is the project's own, even if it is marked as an environment."""
    names = os.fsdecode(git(folder, "ls-files", "-z") or b"").split("\0")[:-1]
    return bool(_code_among(n for n in names if not (n.startswith(_INSTALLED) or "/site-packages/" in n)))


def too_much_to_copy(root: Path, most_files: int, most_bytes: int) -> set[str]:
    """The whole paths of the large files and the folders of data, if together they pass these limits."""
    untracked = untracked_in(root)
    data = set(untracked.bulk).difference(code := _code_among(untracked.bulk))
    if len(data) <= most_files and sum(_size(root, name) for name in data) <= most_bytes:
        return set()
    tracked = os.fsdecode(git(root, "ls-files", "-z") or b"").split("\0")
    mixed = {"", *_folders_of([*tracked, *untracked.own, *code])}
    loose = (name for name in data if name.rpartition("/")[0] in mixed and _size(root, name) > _LARGEST)
    return {f"{root}/{name}" for name in (*loose, *_folders_of(data) - mixed)}


def _within_limits(root: Path, names: list[str]) -> Iterator[str]:
    """Where not all of them fit, the code is kept, and then the smallest of the rest."""
    if len(names) > _MOST_FILES:
        names = code if len(code := _code_among(names)) <= _MOST_FILES else []
    sizes = {name: size for name in names if (size := _size(root, name)) <= _LARGEST}
    first, room = set(_code_among(sizes) if sum(sizes.values()) > _MOST_BYTES else ()), _MOST_BYTES
    for name in sorted(sizes, key=lambda name: (name not in first, sizes[name])):
        room -= sizes[name]
        if room >= 0 or name in first:
            yield name


def _code_among(names: Iterable[str]) -> list[str]:
    if not (names := list(names)):
        return []
    from fixvote.source.languages import language_of  # a hook on an unchanged tree seldom needs it

    return list(filter(language_of, names))


def _folders_of(names: Iterable[str]) -> set[str]:
    nearest = {name.rpartition("/")[0] for name in names} - {""}
    return nearest | _folders_of(nearest) if nearest else nearest


def _size(root: Path, name: str) -> int:
    try:
        return os.lstat(f"{root}/{name}").st_size
    except OSError:  # it is gone
        return 0
