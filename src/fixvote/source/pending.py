"""A commit under way, and how to end it as all or nothing from any step.

The files are patched, then the index, and then `git commit` moves the branch. Until that last step the first
two are taken back. The record lies in git's own folder from before the first step until the end.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from enum import Enum
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source import journal
from fixvote.source.staging import Repository, Stored
from fixvote.source.transplant import Conflict, without
from fixvote.support.git import git, project_root
from fixvote.support.progress import Progress
from fixvote.support.storage import state_folder, write_atomically

VERSION = 1
_FOLDER, _RECORD = "fixvote-commit", "record.json"
# Git copies this variable to the reflog and hands it to hooks, so it marks both the commit and its processes.
_MARK = "GIT_REFLOG_ACTION"


class Outcome(Enum):
    COMMITTED = "the patch is applied and committed"
    TAKEN_BACK = "nothing was committed or applied"
    EDITED = "the patch's lines were edited since, so it stays in your files as uncommitted work"


@dataclass(frozen=True)
class Commit:
    root: Path
    name: str  # of its transaction in the journal
    session: int  # of its processes
    parent: str
    tree: str
    committed: Sequence[Stored]
    staged: Sequence[Stored]

    @property
    def mark(self) -> str:
        return f"commit (fixvote {self.name})"

    @property
    def repository(self) -> Repository:
        return Repository(self.root, {_MARK: self.mark})

    def save(self, folder: Path) -> None:
        record = asdict(self) | {"version": VERSION}
        del record["root"]  # the project may be moved
        write_atomically(folder / _RECORD, json.dumps(record, default=bytes.hex).encode())

    @staticmethod
    def load(root: Path, folder: Path) -> "Commit":
        try:
            record = json.loads((folder / _RECORD).read_bytes())
            if record.pop("version") != VERSION:
                raise BadInput(f"{folder} holds an interrupted commit of a newer fixvote; upgrade to end it")
            for key in ("committed", "staged"):
                record[key] = [
                    Stored(file["name"], file["mode"], _bytes(file["before"]), _bytes(file["after"]))
                    for file in record[key]
                ]
            return Commit(root, **record)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise BadInput(f"a commit was interrupted; check `git status`, and delete {folder}") from None

    def stop_git(self) -> None:
        """End its git commands and hooks, which outlive a killed fixvote and could still move the branch."""
        from fixvote.source import leftovers  # psutil is slow to import, and most runs have nothing to stop

        leftovers.end_processes(self.session, _MARK, self.mark)
        branch = self.repository.line("rev-parse", "--symbolic-full-name", "HEAD")
        locks = [self.repository.path(f"{ref}.lock") for ref in {"HEAD", branch}]
        leftovers.remove_locks(locks, self.root, since_ns=journal.time_of(self.name))

    def settle(self, folder: Path, progress: Progress, *, after_a_kill: bool = False) -> Outcome:
        """End it from any step, once git has stopped. This may itself be killed at any step."""
        try:
            is_committed = self._keep_or_drop_commit()
            outcome = Outcome.COMMITTED if is_committed else self._take_back(progress, after_a_kill)
        except BadInput as error:
            raise BadInput(f"{error}; --commit is half done until a fixvote run here can end it") from None
        (folder / _RECORD).unlink(missing_ok=True)
        return outcome

    def _keep_or_drop_commit(self) -> bool:
        """Whether the patch is committed, by fixvote or since by the user."""
        repository, made = self.repository, list(self._made())
        if made:  # a hook may have made more than one
            (newest, tree, *_), base = made[0], made[-1][2]
            if (tree, base) == (self.tree, self.parent):
                return True
            if repository.line("rev-parse", "HEAD") == newest:
                # A formatter that runs `git add` would commit unverified code, and unstaged work with it.
                reason = "fixvote: a hook changed the commit"
                repository.run("update-ref", "-m", reason, "HEAD", base, newest, shielded=True)
        for file in self.committed:
            with suppress(Conflict):
                if without(file.before, file.after, now := repository.read(file.name, "HEAD")[1]) != now:
                    return True
        return False

    def _made(self) -> Iterator[list[str]]:
        """The name, tree and parents of each commit that it made, newest first."""
        search = ("-g", "--fixed-strings", f"--grep-reflog={self.mark}: ", "--no-show-signature")
        log = self.repository.line("log", *search, "--format=%H %T %P%x00%gs%x00%s", "HEAD", "--")
        for line in filter(None, log.split("\n")):
            names, entry, subject = (" ".join(part.split()) for part in line.split("\0"))
            # A hook's `git reset` bears the mark too, but only a commit's entry quotes its message.
            if f"{self.mark}: {subject}".startswith(entry):
                yield names.split()

    def _take_back(self, progress: Progress, after_a_kill: bool) -> Outcome:
        if not (applied := journal.applied(self.name)):
            return Outcome.TAKEN_BACK
        try:
            # The index goes first, so it is as the user had it whenever the files are not patched.
            self.repository.stage(list(self._unstaged()))
            files = [self._unpatched(entry, progress, after_a_kill) for entry in applied.entries]
        except Conflict:
            return Outcome.EDITED
        journal.replace_files([file for file in files if file[1] != file[2]], undoes=self.name)
        return Outcome.TAKEN_BACK

    def _unpatched(self, entry: journal.Entry, progress: Progress, after_a_kill: bool) -> journal.FileChange:
        now = journal.content(entry.path)
        try:
            return entry.path, now, without(entry.before, entry.after, now)
        except Conflict:
            if after_a_kill:  # the user has had time to edit the patch's lines
                raise
        # Most likely a hook has formatted the file, but it may have been the user, so nothing is thrown away.
        if now is not None:
            blob = self.repository.run("hash-object", "-w", "--stdin", stdin=now).decode()[:12]
            progress.note(
                f"{entry.path} was rewritten while the hooks ran; `git show {blob}` has that version"
            )
        return entry.path, now, entry.before

    def _unstaged(self) -> Iterator[Stored]:
        for file in self.staged:
            mode, now = self.repository.read(file.name, None)
            if (wanted := without(file.before, file.after, now)) != now:
                yield replace(file, mode=mode or file.mode, before=now, after=wanted)


def recover(place: Path, progress: Progress) -> bool:
    """End any apply or commit there whose process was killed, and say so. True if one was taken back."""
    taken_back = journal.recover(place, progress)
    near = place if os.path.isdir(place) else place.parent  # noqa: PTH112  (it never raises)
    found = git(near, "rev-parse", "--git-path", _FOLDER)
    if not found or not (folder := near / os.fsdecode(found.rstrip(b"\n"))).exists():
        return taken_back
    with suppress(_Running), _locked(root := project_root(near), folder):
        if (folder / _RECORD).exists():
            commit = Commit.load(root, folder)
            if os.environ.get(_MARK) == commit.mark:  # one of its own hooks runs this
                return taken_back
            journal.recover(root, progress)
            commit.stop_git()
            outcome = commit.settle(folder, progress, after_a_kill=True)
            progress.note(f"the last --commit was interrupted; {outcome.value}")
            return outcome is Outcome.TAKEN_BACK
    return taken_back


@contextmanager
def workplace(root: Path) -> Iterator[Path]:
    """An empty folder for one commit's record and index."""
    with _locked(root, folder := Repository(root).path(_FOLDER)):
        if folder.exists():
            raise BadInput("another --commit here was just interrupted; run the command again")
        folder.mkdir(mode=0o700)
        yield folder


class _Running(BadInput):
    """The commit's process is alive."""


@contextmanager
def _locked(root: Path, folder: Path) -> Iterator[None]:
    """The folder is removed afterwards, unless it holds a commit that is not settled."""
    import filelock  # slow to import, and most runs have nothing to recover

    # The system frees the lock when its process dies, however that happens.
    lock = filelock.FileLock(state_folder("locks") / hashlib.sha256(os.fsencode(root)).hexdigest()[:24])
    try:
        held = lock.acquire(timeout=0)
    except filelock.Timeout:
        raise _Running("another fixvote is committing in this project; nothing was changed") from None
    with held:
        try:
            yield
        finally:
            if not (folder / _RECORD).exists():
                shutil.rmtree(folder, ignore_errors=True)


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else bytes.fromhex(text)
