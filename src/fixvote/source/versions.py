"""Finding the last version of the project that worked: the index, HEAD, or an earlier commit."""

import math
import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.languages import language_of
from fixvote.source.patch import Change, is_linked
from fixvote.source.roles import is_vendored_path
from fixvote.source.untracked import NEVER_IGNORED, untracked_in
from fixvote.support.git import git
from fixvote.support.progress import Progress
from fixvote.support.text import some_of

MOST_COMMITS = 64
_MOST_FILES = 1000  # a version that differs in more is not a recent one
_STRIDE = 4
_FILES_NAMED = 3
_RAW_FLAGS = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules")
_RAW = re.compile(rb":(\d+) (\d+) (\w+) \w+ \w+\0([^\0]+)\0")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")


@dataclass(frozen=True)
class Version:
    name: str  # for the user
    changes: tuple[Change, ...]  # that turn the user's files into it
    broken_by: str = ""  # the commit after it, where that is known to fail
    is_latest: bool = False  # only uncommitted work came after it


def resolve_revision(root: Path, revision: str) -> str:
    found = git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if not found:
        raise BadInput(f"--since {revision} is not a commit in {root}")
    return found.decode().strip()


def last_working(
    root: Path, works: Callable[[Version], bool], has_time: Callable[[], bool], since: str | None = None
) -> Version | None:
    """The newest version that works, or `since` if no later one does.

    Older commits are tried in growing strides, and then the gap is halved while there is time.
    """
    oldest = resolve_revision(root, since) if since else None
    span = [f"^{oldest}"] if oldest else []
    log = git(root, "rev-list", "--first-parent", f"--max-count={MOST_COMMITS}", "HEAD", *span, "--")
    revisions = ["", *(log or b"").decode().split()]  # the index comes first
    tried: dict[tuple[Change, ...], bool] = {(): False}

    has_staged = git(root, "diff", "--cached", "--quiet") is None
    names = {0: "the staged version" if has_staged else "the last commit", 1: "the last commit"}

    def working(number: int) -> Version | None:
        if version := _version(root, revisions[number], names.get(number, "")):
            if version.changes not in tried:
                tried[version.changes] = works(replace(version, is_latest=number <= 1))
            return version if tried[version.changes] else None
        return None

    bad, good, found = -1, len(revisions), _version(root, oldest, since or "") if oldest else None
    for number in _strides(len(revisions), has_time, known_end=found is not None):
        if version := working(number):
            good, found = number, version
            break
        bad = number
    while found and good - bad > 1 and has_time():
        middle = (good + bad) // 2
        if version := working(middle):
            good, found = middle, version
        else:
            bad = middle
    if found and good - bad == 1 and bad > 0:
        return Version(found.name, found.changes, revisions[bad])
    return found


def before_the_change(root: Path, since: str | None) -> Version | None:
    """The last commit, or `since`."""
    return _version(root, resolve_revision(root, since) if since else "HEAD", since or "the last commit")


def work_since(root: Path, since: str | None, progress: Progress) -> tuple[Change, ...]:
    """The changes from the last commit, or from `since`, to the user's files, untracked ones included."""
    if not (since or git(root, "rev-parse", "--verify", "--quiet", "HEAD")):
        raise BadInput(f"{root} has no commit to compare with; commit first, or give a PATCH")
    untracked = untracked_in(root)
    if untracked.bulk:
        names = some_of(untracked.bulk, _FILES_NAMED)
        progress.note(f"these untracked files are too large or too many, and are not compared: {names}")
    revision = resolve_revision(root, since) if since else "HEAD"
    new = set(untracked.own) - _ignored_before(root, revision, untracked.own)
    undoing = _changes_to(root, revision, map(os.fsencode, new), math.inf, set(untracked.bulk))
    if undoing is None:
        raise BadInput(f"git cannot give the files of {since or 'HEAD'}; is this a partial clone?")
    changes = (
        Change(each.path, each.after, each.before, creates=each.deletes, deletes=not each.path.exists())
        for each in undoing
    )
    return (*changes, *_turned_into_links(root, revision))


def _turned_into_links(root: Path, revision: str) -> Iterator[Change]:
    """Each file that is now a link, or lies behind one, is compared with what is found there."""
    raw = git(root, "diff", *_RAW_FLAGS, "--diff-filter=DT", revision, "--") or b""
    files = {
        root / os.fsdecode(name): blob for mode, _, blob, name in _RAW.findall(raw) if mode[:3] == b"100"
    }
    linked = {path: blob for path, blob in files.items() if is_linked(path)}
    contents = _read_blobs(root, list(linked.values())) if linked else None
    for path, old in zip(linked, contents or (), strict=False):
        real = Path(os.path.realpath(path))
        # A verdict may quote the text, so nothing is read from outside the project's files.
        is_own = real.is_relative_to(root) and ".git" not in real.relative_to(root).parts
        is_there = is_own and real.is_file() and os.access(real, os.R_OK)
        yield Change(path, old, real.read_bytes() if is_there else b"", deletes=not is_there)


