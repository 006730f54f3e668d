"""Copying a project: sources and build outputs are copied, and dependencies are linked."""

import contextlib
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.languages import language_of
from fixvote.support.git import git

# Tools make these again, and most hold absolute paths into the user's tree.
_LEFT_OUT = frozenset(
    {".git", ".hg", ".tox", ".nox", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".gradle"}
)
_BUILD_OUTPUTS = frozenset(
    {"target", "build", "_build", "dist", "out", "bin", "obj", ".next", ".cache", ".turbo", "coverage"}
)
# Runners write these inside node_modules.
_NODE_CACHES = frozenset({".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".package-lock.json"})
_CONFIGURED_BUILD = ("CMakeCache.txt", "build.ninja")
MAX_IGNORED_FILES = 10_000
MAX_IGNORED_BYTES = 1_000_000_000


@dataclass
class Inventory:
    """Where everything went, by paths from the root."""

    sources: list[str] = field(default_factory=list)  # files that git does not ignore
    folders: list[str] = field(default_factory=list)  # folders that git does not ignore
    dependencies: list[str] = field(default_factory=list)  # linked
    large: list[str] = field(default_factory=list)  # linked because of their size


def copy_tree(root: Path, copy: Path, *, avoid: Path, check_time: Callable[[], object]) -> Inventory:
    return _Copier(str(root), str(copy), str(avoid), check_time).run()


class _Copier:
    """Paths are strings here, because pathlib would double the time for a large tree."""

    def __init__(self, root: str, copy: str, avoid: str, check_time: Callable[[], object]) -> None:
        self.root, self.copy, self.avoid, self.check_time = root, copy, avoid, check_time
        listing = git(
            Path(root), "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        )
        self.ignored = {os.fsdecode(name).rstrip("/") for name in (listing or b"").split(b"\0")}
        self.inventory = Inventory()
        self.batches: list[list[str]] = []
        self.configured: list[str] = []

    def run(self) -> Inventory:
        self.folder("", ignored=False)
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            list(pool.map(self.files, self.batches))
        for name in self.configured:
            self.relocate(Path(self.copy, name))
        # Restoring these from the user's tree would bring the user's paths back.
        builds = tuple(self.configured)
        self.inventory.sources = [
            n for n in self.inventory.sources if language_of(n) or not n.startswith(builds)
        ]
        return self.inventory

    def folder(self, prefix: str, *, ignored: bool) -> None:
        self.check_time()
        os.mkdir(f"{self.copy}/{prefix}")
        entries = _entries(f"{self.root}/{prefix}")
        if any(entry.name in _CONFIGURED_BUILD for entry in entries):
            self.configured.append(prefix)
        if not ignored:
            self.inventory.folders.append(prefix.rstrip("/"))
        batch = []
        for entry in entries:
            name = prefix + entry.name
            hidden = ignored or name in self.ignored
            if entry.name in _LEFT_OUT or entry.path == self.avoid:
                continue
            if entry.is_symlink():
                self.symlink(name)
            elif entry.is_dir():
                self.subfolder(entry, name, ignored=hidden, weigh=hidden and not ignored)
            elif entry.is_file() and hidden and entry.stat().st_size > MAX_IGNORED_BYTES:
                self.link(name, self.inventory.large)
            elif entry.is_file():
                batch.append(name)
                if not hidden:
                    self.inventory.sources.append(name)
        self.batches.append(batch)

    def subfolder(self, entry: os.DirEntry[str], name: str, *, ignored: bool, weigh: bool) -> None:
        if entry.name == "node_modules":
            self.inventory.dependencies.append(name)
            self.packages(name)
        elif os.path.exists(f"{entry.path}/pyvenv.cfg") or os.path.exists(f"{entry.path}/conda-meta"):
            self.link(name, self.inventory.dependencies)
        elif not weigh or not _is_large(entry.path):
            self.folder(f"{name}/", ignored=ignored)
        elif not _is_build_output(Path(entry.path)):
            self.link(name, self.inventory.large)

    def packages(self, name: str) -> None:
        """Link each package, so that a workspace's own links lead to the copy and caches stay in it."""
        os.mkdir(f"{self.copy}/{name}")
        for entry in _entries(f"{self.root}/{name}"):
            inner = f"{name}/{entry.name}"
            if entry.is_symlink():
                self.symlink(inner)
            elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
                self.packages(inner)
            elif entry.name not in _NODE_CACHES:
                os.symlink(entry.path, f"{self.copy}/{inner}")

    def link(self, name: str, kind: list[str]) -> None:
        kind.append(name)
        os.symlink(f"{self.root}/{name}", f"{self.copy}/{name}")

    def symlink(self, name: str) -> None:
        """A link into the project leads into the copy. One that leaves the project still does."""
        original = f"{self.root}/{name}"
        text, real = os.readlink(original), os.path.realpath(original)
        named = os.path.normpath(os.path.join(os.path.dirname(name), text))
        if os.path.isabs(named) or named.startswith(".."):
            text = self.copy + real[len(self.root) :] if f"{real}/".startswith(f"{self.root}/") else real
        os.symlink(text, f"{self.copy}/{name}")

    def files(self, names: list[str]) -> None:
        self.check_time()
        for name in names:
            try:
                copy_file(f"{self.root}/{name}", f"{self.copy}/{name}")
            except (FileNotFoundError, PermissionError):
                continue  # the tests could not read it either
            except OSError as error:
                raise BadInput(f"cannot copy {name} to {self.copy}: {error.strerror}") from None

    def relocate(self, build: Path) -> None:
        """CMake and Ninja write absolute paths, which would build the user's sources in the user's tree."""
        old, new = os.fsencode(self.root), os.fsencode(self.copy)
        for folder, _, names in os.walk(build):
            for path in (Path(folder, name) for name in names):
                if path.name == ".ninja_deps":
                    path.unlink()
                elif not path.is_symlink() and (before := path.stat()).st_size < 50_000_000:
                    data = path.read_bytes()
                    if old in data and b"\0" not in data:
                        path.chmod(before.st_mode | 0o200)
                        path.write_bytes(data.replace(old, new))
                        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def copy_file(source: str, destination: str) -> None:
    """Keeps mode and time, so that builds stay up to date, in half the system calls of `shutil.copy2`."""
    reader = os.open(source, os.O_RDONLY)
    try:
        status = os.fstat(reader)
        writer = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode & 0o777)
        try:
            left = status.st_size
            while left > 0 and (data := os.read(reader, min(left, 1 << 20))):
                left -= len(data)
                while data:
                    data = data[os.write(writer, data) :]
            os.utime(writer, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(writer)
    finally:
        os.close(reader)


def copy_repository(root: Path, copy: Path) -> None:
    """Give the copy a repository of its own, with no remotes or hooks, that borrows the user's objects."""
    queries = [word for name in ("objects", "index", "shallow") for word in ("--git-path", name)]
    found = git(root, "rev-parse", "--show-object-format", "--show-prefix", *queries)
    algorithm, prefix, *paths = os.fsdecode(found).splitlines() if found else ("", "none")
    if prefix:
        return
    objects, index, shallow = (root / path for path in paths)
    own = copy / ".git"
    for name in ("objects/info", "refs"):
        (own / name).mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    branch = git(root, "symbolic-ref", "-q", "HEAD")
    (own / "HEAD").write_bytes(b"ref: " + branch if branch else git(root, "rev-parse", "HEAD") or b"")
    (own / "packed-refs").write_bytes(git(root, "for-each-ref", "--format=%(objectname) %(refname)") or b"")
    extension = "[extensions]\nobjectformat = sha256\n" if algorithm == "sha256" else ""
    (own / "config").write_text(f"[core]\nrepositoryformatversion = {int(bool(extension))}\n{extension}")
    for path in (index, shallow, *index.parent.glob("sharedindex.*")):
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(path, own / ("index" if path == index else path.name))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, PermissionError):
        return []


def _is_large(folder: str) -> bool:
    count, size, stack = 0, 0, [folder]
    while stack and count <= MAX_IGNORED_FILES and size <= MAX_IGNORED_BYTES:
        for entry in _entries(stack.pop()):
            if not entry.is_dir(follow_symlinks=False):
                count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
            elif entry.name != "node_modules":
                stack.append(entry.path)
    return count > MAX_IGNORED_FILES or size > MAX_IGNORED_BYTES


def _is_build_output(folder: Path) -> bool:
    marked = any((folder / name).exists() for name in (*_CONFIGURED_BUILD, "CACHEDIR.TAG"))
    return marked or folder.name in _BUILD_OUTPUTS or folder.name.startswith("build")
