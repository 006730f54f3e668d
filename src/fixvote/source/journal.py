"""Replacing several files as one transaction, with a journal in the user's state folder.

Each transaction has one record, which holds every file's bytes before and after, or null where the file
does not exist. Its suffix is its state:

- `.drafting`: the new contents are being written to drafts beside the files. No file has changed.
- `.replacing`: the drafts are being renamed over the files. A file whose draft is gone has been replaced.
- `.applied`: the transaction is over. The record is kept so that it can be undone.
"""

import json
import os
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.transplant import Conflict, transplant, without
from fixvote.support.progress import SILENT, Progress
from fixvote.support.storage import cache_folder, state_folder, write_atomically, write_draft

VERSION = 1
_RECORDS_KEPT = 100
_DRAFTING, _REPLACING, _APPLIED = ".drafting", ".replacing", ".applied"
_ROLLED_BACK = "it is rolled back"

FileChange = tuple[Path, bytes | None, bytes | None]


@dataclass(frozen=True)
class Entry:
    path: Path
    before: bytes | None
    after: bytes | None
    draft: Path

    @property
    def recovery_draft(self) -> Path:
        return self.draft.with_suffix(".old")

    def rewrite(self, data: bytes) -> None:
        self.recovery_draft.unlink(missing_ok=True)
        write_atomically(self.path, data, self.recovery_draft)

    def put_in_place(self) -> None:
        if self.after is None:
            self.draft.unlink()  # first, because only a file whose draft is gone is rolled back
            self.path.unlink()
        else:
            self.draft.replace(self.path)


@dataclass(frozen=True)
class Transaction:
    entries: Sequence[Entry]
    undoes: str | None  # the name of the transaction that this one takes back

    def is_under(self, places: Sequence[Path]) -> bool:
        return any(entry.path.is_relative_to(place.resolve()) for entry in self.entries for place in places)


def new_name() -> str:
    return f"{time.time_ns()}-{os.getpid()}"


def time_of(name: str) -> int:
    return int(name.partition("-")[0])


def replace_files(files: Sequence[FileChange], *, undoes: str | None = None, name: str | None = None) -> None:
    """Change each (path, before, after), or none of them. Refuses if a file no longer holds `before`."""
    name = name or new_name()
    entries = [
        Entry(path.resolve(), before, after, path.resolve().with_name(f".fixvote-{name}-{number}.tmp"))
        for number, (path, before, after) in enumerate(files)
    ]
    with _errors_as("nothing was written"), _locked() as folder:
        _recover([entry.path for entry in entries], SILENT)
        _check_unchanged(entries)
        record = folder / f"{name}{_DRAFTING}"
        try:
            write_draft(record, _serialized(Transaction(entries, undoes)), record)
            for entry in entries:
                if entry.before is None:
                    entry.path.parent.mkdir(parents=True, exist_ok=True)
                write_draft(entry.draft, entry.after or b"", entry.path)
            _check_unchanged(entries)
            record = record.replace(record.with_suffix(_REPLACING))
            for entry in entries:
                entry.put_in_place()
        finally:
            with _errors_as("the patch may be half applied until the next fixvote run"):
                # An interrupt may come between renaming the record and noting its new name.
                for unfinished in list(folder.glob(f"{name}.*")):
                    _finish(unfinished, entries)
        with suppress(OSError):
            for old in _records(_APPLIED)[_RECORDS_KEPT:]:
                old.unlink()


def recover(root: Path, progress: Progress) -> bool:
    """End any killed transaction under `root`, and say so. True if an apply was rolled back."""
    _adopt_cached_records()
    if not _records(_DRAFTING, _REPLACING):
        return False
    with _errors_as("an interrupted apply is not cleaned up yet"), _locked():
        return _recover([root], progress)


def undo(root: Path, progress: Progress) -> list[Path]:
    """Restore the lines of the last apply under `root` that is not undone yet. Returns the files' paths."""
    recover(root, progress)
    for name, transaction in _in_force(progress):
        if transaction.is_under([root]):
            files = map(_reverted, transaction.entries)
            replace_files([(path, now, wanted) for path, now, wanted in files if now != wanted], undoes=name)
            return [entry.path for entry in transaction.entries]
    raise BadInput(f"nothing to undo: the journal holds no applied patch for {root}")


def applied(name: str) -> Transaction | None:
    """None unless the transaction is over and not undone."""
    return next((transaction for found, transaction in _in_force(SILENT) if found == name), None)


def _reverted(entry: Entry) -> FileChange:
    """The file, its content, and its content without the patch. Edits to other lines are kept."""
    now = content(entry.path)
    try:
        return entry.path, now, without(entry.before, entry.after, now)
    except Conflict:
        raise BadInput(f"{entry.path} has changed in the lines of the patch; nothing was undone") from None


def _in_force(progress: Progress) -> Iterator[tuple[str, Transaction]]:
    """The applies that are not undone, with their names, newest first."""
    undone = set()
    for record in _records(_APPLIED):
        if (transaction := _read(record)) is None:
            progress.note(f"skipped the damaged journal record {record}")
        elif transaction.undoes:
            undone.add(transaction.undoes)
        elif record.stem not in undone:
            yield record.stem, transaction


