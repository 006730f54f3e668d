"""Putting a run's folders back as they were, so that what one trial does never reaches the next."""

import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from fixvote.sandbox.folders import entries, remove

Signature = tuple[int, ...]

# A clock for file times may tick this slowly, and a second change within one tick would not show.
_SLOWEST_TICK = 2 * 10**9
_MOST_SAVED_BYTES = 50_000_000


@dataclass
class _Folder:
    mode: int
    names: set[str] = field(default_factory=set)
    links: dict[str, str] = field(default_factory=dict)
    signature: Signature = ()  # empty if the folder has to be listed to know


class Pristine:
    """Knows some trees. It follows no link, since a run may have left one that leads to the user's files."""

    def __init__(self, is_cache: Callable[[str], bool] = lambda _: False) -> None:
        """What a run does in a cache is kept, unless it removes the whole."""
        self._is_cache = is_cache
        self._folders: dict[str, _Folder] = {}  # each comes before those inside it
        self._files: dict[str, Signature] = {}
        self._saved: dict[str, tuple[bytes, os.stat_result]] = {}
        self._caches: dict[str, Pristine] = {}

    def add(self, path: str, *, save: bool = False) -> None:
        """Take a path as it is now. Files that are not saved are the caller's to make again."""
        above, name = os.path.split(path)
        folder = self._folders.get(above) or _Folder(0)
        self._forget(path)
        folder.names.discard(name)
        folder.links.pop(name, None)
        try:
            status = os.lstat(path)
        except OSError:
            return
        folder.names.add(name)
        if stat.S_ISLNK(status.st_mode):
            folder.links[name] = os.readlink(path)
        elif self._is_cache(path):
            self._caches[path] = Pristine()
            self._caches[path].add(path, save=save)
        elif stat.S_ISDIR(status.st_mode):
            self._folders[path] = _Folder(stat.S_IMODE(status.st_mode))
            for entry in entries(path):
                self.add(entry.path, save=save)
        elif stat.S_ISREG(status.st_mode) and not (save and status.st_size > _MOST_SAVED_BYTES):
            self._files[path] = _signature(path)
            if save:
                with suppress(OSError), open(path, "rb") as file:
                    self._saved[path] = file.read(), status

    def knows(self, folder: str) -> bool:
        return folder in self._folders

    def leave(self, path: str) -> None:
        """From now on, what runs do to this new path is kept, unless it has taken the place of a link."""
        self._folders[os.path.dirname(path)].names.add(os.path.basename(path))

    def new(self) -> Iterator[str]:
        """What runs have added."""
        for path, folder in list(self._folders.items()):
            if os.path.realpath(path) == path:
                for entry in entries(path):
                    if entry.name not in folder.names or (
                        entry.name in folder.links and not entry.is_symlink()
                    ):
                        yield entry.path

    def changed(self) -> list[str]:
        """The files that runs have written to."""
        return [
            path
            for path, was in self._files.items()
            if _signature(path) != was and os.path.realpath(path) == path
        ]

    def restore(self, keeps: Callable[[str], bool]) -> list[str]:
        """Undo what runs did, but for the new paths that `keeps` accepts.

        Returns the files that the caller must make again, and then `note`. Their places are empty.
        """
        for path, folder in self._folders.items():
            if not folder.signature or _signature(path) != folder.signature:
                _restore_folder(path, folder, keeps)
        lost = []
        for path in [path for path, was in self._files.items() if _signature(path) != was]:
            if path in self._saved:
                _restore_file(path, *self._saved[path])
                self.note(path)
            else:
                remove(path)
                lost.append(path)
        for path, cache in self._caches.items():
            if not (os.path.isfile(path) or (not os.path.islink(path) and _has_entries(path))):
                lost += cache.restore(keeps)
        return lost

    def note(self, path: str) -> None:
        """A known file has been made again."""
        if path in self._files:
            self._files[path] = _signature(path)

    def _forget(self, path: str) -> None:
        for known in (self._files, self._saved, self._caches):
            known.pop(path, None)
        if folder := self._folders.pop(path, None):
            for name in folder.names:
                self._forget(f"{path}/{name}")


def _signature(path: str) -> Signature:
    try:
        status = os.lstat(path)
    except OSError:
        return (0,)
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode, status.st_ino


def _has_entries(folder: str) -> bool:
    with suppress(OSError), os.scandir(folder) as found:
        return any(found)
    return False


def _restore_folder(path: str, folder: _Folder, keeps: Callable[[str], bool]) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        remove(path)
        os.mkdir(path)
    if stat.S_IMODE(os.lstat(path).st_mode) != folder.mode:
        os.chmod(path, folder.mode)
    links = dict(folder.links)
    for entry in entries(path):
        if entry.name in links:
            if entry.is_symlink() and os.readlink(entry.path) == links[entry.name]:
                del links[entry.name]
            else:
                remove(entry.path)
        elif entry.name not in folder.names and not keeps(entry.path):
            remove(entry.path)
    for name, target in links.items():
        os.symlink(target, f"{path}/{name}")
    signature = _signature(path)
    folder.signature = signature if time.time_ns() - signature[0] > _SLOWEST_TICK else ()


def _restore_file(path: str, data: bytes, was: os.stat_result) -> None:
    """In place if it is still the same file, which a warm process may hold open."""
    with suppress(OSError):
        now = os.lstat(path)
        if stat.S_ISREG(now.st_mode) and (now.st_ino, now.st_nlink) == (was.st_ino, 1):
            os.chmod(path, 0o600)
        else:
            remove(path)
    with open(path, "wb") as file:
        file.write(data)
    os.chmod(path, stat.S_IMODE(was.st_mode))
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
