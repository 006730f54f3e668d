"""A stand-in for the user's home folder and caches: it shows their files, and takes a run's writes.

Most entries are links. On Linux, what a run changes through one is copied first: see `linux/copy_up.py`.
Code can tell a link from a folder, so what the project itself may use there is copied from the start.
"""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from fixvote.sandbox.copying import copy_file
from fixvote.sandbox.folders import entries, is_inside, link_entries
from fixvote.sandbox.footprint import Footprint

_HOMES = re.compile(r"HOME|XDG_\w+_HOME")
# Programs keep their own folders in these.
_BASES = (".cache", ".config", ".local/share", ".local/state", "Library/Caches")
# These tools fail if they cannot write to their cache, and can fill it again by themselves.
_REFILLED = r"uv|\.npm|\.?s?ccache|UV_CACHE_DIR|S?CCACHE_DIR|npm_config_cache"
_MOST_ENTRIES, _MOST_BYTES = 2000, 20_000_000  # of one folder that is copied


class StandIn:
    """The stand-in for `/a/b` is `top/a/b`."""

    def __init__(
        self,
        top: str,
        env: Mapping[str, str],
        granted: Sequence[str],
        names: Collection[str],
        tools: Footprint,
        *,
        copies_up: bool,
    ) -> None:
        """Entries with one of these `names` are copied."""
        self._top, self._granted, self._names, self._copies_up = top, granted, names, copies_up
        self._refilled = re.compile("|".join((_REFILLED, *tools.refilled)))
        self._opened: set[str] = set()
        self.variables: dict[str, str] = {}
        self.caches: set[str] = set()  # the folders that a variable names as a tool's own
        folders = {
            name: os.path.realpath(path)
            for name, path in {"HOME": os.path.expanduser("~"), **env}.items()
            if _HOMES.fullmatch(name) or "CACHE" in name.upper() or name in tools.folder_variables
            if os.path.isabs(path) and os.pathsep not in path and not os.path.isfile(path)
        }
        # A folder comes before those inside it.
        for name in sorted(folders, key=folders.__getitem__):
            if not self._is_granted(folders[name]):
                with suppress(OSError):
                    self._add(name, folders[name])
        for entry in (entry for folder in self._opened for entry in entries(folder)):
            with suppress(OSError):
                self._unlink_if_needed(entry)

    def _add(self, name: str, real: str) -> None:
        if not self._copies_up and self._refilled.fullmatch(name):
            os.mkdir(path := f"{self._top}/{name}")
        else:
            path = (self._top + real).rstrip("/")
            self._open(real)
        self.variables[name] = path
        if not _HOMES.fullmatch(name):
            self.caches.add(path)
        for base in _BASES if name == "HOME" else ():
            if base.startswith(".") or os.path.isdir(f"{real}/{base}"):
                self._open(os.path.join(real, base))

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
        self._opened.add(real)

    def _unlink_if_needed(self, entry: os.DirEntry[str]) -> None:
        path = self._top + entry.path
        if entry.path in self._opened or entry.is_symlink() or self._is_granted(entry.path):
            return
        if not self._copies_up and self._refilled.fullmatch(entry.name):
            os.unlink(path)
        elif entry.name.lstrip(".") in self._names and _is_small(entry):
            os.unlink(path)
            self._copy(entry)

    def _copy(self, entry: os.DirEntry[str]) -> None:
        path = self._top + entry.path
        if entry.is_symlink() or self._is_granted(entry.path) or not (entry.is_dir() or entry.is_file()):
            os.symlink(entry.path, path)
        elif entry.is_file():
            copy_file(entry.path, path)
        else:
            os.mkdir(path, entry.stat().st_mode & 0o777 | 0o700)
            for inner in entries(entry.path):
                with suppress(OSError):  # the tests could not read it either
                    self._copy(inner)

    def _is_granted(self, real: str) -> bool:
        return any(is_inside(real, path) for path in self._granted)


def _is_small(top: os.DirEntry[str]) -> bool:
    found, size = [top], 0
    for entry in found:
        size += entry.stat(follow_symlinks=False).st_size
        found += entries(entry.path) if entry.is_dir(follow_symlinks=False) else []
        if len(found) > _MOST_ENTRIES or size > _MOST_BYTES:
            return False
    return True