def _recover(places: Sequence[Path], progress: Progress) -> bool:
    """The caller holds the lock."""
    rolled_back = False
    for record in _records(_DRAFTING, _REPLACING):
        try:
            transaction = _read(record)
        except BadInput as error:
            progress.note(str(error))
            continue
        if transaction is None:
            # A record is written before any draft, so one that was cut off leaves nothing behind.
            if record.suffix == _REPLACING:
                progress.note("an apply was interrupted, and its journal is damaged; check `git diff`")
            record.unlink()
        elif transaction.is_under(places):
            outcome = _finish(record, transaction.entries)
            progress.note(f"the last apply was interrupted; {outcome}")
            rolled_back |= outcome == _ROLLED_BACK and not transaction.undoes
    return rolled_back


def _read(record: Path) -> Transaction | None:
    """None if the record is damaged."""
    try:
        stored = json.loads(content(record) or b"")
        if stored["version"] == VERSION:
            entries = [
                Entry(Path(f["path"]), _decoded(f["before"]), _decoded(f["after"]), Path(f["draft"]))
                for f in stored["files"]
            ]
            return Transaction(entries, stored["undoes"])
    except (ValueError, KeyError, TypeError):
        return None
    raise BadInput(f"{record} is the journal of an apply by a newer fixvote; upgrade to read it")


def _serialized(transaction: Transaction) -> bytes:
    files = [
        {
            "path": str(entry.path),
            "before": _encoded(entry.before),
            "after": _encoded(entry.after),
            "draft": str(entry.draft),
        }
        for entry in transaction.entries
    ]
    return json.dumps({"version": VERSION, "files": files, "undoes": transaction.undoes}).encode()


def _encoded(data: bytes | None) -> str | None:
    return None if data is None else b64encode(data).decode()


def _decoded(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)


def _finish(record: Path, entries: Sequence[Entry]) -> str:
    """End a transaction from any state, and describe the outcome. This may itself be killed at any step."""
    replaced = [entry for entry in entries if record.suffix == _REPLACING and not entry.draft.exists()]
    edited = [entry for entry in replaced if content(entry.path) not in (entry.before, entry.after)]
    if record.suffix == _REPLACING and (edited or all(content(e.path) == e.after for e in entries)):
        outcome = _complete(entries, edited)
        _remove_drafts(entries)
        record.replace(record.with_suffix(_APPLIED))
        return outcome
    for entry in replaced:
        if content(entry.path) != entry.after:
            continue
        if entry.before is None:
            entry.path.unlink()
        else:
            entry.rewrite(entry.before)
    # The state changes first, because a missing draft would otherwise mean a replaced file.
    record = record.replace(record.with_suffix(_DRAFTING))
    _remove_drafts(entries)
    record.unlink()
    return _ROLLED_BACK


def _complete(entries: Sequence[Entry], edited: Sequence[Entry]) -> str:
    """Patch the remaining files, since a rollback would overwrite the edits to files already patched."""
    lacking = []
    for entry in (entry for entry in entries if entry not in edited):
        now = content(entry.path)
        try:
            wanted = transplant(entry.before, entry.after, now)
        except Conflict:
            lacking.append(str(entry.path))
            continue
        if wanted is None:
            entry.path.unlink(missing_ok=True)
        elif wanted != now:
            entry.path.parent.mkdir(parents=True, exist_ok=True)
            entry.rewrite(wanted)
    if lacking:
        return f"you have edited its lines since, so the patch is applied except to {', '.join(lacking)}"
    return "it is completed" + "".join(f", and your edit to {entry.path} is kept" for entry in edited)


def _remove_drafts(entries: Sequence[Entry]) -> None:
    for draft in (draft for entry in entries for draft in (entry.draft, entry.recovery_draft)):
        if draft.exists():  # on a read-only file system, `unlink` fails even for a missing file
            draft.unlink()


def _check_unchanged(entries: Sequence[Entry]) -> None:
    for entry in entries:
        if content(entry.path) != entry.before:
            raise BadInput(f"{entry.path} has changed since it was read; nothing was written")
        # Renaming over a file would succeed without permission to write to it.
        if entry.path.exists() and not os.access(entry.path, os.W_OK):
            raise BadInput(f"{entry.path} is read-only; nothing was written")


def content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


def _records(*states: str) -> list[Path]:
    """The records in these states, newest first."""
    with suppress(OSError):
        return sorted(
            (path for path in state_folder("journal").iterdir() if path.suffix in states), reverse=True
        )
    return []


def _adopt_cached_records() -> None:
    """Move here the records that earlier releases kept in the cache. The format is the same."""
    with suppress(OSError):  # they stay where they are, for a run that can move them
        if any((cached := cache_folder() / "journal").glob("*-*.*")):
            with _locked(cached), _locked() as folder:
                for record in list(cached.glob("*-*.*")):
                    if not any(folder.glob(f"{record.stem}.*")):
                        write_atomically(folder / record.name, record.read_bytes())
                    record.unlink()


@contextmanager
def _locked(folder: Path | None = None) -> Iterator[Path]:
    """The journal's folder. The lock keeps `recover` away from a transaction that is still running."""
    import filelock  # slow to import, and most runs have nothing to recover

    folder = folder or state_folder("journal")
    with filelock.FileLock(folder / "lock"):
        yield folder


@contextmanager
def _errors_as(consequence: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = error.filename2 or error.filename
        raise BadInput(f"cannot write to {place}: {error.strerror}; {consequence}") from None