def _ignored_before(root: Path, revision: str, untracked: Iterable[str]) -> set[str]:
    """Git has no record of an ignored file, so its age tells whether it was there at the revision."""
    names = [os.fsencode(name) for name in untracked if any(map(Path(name).match, NEVER_IGNORED))]
    if not names:
        return set()
    ignored = git(root, "check-ignore", "-z", "--stdin", stdin=b"\0".join(names)) or b""
    made = int(git(root, "log", "-1", "--no-show-signature", "--format=%ct", revision, "--") or 0)
    return {name for name in os.fsdecode(ignored).split("\0")[:-1] if (root / name).lstat().st_ctime < made}


def files_of(root: Path, commit: str) -> set[Path]:
    """Those that a commit changed."""
    names = git(root, "diff-tree", "-r", "--name-only", "--no-renames", "-z", f"{commit}^", commit) or b""
    return {root / os.fsdecode(name) for name in names.split(b"\0") if name}


def _strides(count: int, has_time: Callable[[], bool], *, known_end: bool) -> Iterator[int]:
    yield from range(min(count, 2))
    back = 1
    while not known_end and count > 2 and has_time():
        yield min(1 + back, count - 1)
        if 1 + back >= count - 1:
            return
        back *= _STRIDE


def _version(root: Path, revision: str, name: str) -> Version | None:
    """An empty revision is the index. None if git cannot give the version, as in a partial clone."""
    untracked = (git(root, "ls-files", "--others", "--exclude-standard", "-z") or b"").split(b"\0")
    changes = _changes_to(root, revision, filter(_may_be_run, untracked), _MOST_FILES)
    return None if changes is None else Version(name or f"commit {revision[:8]}", changes)


def _changes_to(
    root: Path, revision: str, untracked: Iterable[bytes], most_files: float, left_out: Container[str] = ()
) -> tuple[Change, ...] | None:
    raw = git(root, "diff", *_RAW_FLAGS, *filter(None, [revision]), "--")
    # Links and submodules stay as they are.
    entries = [
        entry for entry in _RAW.findall(raw or b"") if {entry[0][:3], entry[1][:3]} <= {b"100", b"000"}
    ]
    blobs = {path: blob for mode, _, blob, path in entries if int(mode) and os.fsdecode(path) not in left_out}
    added = {*(path for mode, _, _, path in entries if not int(mode)), *untracked}
    if raw is None or len(blobs) + len(added) > most_files:
        return None
    if (contents := _read_blobs(root, list(blobs.values()))) is None:
        return None
    changes: list[Change] = []
    for written, old in {**dict.fromkeys(sorted(added)), **dict(zip(blobs, contents, strict=True))}.items():
        path = root / os.fsdecode(written)
        if is_linked(path) or path.is_dir() or (path.exists() and not os.access(path, os.R_OK)):
            continue
        now = path.read_bytes() if path.is_file() else b""
        if old and (pointer := _LFS_POINTER.match(old)) and not _LFS_POINTER.match(now):
            # Nothing is fetched, so a file whose old content is not on this machine stays as it is.
            old = _lfs_content(root, pointer[1].decode())
            if old is None:
                continue
        # Git may hold the file with other line ends than it was checked out with.
        if old is not None and b"\r\n" in now and b"\r" not in old and b"\0" not in old:
            old = old.replace(b"\n", b"\r\n")
        if old is None:
            changes.append(Change(path, now, b"", deletes=True))
        elif old != now or not path.exists():
            changes.append(Change(path, now, old))
    return tuple(changes)


def _may_be_run(path: bytes) -> bool:
    """Other untracked files, such as data and local settings, may be needed by every version."""
    return language_of(os.fsdecode(path)) is not None and not is_vendored_path(os.fsdecode(path))


def _lfs_content(root: Path, digest: str) -> bytes | None:
    common = git(root, "rev-parse", "--git-common-dir") or b""
    storage = git(root, "config", "--type=path", "lfs.storage") or b"lfs"
    store = root / os.fsdecode(common.rstrip(b"\n")) / os.fsdecode(storage.rstrip(b"\n"))
    path = store / "objects" / digest[:2] / digest[2:4] / digest
    return path.read_bytes() if os.access(path, os.R_OK) else None


def _read_blobs(root: Path, blobs: Sequence[bytes]) -> list[bytes] | None:
    data = git(root, "cat-file", "--batch", stdin=b"".join(blob + b"\n" for blob in blobs)) or b""
    contents, position = [], 0
    for _ in blobs:
        if not (header := re.compile(rb"\w+ blob (\d+)\n").match(data, position)):
            return None
        position = header.end() + int(header[1]) + 1
        contents.append(data[header.end() : position - 1])
    return contents
