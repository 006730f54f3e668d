"""The last result in each project, kept so that `fixvote apply` need not run again."""

import hashlib
import json
import os
from base64 import b64decode, b64encode
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.result import Repair, pick
from fixvote.runners.verdict import Outcome
from fixvote.source.patch import Change
from fixvote.source.pending import recover
from fixvote.source.tree import Tree
from fixvote.support.git import project_root
from fixvote.support.progress import Progress
from fixvote.support.storage import cache_folder, write_atomically

_FORMAT = 2  # format 1 lacks "tree"; either may lack "siblings"


@dataclass(frozen=True)
class SavedSiblings:
    """Those that the patch leaves out, and what it takes to test them."""

    places: tuple[tuple[str, int, int], ...]  # each a path from the root, a first line and a last
    passed: tuple[str, ...]  # the commands that the patch passed
    cwd: Path


@dataclass(frozen=True)
class SavedPatch:
    root: Path
    changes: tuple[Change, ...]
    tests: Outcome | None  # None if the result was saved without its verdicts
    commit_message: str | None  # only a verified patch has one
    tree: Tree | None  # what it was verified with
    siblings: SavedSiblings | None  # None for a runner-up, and in the result of an older fixvote


def default_file(cwd: Path) -> Path:
    root = project_root(cwd)
    return cache_folder("results") / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:24]}.json"


def forget_result(cwd: Path, file: Path | None) -> None:
    """So that `apply` after a run that failed does not write an older run's patch."""
    with suppress(OSError):
        (file or default_file(cwd)).unlink()


def save_result(repair: Repair, commit_message: str | None, cwd: Path, file: Path | None) -> bool:
    """False if the cache cannot be written, which must not cost the user the result."""
    tree = repair._tree if commit_message else None
    record = {
        "format": _FORMAT,
        "root": str(repair._root),
        "patch": [_stored(change) for change in repair._changes],
        "candidates": [[_stored(change) for change in fix._changes] for fix in repair.candidates],
        "tests": [fix.tests for fix in repair.candidates],
        "commit_message": commit_message,
        "tree": tree and {"root": str(tree.root), "files": tree.files, "outputs": tree.outputs},
        "siblings": {
            "places": [(s.path, s.start_line, s.end_line) for s in repair.siblings if not s.included],
            "passed": () if repair.reason == "coverage" else repair.passed,  # the test command comes first
            "cwd": str(cwd),
        },
    }
    try:
        write_atomically(file or default_file(cwd), json.dumps(record).encode())
    except OSError:
        return False
    return True


def saved_patch(file: Path, candidate: int | None, progress: Progress) -> SavedPatch:
    try:
        record = json.loads(file.read_bytes())
        if record["format"] not in (1, _FORMAT):
            raise BadInput("the last result is from a newer fixvote; upgrade, or run fixvote fix again")
        stored = pick(tuple(record["patch"]), list(map(tuple, record["candidates"])), candidate)
        # The result's own patch has the verdict of its first candidate.
        tests = record["tests"][(candidate or 1) - 1] if record.get("tests") else None
        is_own = list(stored) == record["patch"]
        message, left = (record.get(key) if is_own else None for key in ("commit_message", "siblings"))
        places = tuple((path, first, last) for path, first, last in left["places"]) if left else ()
        siblings = SavedSiblings(places, tuple(left["passed"]), Path(left["cwd"])) if left else None
        recover(root := Path(record["root"]), progress)
        tree = _tree(record, root, file) if message else None
        return SavedPatch(root, tuple(map(_restored, stored)), tests, message, tree, siblings)
    except FileNotFoundError:
        raise BadInput("there is no result in this project; run fixvote fix first") from None
    except (ValueError, LookupError, TypeError):
        raise BadInput("the last result is damaged; run fixvote fix again") from None


def _tree(record: dict[str, Any], root: Path, file: Path) -> Tree:
    if record["format"] == 1:  # only the files' times can tell what has changed
        return Tree.of(root).older_than(file.stat().st_mtime_ns)
    stored = record["tree"]
    return Tree(Path(stored["root"]), dict(stored["files"]), tuple(stored["outputs"]))


def _stored(change: Change) -> dict[str, Any]:
    """Only the bytes that differ are kept, since a run may have hundreds of candidates for a large file."""
    before, after = change.before, change.after
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    return {
        "path": str(change.path),
        "sha256": hashlib.sha256(before).hexdigest(),
        "start": head,
        "end": len(before) - tail,
        "bytes": b64encode(after[head : len(after) - tail]).decode(),
        "creates": change.creates,
        "deletes": change.deletes,
    }


def _shared(one: bytes, other: bytes) -> int:
    """The length of the common prefix."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


def _restored(stored: dict[str, Any]) -> Change:
    path = Path(stored["path"])
    before = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(before).hexdigest() != stored["sha256"]:
        raise BadInput(f"{path} has changed since the result was made, so nothing was applied")
    after = before[: stored["start"]] + b64decode(stored["bytes"]) + before[stored["end"] :]
    return Change(path, before, after, stored.get("creates", False), stored.get("deletes", False))
