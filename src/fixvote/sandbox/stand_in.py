"""A stand-in for the user's home folder and caches: it links to their files, and takes a run's writes.

On Linux, what a run changes through a link is copied first: see `linux/copy_up.py`.
"""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from fixvote.sandbox.copying import copy_file
from fixvote.sandbox.folders import entries, is_inside, link_entries

_HOMES = re.compile(r"HOME|XDG_\w+_HOME")
_TOOL_FOLDERS = re.compile(r"\w*CACHE\w*|CARGO_HOME|GRADLE_USER_HOME|GOPATH", re.IGNORECASE)
# Programs keep their own folders in these.
_BASES = (".cache", ".config", ".local/share", ".local/state", "Library/Caches")
# These tools fail if they cannot write to their cache, and can fill it again by themselves.
_REFILLED = re.compile(r"go-build|uv|\.npm|\.?s?ccache|GOCACHE|UV_CACHE_DIR|S?CCACHE_DIR|npm_config_cache")
_MOST_ENTRIES = 300  # in a folder that is opened before any run needs it
_MOST_DATABASE_BYTES = 4_000_000


class StandIn:
    """The stand-in for `/a/b` is `top/a/b`."""

    def __init__(self, top: str, env: Mapping[str, str], granted: Sequence[str], *, copies_up: bool) -> None:
        self._top, self._granted, self._copies_up = top, granted, copies_up
        self._opened: set[str] = set()
        self.variables: dict[str, str] = {}
        self.caches: set[str] = set()  # the folders that a variable names as a tool's own
        named = {
            name: path
            for name, path in env.items()
            if _HOMES.fullmatch(name) or _TOOL_FOLDERS.fullmatch(name)
        }
        named.setdefault("HOME", os.path.expanduser("~"))
        # A folder comes before those inside it.
        for name, path in sorted(named.items(), key=lambda pair: os.path.realpath(pair[1])):
            real = os.path.realpath(path)
            if (
                os.path.isabs(path)
                and ":" not in path
                and not os.path.isfile(real)
                and not self._is_granted(real)
            ):
                with suppress(OSError):
                    self._add(name, real)

    def _add(self, name: str, real: str) -> None:
        self.variables[name] = (self._top + real).rstrip("/")
        if not self._copies_up and _REFILLED.fullmatch(name):
            self.variables[name] = f"{self._top}/{name}"
            os.mkdir(self.variables[name])
        elif name == "HOME":
            self._open_with_folders(real, hidden_only=True)
            for base in _BASES:
                if base != "Library/Caches" or os.path.isdir(f"{real}/{base}"):
                    self._open_with_folders(os.path.join(real, base))
        elif _HOMES.fullmatch(name):
            self._open_with_folders(real)
        else:
            self._open(real)
        if not _HOMES.fullmatch(name):
            self.caches.add(self.variables[name])

    def _open_with_folders(self, real: str, *, hidden_only: bool = False) -> None:
        """A program may remove its folder as a whole, which it would refuse to do to a link."""
        self._open(real)
        for entry in entries(real):
            if entry.is_dir(follow_symlinks=False) and (entry.name.startswith(".") or not hidden_only):
                if not self._copies_up and _REFILLED.fullmatch(entry.name):
                    with suppress(OSError):
                        os.unlink(self._top + entry.path)
                elif len(entries(entry.path)) <= _MOST_ENTRIES:
                    self._open(entry.path)

    def _open(self, real: str) -> None:
        """Make the stand-in a true folder, which holds a link to each of the user's entries."""
        if real in self._opened or self._is_granted(os.path.realpath(real)):
            return
        above = os.path.dirname(real)
        if above != real and any(is_inside(above, folder) for folder in self._opened):
            self._open(above)
            if above not in self._opened:  # it leads to a granted folder, and nothing is made through it
                return
        path = self._top + real
        if os.path.islink(path):
            os.unlink(path)
        os.makedirs(path, mode=0o700, exist_ok=True)
        link_entries(real, path)
        for entry in entries(real):
            with suppress(OSError):
                if _is_small_database(entry) and not self._is_granted(entry.path):
                    os.unlink(self._top + entry.path)
                    copy_file(entry.path, self._top + entry.path)
        self._opened.add(real)

    def _is_granted(self, real: str) -> bool:
        return any(is_inside(real, path) for path in self._granted)


def _is_small_database(entry: os.DirEntry[str]) -> bool:
    """SQLite follows a link by itself, and would then ask to write to the user's own file."""
    if not entry.is_file(follow_symlinks=False) or entry.stat().st_size > _MOST_DATABASE_BYTES:
        return False
    if not re.search(r"db$|sqlite|cache", entry.name):  # opening a file in a synced folder can download it
        return False
    with open(entry.path, "rb") as file:
        return file.read(6) == b"SQLite"
