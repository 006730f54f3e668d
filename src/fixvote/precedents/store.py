"""The index of a repository's past fixes, kept in the user's cache.

The index is a log of mined commits, and for each work tree a snapshot of the precedents at its HEAD.
Only the snapshot is read until HEAD moves, so the miner, which is slow to import, is imported late.
"""

import json
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.precedents.history import Clone, ancestry, find_clone
from fixvote.precedents.lineage import NOT_IN_CLONE, digest, fixes_at_head
from fixvote.precedents.mined_log import checked_payload, extend_log, read_log, with_checksum
from fixvote.precedents.precedent import Precedent
from fixvote.precedents.rules import MiningRules
from fixvote.support.progress import SILENT, Progress
from fixvote.support.storage import cache_folder, write_atomically

VERSION = 1  # raise it when the files, or what is mined from a commit, change


@dataclass(frozen=True)
class Index:
    repository: str
    head: str | None
    shallow: bool
    commits: int  # in HEAD's ancestry
    new_commits: int  # mined by this call
    languages: dict[str, int]  # the number of precedents in each language
    skipped: dict[str, int]  # counts by reason; "duplicate" and "reverted" count functions, the rest commits
    _rows: bytes = field(repr=False)

    def precedents(self) -> Sequence[Precedent]:
        """Newest first."""
        return [
            Precedent(id_, language, buggy, fixed, message, commit, "history")
            for id_, language, buggy, fixed, message, commit in json.loads(self._rows)
        ]


def update_index(repo: Path, rules: MiningRules = MiningRules(), progress: Progress = SILENT) -> Index:  # noqa: B008
    """Mine the commits that are new since the last call. Raises BadInput if `repo` is no repository."""
    clone = find_clone(repo)
    try:
        folder = cache_folder("index", f"v{VERSION}-{digest(clone.common, rules)}")
        snapshot = folder / f"{digest(clone.own)}.snapshot"
        index = _read_snapshot(snapshot, clone)
        if index is None:
            with _locked(folder, progress):
                index = _read_snapshot(snapshot, clone) or _rebuild(snapshot, clone, rules, progress)
    except OSError as error:
        raise BadInput(f"cannot keep the index ({error}); XDG_CACHE_HOME chooses its folder") from None
    if index.head is None:
        progress.note(f"{clone.folder} has no commits yet, so there is no history to learn from")
    if index.shallow:
        progress.note(
            f"a shallow clone of {index.commits:,} commits; `git fetch --unshallow` gives more precedents"
        )
    if missing := index.skipped.get(NOT_IN_CLONE):
        progress.note(f"skipped {missing:,} commits whose files are not in this clone; nothing was fetched")
    return index


def _state(clone: Clone) -> str:
    """A digest that changes when HEAD moves, or when a fetch fills in a shallow or partial clone."""
    packs = []
    with suppress(OSError):
        packs = sorted(os.listdir(clone.common / "objects/pack"))  # noqa: PTH208
    return digest(clone.head, clone.boundary, packs)


def _read_snapshot(path: Path, clone: Clone) -> Index | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        if header := checked_payload(file.readline()):
            state, counts = json.loads(header)
            if state == _state(clone) and (rows := checked_payload(file.read())):
                return Index(str(clone.folder), clone.head, new_commits=0, _rows=rows, **counts)
    return None


def _locked(folder: Path, progress: Progress) -> AbstractContextManager[object]:
    import filelock

    lock = filelock.FileLock(folder / "lock")
    try:
        return lock.acquire(timeout=0)
    except filelock.Timeout:
        progress.step("waiting for another run that is indexing this repository")
        return lock.acquire()


def _rebuild(snapshot: Path, clone: Clone, rules: MiningRules, progress: Progress) -> Index:
    from fixvote.precedents.mining import is_final, mine

    state, graph = _state(clone), ancestry(clone)
    log = snapshot.with_name("journal")
    mined = read_log(log)
    new = {commit: parents for commit, parents in graph.items() if not is_final(mined.get(commit), parents)}
    done = fixes = 0
    with closing(mine(clone, new, rules)) as batches:
        for batch in batches:
            extend_log(log, {commit: found for commit, found in batch.items() if found != mined.get(commit)})
            mined.update(batch)
            done += len(batch)
            fixes += sum(not found.skipped for found in batch.values())
            progress.step("mining the history", done, len(new), f"{fixes:,} possible fixes")

    kept, skipped = fixes_at_head(graph, mined)
    names: Counter[str] = Counter()
    rows = []
    for commit, pair in kept:
        name = f"{commit[:12]}:{pair.path}::{pair.name}"
        names[name] += 1
        id_ = name if names[name] == 1 else f"{name}#{names[name]}"  # overloads share a name
        rows.append((id_, pair.language, pair.buggy, pair.fixed, mined[commit].message, commit))
    counts: dict[str, Any] = {
        "shallow": bool(clone.boundary),
        "commits": len(graph),
        "languages": dict(Counter(pair.language for _, pair in kept).most_common()),
        "skipped": dict(skipped.most_common()),
    }
    payload = json.dumps(rows).encode()
    write_atomically(snapshot, with_checksum(json.dumps([state, counts]).encode()) + with_checksum(payload))
    return Index(str(clone.folder), clone.head, new_commits=len(new), _rows=payload, **counts)
