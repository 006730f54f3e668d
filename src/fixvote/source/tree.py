"""The content of a project's files at one moment, to tell later whether a proof still holds for them."""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from fixvote.errors import BadInput
from fixvote.source.languages import language_of
from fixvote.source.patch import Change
from fixvote.source.roles import is_vendored_path
from fixvote.source.untracked import LITTER, sorted_out
from fixvote.support.git import git, project_root
from fixvote.support.storage import cache_folder, state_folder

_SETTINGS = re.compile(r"(^|/)\.env(\.[^/]*)?$|\.(toml|ini|cfg|conf|ya?ml|properties)$")
_MAX_HASHED_BYTES = 20_000_000
_FILES_NAMED = 5


class TreeChanged(BadInput):
    """The files are no longer those that a patch was proved with."""


@dataclass(frozen=True)
class Tree:
    root: Path
    files: Mapping[str, str]  # each file's mode and hash, as git writes them
    outputs: tuple[str, ...]  # the files and folders that fixvote's own run writes to

    @staticmethod
    def of(folder: Path) -> "Tree":
        """The project that holds the folder. A repository that ignores the folder knows nothing of it."""
        root = folder.resolve() if git(folder, "check-ignore", ".") else project_root(folder)
        paths = (path.resolve() for path in _own_outputs())
        outputs = {path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)}
        return Tree(root, dict(_files(root)), tuple(sorted(outputs)))

    def counts(self, name: str) -> bool:
        return not f"{name}/".startswith(tuple(f"{output}/" for output in self.outputs))

    def changes(self) -> str | None:
        """Names the files that were edited, added or deleted since, if there are any."""
        now = Tree.of(self.root)
        differing = {name for name, _ in self.files.items() ^ now.files.items()}
        names = sorted(name for name in differing if self.counts(name) and now.counts(name))
        more = f" and {len(names) - _FILES_NAMED} more" * (len(names) > _FILES_NAMED)
        return f"{', '.join(names[:_FILES_NAMED])}{more} changed since the tests ran" if names else None

    def check(self, advice: str) -> None:
        if changes := self.changes():
            raise TreeChanged(
                f"{changes}, so the patch is no longer verified, and nothing was written; {advice}"
            )

    def has_work(self) -> bool:
        """Whether any file that counts differs from the last commit."""
        status = git(self.root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all") or b""
        lines = os.fsdecode(status).split("\0")[:-1]
        return any(self.counts(line[3:]) and (line[0] != "?" or line[3:] in self.files) for line in lines)

    def digest(self, changes: Iterable[Change]) -> str:
        """A name for the content of the tree with these changes, whatever its files now hold."""
        files = {name: value.partition(" ")[2] for name, value in self.files.items() if self.counts(name)}
        for change in changes:
            name = os.path.relpath(change.path, self.root)
            files[name] = "" if change.deletes else _hash(change.after, "sha1")
        return hashlib.sha256(ascii(sorted(each for each in files.items() if each[1])).encode()).hexdigest()

    def older_than(self, time_ns: int) -> "Tree":
        """The tree without the files that were written since then."""
        files = self.files.items()
        return replace(self, files={n: v for n, v in files if (self.root / n).lstat().st_mtime_ns <= time_ns})


def _files(root: Path) -> Iterator[tuple[str, str]]:
    if (root / ".git").exists() and (algorithm := git(root, "rev-parse", "--show-object-format")):
        yield from _listed(root, algorithm.decode().strip())
        return
    # With an empty repository elsewhere, git lists a plain folder by the same rules.
    with tempfile.TemporaryDirectory() as empty:
        git(Path(empty), "init", "--quiet", "--bare", "--template=")
        yield from _listed(root, "sha1", f"--git-dir={empty}", "--work-tree=.")


def _listed(root: Path, algorithm: str, *where: str) -> Iterator[tuple[str, str]]:
    """The index has the hash of every unchanged file, so only the others are read."""

    def listing(*flags: str) -> list[str]:
        if (found := git(root, *where, "ls-files", "-z", *flags)) is None:
            raise BadInput(f"git cannot list the files in {root}; `git status` may say why")
        return os.fsdecode(found).split("\0")[:-1]

    others = ("--others", "--exclude-standard")
    untracked = sorted_out(root, listing(*others, f"--exclude-from={LITTER}"))
    for name in untracked.bulk:
        with suppress(OSError):
            yield name, _unread(os.lstat(f"{root}/{name}"))
    unknown = {*listing("--modified"), *untracked.own}
    unknown.update(filter(_is_written_by_hand, listing(*others, "--ignored", "--directory")))
    for line in listing("--stage", "-v"):
        entry, _, name = line.partition("\t")
        # Git does not look at a file that is marked as unchanged, nor inside a submodule.
        if entry[0] != "H" or entry[2:8] == "160000":
            unknown.add(name)
        elif name not in unknown:
            yield name, entry[2:-2]
    for name in unknown:
        with suppress(OSError):  # the file is gone, or the tests cannot read it either
            if (root / name / ".git").exists() and not (root / name).is_symlink():
                yield from ((f"{name.rstrip('/')}/{inner}", value) for inner, value in _files(root / name))
            elif value := _described(root / name, algorithm):
                yield name, value


def _is_written_by_hand(ignored: str) -> bool:
    return bool(language_of(ignored) or _SETTINGS.search(ignored)) and not is_vendored_path(ignored)


def _described(path: Path, algorithm: str) -> str | None:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        mode, data = "120000", os.fsencode(path.readlink())
    elif not stat.S_ISREG(status.st_mode):
        return None
    elif status.st_size > _MAX_HASHED_BYTES:
        return _unread(status)
    else:
        mode, data = "100755" if status.st_mode & stat.S_IXUSR else "100644", path.read_bytes()
    return f"{mode} {_hash(data, algorithm)}"


def _unread(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns}"


def _hash(data: bytes, algorithm: str) -> str:
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(data), data)).hexdigest()


def _own_outputs() -> Iterator[Path]:
    """The folders of fixvote, and the files that its pipeline's output goes to, by redirection or `tee`."""
    for folder in (cache_folder, state_folder):
        with suppress(OSError):
            yield folder()
    for pid in psutil.pids() if hasattr(os, "getpgid") else ():
        with suppress(psutil.Error, OSError):
            if os.getpgid(pid) == os.getpgrp():
                process = psutil.Process(pid)
                files, is_tee = process.open_files(), process.name() == "tee"
                yield from (Path(file.path) for file in files if file.fd in (1, 2) or (is_tee and file.fd))
