"""The scratch copy in which tests run, kept warm from one candidate to the next."""

import contextlib
import os
import secrets
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from fixvote.errors import BadInput
from fixvote.sandbox.copying import copy_repository
from fixvote.sandbox.mirror import Mirror
from fixvote.sandbox.placement import neutral_folder
from fixvote.source.patch import Change
from fixvote.support.storage import cache_folder


class Scratch:
    def __init__(
        self,
        root: Path,
        check_time: Callable[[], object],
        cwd: Path | None = None,
        commands: Sequence[str] = (),
    ) -> None:
        """`commands` will run in `cwd`. What they name outside the project is copied too."""
        self.root, cwd = root, cwd or root
        home = cache_folder("scratch").resolve()
        # Random letters could spell a name that a tool ignores, such as "lib".
        self._entry = home / f"run-{secrets.randbelow(10**12):012}"
        with FileLock(home / "lock"):  # a new folder must not look abandoned
            # The system frees this lock when its process dies, however that happens.
            self._lock = FileLock(f"{self._entry}.lock", thread_local=False)
            self._lock.acquire()
            _remove_abandoned(home)
        try:
            place = neutral_folder(home, root, cwd, commands)
            self.folder = self._entry if place == home else place / f"fixvote-{self._entry.name}"
            if self.folder != self._entry:
                self._entry.symlink_to(self.folder)  # so that a later job finds an abandoned copy
            self.folder.mkdir(mode=0o700)
            self.bytecode = self.folder / "bytecode"
            self.mirror = Mirror(root, self.folder / "fs", (home.parent, self.folder), check_time)
            self.copy, self.inventory = Path(f"{self.mirror.top}{root}"), self.mirror.inventory
            self.mirror.build(cwd, commands)
            copy_repository(root, self.copy)
        except BaseException:
            self.close()
            raise
        self._signatures = {name: self._signature(name) for name in self.inventory.sources}
        self._originals: dict[str, bytes | None] = {}
        self._written: dict[str, bytes | None] = {}
        self._listings: dict[str, set[str]] = {}
        self._stamp = 0

    def close(self) -> None:
        _remove_entry(self._entry)
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def start_before(self, changes: Sequence[Change]) -> None:
        """Take the old side of these changes for the user's files, which may hold the new side already."""
        self._originals |= {self.name_of(change.path): change.old for change in changes}

    def original(self, path: Path) -> bytes:
        """A file as the copy holds it with no changes."""
        name = self.name_of(path)
        return (self._originals[name] or b"") if name in self._originals else path.read_bytes()

    def hold(self, changes: Sequence[Change]) -> None:
        """Make the copy the user's tree with these changes, undoing what the last run did to its sources."""
        wanted = dict(self._originals)
        for change in changes:
            name = self.name_of(change.path)
            self._originals.setdefault(name, change.before if change.path.exists() else None)
            wanted[name] = change.new
        self._remove_new_files()
        damaged = {name for name, signature in self._signatures.items() if self._signature(name) != signature}
        for name in damaged - wanted.keys():
            # The file gets its old time back, so a build output that git does not ignore is made again.
            with contextlib.suppress(OSError):
                self._vacate(name)
                self.mirror.restore(name)
            self._signatures[name] = self._signature(name)
        due = {
            name: data
            for name, data in wanted.items()
            if name in damaged or self._written.get(name, ()) != data
        }
        if due:
            # Some caches compare only whole seconds, so each version gets a new one, later than any build.
            self._stamp = max(int(time.time()), self._stamp) + 1
        for name, data in due.items():
            self._write(name, data)

    def settle(self) -> None:
        """Keep the files that the first runs made, such as build outputs. Later new files are removed."""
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

    def _write(self, name: str, data: bytes | None) -> None:
        """None removes the file."""
        path = self._vacate(name)
        if data is not None:
            path.write_bytes(self.mirror.adapted(name, data))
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

    def _remove_new_files(self) -> None:
        for name, listing in self._listings.items():
            new = self._listing(name) - listing - {"__pycache__"}
            if new and (folder := self.copy / name).resolve() == folder:
                for entry in new:
                    _remove(folder / entry)


def _remove_abandoned(home: Path) -> None:
    for folder in {path.with_suffix("") for path in home.glob("run-*")}:
        with contextlib.suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
            _remove_entry(folder)
            Path(f"{folder}.lock").unlink(missing_ok=True)


def _remove_entry(entry: Path) -> None:
    """Remove a job's folder from the cache, or the link there and the folder that it leads to."""
    if entry.is_symlink() and (folder := entry.readlink()).name == f"fixvote-{entry.name}":
        _remove(folder)
    _remove(entry)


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
