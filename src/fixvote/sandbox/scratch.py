"""A run's own folders: the copy of the project, a temporary folder, and the stand-in for the home folder."""

import contextlib
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from fixvote.errors import BadInput
from fixvote.sandbox.caches import Caches, is_compiled
from fixvote.sandbox.copying import copy_repository
from fixvote.sandbox.folders import is_inside, remove
from fixvote.sandbox.footprint import Footprint
from fixvote.sandbox.mirror import Mirror
from fixvote.sandbox.placement import neutral_folder, temporary_place
from fixvote.sandbox.policy import Access, Policy, Refusal, Way, is_watched
from fixvote.sandbox.pristine import Pristine
from fixvote.sandbox.stand_in import StandIn
from fixvote.source.patch import Change, is_linked
from fixvote.support.storage import cache_folder

_TEMPORARY = "fv-"


class Scratch:
    def __init__(
        self,
        root: Path,
        check_time: Callable[[], object],
        cwd: Path | None = None,
        commands: Sequence[str] = (),
        access: Access = Access(),  # noqa: B008
        way: Way = "none",
        tools: Footprint = Footprint(),  # noqa: B008
    ) -> None:
        """`commands` will run in `cwd`. What they name outside the project is copied too."""
        self.root, cwd = root, cwd or root
        if not cwd.resolve().is_relative_to(root):
            raise BadInput(f"{cwd} is outside {root}")
        self._start: dict[str, bytes | None] = {}  # where the copy starts from other files than the user's
        self._originals: dict[str, bytes | None] = {}
        self._written: dict[str, bytes | None] = {}
        self._stamp, self.made_at = 0, time.time()
        home = cache_folder("scratch").resolve()
        # Random letters could spell a name that a tool ignores, such as "lib".
        self._entry = home / f"run-{secrets.randbelow(10**12):012}"
        with FileLock(home / "lock"):  # a new folder must not look abandoned
            # The system frees this lock when its process dies, however that happens.
            self._lock = FileLock(f"{self._entry}.lock", thread_local=False)
            self._lock.acquire()
            _remove_abandoned(home)
        try:
            place = neutral_folder(home, root, cwd, commands, tools)
            self.folder = self._entry if place == home else place / f"fixvote-{self._entry.name}"
            if self.folder != self._entry:
                self._entry.symlink_to(self.folder)  # so that a later job finds an abandoned copy
            self.folder.mkdir(mode=0o700)
            self.bytecode, self.exchange = self.folder / "bytecode", self.folder / "exchange"
            self.temporary = Path(tempfile.mkdtemp(prefix=_TEMPORARY, dir=temporary_place(root)))
            (self.folder / "tmp").symlink_to(self.temporary)  # so that it is removed with an abandoned copy
            self.mirror = Mirror(root, self.folder / "fs", (home.parent, self.folder), tools, check_time)
            self.copy, self.inventory = Path(f"{self.mirror.top}{root}"), self.mirror.inventory
            self.mirror.build(cwd, commands)
            self.cwd = self.copy / cwd.resolve().relative_to(root)
            if self.cwd.resolve() != self.cwd or not self.cwd.is_dir():
                raise BadInput(f"{cwd} is not copied for the tests; run fixvote from the project's sources")
            copy_repository(root, self.copy)
            self._furnish(access, way)
        except BaseException:
            self.close()
            raise

    def _furnish(self, access: Access, way: Way) -> None:
        stand_ins = [self.mirror.top, f"{self.folder}/home"]
        own = [*stand_ins, str(self.temporary), str(self.bytecode), str(self.exchange)]
        for folder in own:
            os.makedirs(folder, exist_ok=True)
        self.policy = Policy(way, own, stand_ins, access.write, access.net, f"{self.folder}/refusals")
        self.variables = {"TMPDIR": str(self.temporary)}
        self.variables |= {name: str(self.temporary) for name in ("TMP", "TEMP") if name in os.environ}
        stand_in = None
        if way != "none":
            # A variable that names a folder in the project already leads to the copy.
            env = {name: path for name, path in os.environ.items() if self.mirror.moved(path) == path}
            stand_in = StandIn(
                stand_ins[1],
                env,
                access.write,
                self.mirror.home_names,
                self.mirror.tools,
                copies_up=is_watched(way),
            )
            self.variables |= stand_in.variables
        self._caches = Caches(self.mirror, stand_in)
        self._pristine = Pristine(lambda path: not self._is_held(path) and self._caches.is_cache(path))
        self._pristine.add(self.mirror.top)
        for folder in (stand_ins[1], str(self.temporary), f"{self.copy}/.git"):
            self._pristine.add(folder, save=True)

    def close(self) -> None:
        _remove_entry(self._entry)
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def start_before(self, changes: Sequence[Change]) -> None:
        """Take the old side of these changes for the user's files, which may hold the new side already."""
        # Where a link has taken a file's place, the file is put back. What the link leads to is left alone.
        linked = (c.path for c in changes if c.path.is_relative_to(self.root) and is_linked(c.path))
        self._originals |= dict.fromkeys(path.relative_to(self.root).as_posix() for path in linked)
        self._start |= {self.name_of(change.path): change.old for change in changes}
        self._originals |= self._start

    def start_like(self, other: "Scratch") -> None:
        self._originals |= other._start

    def original(self, path: Path) -> bytes:
        """A file as the copy holds it with no changes."""
        name = self.name_of(path)
        return (self._originals[name] or b"") if name in self._originals else path.read_bytes()

    def hold(self, changes: Sequence[Change]) -> None:
        """Make the copy the user's tree with these changes, undoing all that the last run did."""
        wanted = dict(self._originals)
        for change in changes:
            name = self.name_of(change.path)
            self._originals.setdefault(name, change.before if change.path.exists() else None)
            wanted[name] = change.new
        for path in self._pristine.restore(keeps=self._caches.is_tools):
            if (name := path.removeprefix(f"{self.copy}/")) in wanted:
                self._written.pop(name, None)
                continue
            # The file gets its old time back, so a build output that git does not ignore is made again.
            with contextlib.suppress(OSError):
                self.mirror.restore(path.removeprefix(self.mirror.top))
            self._pristine.note(path)
        due = {name: data for name, data in wanted.items() if self._written.get(name, ()) != data}
        if due:
            # Some caches compare only whole seconds, so each version gets a new one, later than any build.
            self._stamp = max(int(time.time()), self._stamp) + 1
        for name, data in due.items():
            self._write(name, data)

    @contextlib.contextmanager
    def keeping_times(self) -> Iterator[None]:
        """Files that are first changed in this block get their old times back after it.

        One may be a build's output, which would otherwise always seem as new as a candidate.
        """
        earlier = set(self._originals)
        yield
        self.hold(())
        for name in self._originals.keys() - earlier:
            del self._originals[name], self._written[name]
            with contextlib.suppress(OSError):
                status = (self.root / name).stat()
                os.utime(self.copy / name, ns=(status.st_atime_ns, status.st_mtime_ns))
            self._pristine.note(str(self.copy / name))

    def written(self) -> set[str]:
        """The files and folders of the copy that the last run made or changed."""
        paths = (*self._pristine.new(), *self._pristine.changed())
        return {path for path in paths if is_inside(path, self.mirror.top)}

    def keep_builds(self) -> None:
        """Keep what the last run has compiled, so that later builds are incremental."""
        for path in self._pristine.new():
            if path.startswith(self.mirror.top) and is_compiled(path):
                self._pristine.leave(path)

    def keep_all(self) -> None:
        """Start later runs from the folders as they are now, since a warm process is using them."""
        self.keep_builds()
        for path in [*self._pristine.new(), *self._pristine.changed()]:
            if not self._caches.is_tools(path):
                self._pristine.add(path, save=True)

    def copy_packages_written(self, refusals: Collection[Refusal]) -> bool:
        """Node runs a linked package from its real path, so one that writes beside itself needs a copy.

        Returns whether one was made. Most projects need none, and it takes seconds.
        """
        wanted = [
            folder
            for folder in self.mirror.linked_packages
            if any(is_inside(refusal.target, folder) for refusal in refusals if refusal.kind == "write")
        ]
        return self._copy_packages(wanted)

    def copy_packages(self) -> bool:
        """A linked package that finds the project from its own real path finds the user's, and not the copy.

        Returns whether any was linked.
        """
        return self._copy_packages(sorted(self.mirror.linked_packages))

    def copy_packages_like(self, other: "Scratch") -> None:
        self._copy_packages(sorted(self.mirror.linked_packages - other.mirror.linked_packages))

    def names_the_original(self, text: str) -> bool:
        """Whether a stack trace in the text passes through one of the user's own source files."""
        places = re.findall(rf"(?:[ (]|file://){re.escape(str(self.root))}/([^:\n]{{1,300}}):\d", text)
        return bool(places) and not set(places).isdisjoint(self.inventory.sources)

    def _copy_packages(self, folders: Sequence[str]) -> bool:
        for folder in folders:
            self.hold(())  # nothing may be written through a link that the run left
            self.mirror.copy_packages(folder)
            self._pristine.add(self.mirror.top + folder)
        return bool(folders)

    def has_source(self, *endings: str) -> bool:
        return any(name.endswith(endings) for name in self.inventory.sources)

    def link_around(self, path: Path) -> str | None:
        """The folder that holds this path and is linked, if the path was not copied."""
        linked = (*self.inventory.dependencies, *self.inventory.large)
        return next((name for name in linked if path.is_relative_to(self.root / name)), None)

    def name_of(self, path: Path) -> str:
        if (name := str(path).removeprefix(f"{self.root}/")) in self._originals:
            return name
        if not (real := path.resolve()).is_relative_to(self.root):
            raise BadInput(f"{path} is outside {self.root}, so a change to it cannot be tested")
        name = real.relative_to(self.root).as_posix()
        if linked := self.link_around(real):
            raise BadInput(f"{name} is in {linked}, which is not copied, so it is never patched")
        return name

    def _is_held(self, path: str) -> bool:
        return path.removeprefix(f"{self.copy}/") in self._written

    def _write(self, name: str, data: bytes | None) -> None:
        """None removes the file."""
        path = self.copy / name
        # A test may have put a link in a folder's place, and nothing may be written through it.
        for folder in reversed(Path(name).parents):
            if (self.copy / folder).is_symlink() or (self.copy / folder).is_file():
                (self.copy / folder).unlink()
        path.parent.mkdir(parents=True, exist_ok=True)
        remove(path)
        if data is not None:
            path.write_bytes(self.mirror.adapted(name, data))
            with contextlib.suppress(OSError):
                shutil.copymode(self.root / name, path)
            os.utime(path, (self._stamp, self._stamp))
        self._written[name] = data
        self._pristine.add(str(next(p for p in (path, *path.parents) if self._pristine.knows(str(p.parent)))))


def _remove_abandoned(home: Path) -> None:
    for folder in {path.with_suffix("") for path in home.glob("run-*")}:
        with contextlib.suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
            _remove_entry(folder)
            Path(f"{folder}.lock").unlink(missing_ok=True)


def _remove_entry(entry: Path) -> None:
    """Remove a job's folder from the cache, or the link there and the folder that it leads to."""
    if (entry / "tmp").is_symlink() and (temporary := (entry / "tmp").readlink()).name.startswith(_TEMPORARY):
        remove(temporary)
    if entry.is_symlink() and (folder := entry.readlink()).name == f"fixvote-{entry.name}":
        remove(folder)
    remove(entry)
