"""Reading commits and files from git, whatever kind of clone it is."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.support.git import git, git_command, git_environment
from fixvote.support.text import decode

# `git replace` is ignored, because results are stored under the hashes of the real commits.
_UNREPLACED = "--no-replace-objects"
_SHA256_CONFIG = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"


class NoRepository(BadInput):
    """The folder is in no git repository."""


class Missing(Exception):
    """The clone lacks an object, as partial clones do."""


@dataclass(frozen=True)
class Clone:
    folder: Path
    own: Path  # the git folder of this work tree
    common: Path  # the git folder that all work trees share
    head: str | None

    @property
    def boundary(self) -> str:
        """The commits at which a shallow clone's history is cut, or "" for a full clone."""
        with suppress(OSError):
            return (self.common / "shallow").read_text()
        return ""


@dataclass(frozen=True)
class Commit:
    hash: str
    tree: str
    parents: tuple[str, ...]
    message: str


@dataclass(frozen=True)
class ChangedFile:
    path: str
    before: str | None  # the hash of its content; None if there was no such file
    after: str | None


def find_clone(folder: Path) -> Clone:
    folder = folder.resolve()
    places = git(folder, "rev-parse", "--absolute-git-dir", "--git-common-dir")
    if places is None:
        if (folder / ".git").exists():
            raise NoRepository(f"git refuses to read {folder} (`git status` there says why)")
        raise NoRepository(f"{folder} is {'not a git repository' if folder.exists() else 'not there'}")
    own, common = ((folder / os.fsdecode(line)).resolve() for line in places.splitlines())
    head = git(folder, _UNREPLACED, "rev-parse", "--verify", "--quiet", "HEAD^{commit}")
    return Clone(folder, own, common, head.decode().strip() if head else None)


def ancestry(clone: Clone) -> dict[str, list[str]]:
    """Every commit that HEAD descends from, newest first, with its parents."""
    if clone.head is None:
        return {}
    listing = git(clone.folder, _UNREPLACED, "rev-list", "--parents", clone.head, "--")
    if listing is None:
        raise BadInput(f"git cannot read the history of {clone.folder} (`git fsck` there says why)")
    return {commit: parents for commit, *parents in map(str.split, listing.decode().splitlines())}


@contextmanager
def isolated_view(clone: Clone) -> Iterator[Path]:
    """An empty repository that sees the clone's objects and none of its settings.

    In a partial clone, git fetches a missing object or exits. Through this view it reports it as missing.
    """
    import tempfile  # slow to import, and not needed while the index is up to date

    with tempfile.TemporaryDirectory(prefix="fixvote-") as name:
        # Not `git init`, which would take the hash algorithm from the user's defaults.
        view = Path(name)
        for folder in ("objects/info", "refs"):
            (view / folder).mkdir(parents=True)
        (view / "HEAD").write_text("ref: refs/heads/main\n")
        (view / "config").write_text(_SHA256_CONFIG if len(clone.head or "") == 64 else "")
        (view / "objects/info/alternates").write_bytes(os.fsencode(clone.common / "objects") + b"\n")
        yield view


class Objects:
    """Reads from a repository that `isolated_view` made, through one git process."""

    def __init__(self, view: Path, most_bytes: int) -> None:
        self._view, self._most_bytes = view, most_bytes
        self._reader = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        command = git_command(self._view, "--git-dir=.", "cat-file", "--batch")
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, env=git_environment())

    def close(self) -> None:
        self._reader.kill()
        with suppress(OSError):
            self._reader.__exit__(None, None, None)

    def read(self, name: str) -> bytes:
        """An object's content, cut one byte past the size limit."""
        assert self._reader.stdin and self._reader.stdout
        self._reader.stdin.write(f"{name}\n".encode())
        self._reader.stdin.flush()
        header = self._reader.stdout.readline().split()
        if len(header) == 2:
            raise Missing(name)
        size = int(header[2]) if header else 0
        data = self._reader.stdout.read(min(size, self._most_bytes + 1))
        if size > self._most_bytes or not self._reader.stdout.read(1):
            # Git must be restarted: it is still writing a huge object, or has exited on a damaged one.
            self.close()
            self._reader = self._start()
            if size <= self._most_bytes:
                raise Missing(name)
        return data

    def commit(self, name: str) -> Commit:
        header, _, message = self.read(name).partition(b"\n\n")
        fields = [line.partition(" ")[::2] for line in header.decode("latin-1").split("\n")]
        parents = tuple(value for field, value in fields if field == "parent")
        return Commit(name, fields[0][1], parents, decode(message, dict(fields).get("encoding", "utf-8"))[0])

    def changed_files(self, commits: Sequence[Commit]) -> dict[str, list[ChangedFile]]:
        """The plain files that each commit changes against its first parent. Unreadable ones are left out."""
        lines = "".join(f"{commit.hash} {commit.parents[0]}\n" for commit in commits)
        options = ("--stdin", "--always", "-r", "--raw", "-z", "--no-renames", "--no-abbrev")
        output = git(self._view, "--git-dir=.", "diff-tree", *options, stdin=lines.encode())
        if output is not None:
            return _parse_changes(output)
        changes: dict[str, list[ChangedFile]] = {}
        # One missing tree fails the whole command, so the commits are retried one at a time.
        for commit in commits if len(commits) > 1 else ():
            with suppress(Missing):
                self.read(commit.tree)  # this finds most missing trees without starting a process
                changes |= self.changed_files([commit])
        return changes


def _parse_changes(output: bytes) -> dict[str, list[ChangedFile]]:
    changes: dict[str, list[ChangedFile]] = {}
    files: list[ChangedFile] = []
    fields = iter(output.split(b"\0")[:-1])
    for field in fields:
        if not field.startswith(b":"):
            files = changes[field.decode()] = []
            continue
        old_mode, new_mode, old, new, _ = field[1:].decode().split()
        path = decode(next(fields))[0]
        # Other modes are links and submodules.
        before, after = (old if old_mode[:3] == "100" else None), (new if new_mode[:3] == "100" else None)
        if before != after:
            files.append(ChangedFile(path, before, after))
    return changes
