"""The scratch copy in which tests run, kept warm from one candidate to the next."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from fixvote.errors import BadInput
from fixvote.source.patch import Change
from fixvote.support.storage import cache_folder
from fixvote.testing.copying import copy_file, copy_repository, copy_tree


class Scratch:
    def __init__(self, root: Path, check_time: Callable[[], object]) -> None:
        self.root = root
        home = cache_folder("scratch").resolve()
        with FileLock(home / "lock"):  # a new folder must not look abandoned
            self.folder = Path(tempfile.mkdtemp(dir=home, prefix="run-"))
            # The system frees this lock when its process dies, however that happens.
            self._lock = FileLock(f"{self.folder}.lock", thread_local=False)
            self._lock.acquire()
            _remove_abandoned(home)
        self.copy = self.folder / "tree" / (root.name or "root")
        self.bytecode = self.folder / "bytecode"
        try:
            self.copy.parent.mkdir()
            self.inventory = copy_tree(root, self.copy, avoid=home.parent, check_time=check_time)
            copy_repository(root, self.copy)
        except BaseException:
            self.close()
            raise
        self._signatures = {name: self._signature(name) for name in self.inventory.sources}
        self._originals: dict[str, bytes] = {}
        self._written: dict[str, bytes] = {}
        self._listings: dict[str, set[str]] = {}
        self._stamp = 0

    def close(self) -> None:
        _remove(self.folder)
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def hold(self, changes: Sequence[Change]) -> None:
        """Make the copy the user's tree with these changes, undoing what the last run did to its sources."""
        wanted = dict(self._originals)
        for change in changes:
            name = self.name_of(change.path)
            self._originals.setdefault(name, change.before)
            wanted[name] = change.after
        self._remove_litter()
        damaged = {name for name, signature in self._signatures.items() if self._signature(name) != signature}
        for name in damaged - wanted.keys():
            # With its old time, so that a build output that git does not ignore is made again.
            with contextlib.suppress(OSError):
                copy_file(str(self.root / name), str(self._vacate(name)))
            self._signatures[name] = self._signature(name)
        due = {
            name: data for name, data in wanted.items() if name in damaged or self._written.get(name) != data
        }
        if due:
            # Later than any build output, and in a second of its own: some caches compare only whole seconds.
            self._stamp = max(int(time.time()), self._stamp) + 1
        for name, data in due.items():
            self._write(name, data)

    def settle(self) -> None:
        """Keep what the first runs left among the sources, such as build outputs. Later litter is removed."""
        self._listings = {name: self._listing(name) for name in self.inventory.folders}

    def name_of(self, path: Path) -> str:
        if not (real := path.resolve()).is_relative_to(self.root):
            raise BadInput(f"{path} is outside {self.root}, so a change to it cannot be tested")
        name = real.relative_to(self.root).as_posix()
        for linked in (*self.inventory.dependencies, *self.inventory.large):
            if f"{name}/".startswith(f"{linked}/"):
                raise BadInput(f"{name} is in {linked}, which is not copied, so it is never patched")
        return name

    def _vacate(self, name: str) -> Path:
        path = self.copy / name
        # A test may have put a link in a folder's place, and nothing may be written through it.
        for folder in reversed(Path(name).parents):
            if (self.copy / folder).is_symlink() or (self.copy / folder).is_file():
                (self.copy / folder).unlink()
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove(path)
        return path

    def _write(self, name: str, data: bytes) -> None:
        path = self._vacate(name)
        path.write_bytes(data)
        with contextlib.suppress(OSError):
            shutil.copymode(self.root / name, path)
        os.utime(path, (self._stamp, self._stamp))
        self._written[name] = data
        self._signatures[name] = self._signature(name)

    def _signature(self, name: str) -> tuple[int, int, int] | None:
        try:
            status = os.lstat(f"{self.copy}/{name}")
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size, status.st_mode

    def _listing(self, name: str) -> set[str]:
        try:
            return set(os.listdir(f"{self.copy}/{name}"))
        except OSError:
            return set()

    def _remove_litter(self) -> None:
        for name, listing in self._listings.items():
            new = self._listing(name) - listing - {"__pycache__"}
            if new and (folder := self.copy / name).resolve() == folder:
                for entry in new:
                    _remove(folder / entry)


def _remove_abandoned(home: Path) -> None:
    for folder in {path.with_suffix("") for path in home.glob("run-*")}:
        with contextlib.suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
            _remove(folder)
            Path(f"{folder}.lock").unlink(missing_ok=True)


def _remove(path: Path) -> None:
    """Remove a file or a folder, following no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # tests and Go's module cache leave read-only folders
        for folder, names, _ in os.walk(path):
            for inner in (Path(folder, name) for name in (".", *names)):
                with contextlib.suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
