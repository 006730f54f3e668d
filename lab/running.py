"""Running one bug through `fixvote fix`, as its user would."""

import hashlib
import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fixvote.source.keys import plain_tokens
from fixvote.source.languages import language_of
from lab.bugs import Bug
from lab.clone import Clone

Row = dict[str, Any]

_SECONDS_FOR_THE_SUITE = 1200


def run_bug(clone: Clone, bug: Bug, fixvote: Sequence[str], out: Path) -> Row:
    """`fixvote` is the command, up to its last flag. The log and the patch are left in `out`."""
    with clone.holding(bug), (out / f"{bug.name}.log").open("w") as log:
        # The user has just seen the failure, so their caches are warm too.
        _, own_seconds = clone.run(bug.test or clone.project.test, _SECONDS_FOR_THE_SUITE)
        started = os.times().elapsed
        done = subprocess.run(
            [*fixvote, "--json", *(["--test", bug.test] if bug.test else [])],
            cwd=clone.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
        )
        seconds = os.times().elapsed - started
        result = json.loads(done.stdout or '{"status": "error", "reason": "crashed"}')
        if result["reason"] in ("model_failed", "interrupted"):  # that says nothing of the search
            raise SystemExit(f"{bug.name}: {result['detail']}")
        patch = (result.get("patch") or "").encode()
        (out / f"{bug.name}.patch").write_bytes(patch)
        return {
            "bug": bug.name,
            "status": result["status"],
            "reason": result["reason"],
            "patch": hash_of(patch) if patch else None,
            "is_authors": bool(patch) and _gives_authors_code(clone, bug, patch),
            "seconds": round(seconds, 2),
            "own_seconds": round(own_seconds, 2),
        }


def hash_of(patch: bytes) -> str:
    return hashlib.sha256(patch).hexdigest()[:12]


def _gives_authors_code(clone: Clone, bug: Bug, patch: bytes) -> bool:
    """Comments, layout and the style of quotes aside."""
    counts = os.fsdecode(clone.git("apply", "--numstat", "--apply", "-z", stdin=patch))
    paths = {*clone.code_changed(bug.commit), *(row.split("\t", 2)[2] for row in counts.split("\0") if row)}

    def tokens(data: bytes, path: str) -> object:
        language = language_of(path)
        return plain_tokens(data.decode(errors="replace"), language) if language else data

    files = {
        path: (clone.folder / path).read_bytes() if (clone.folder / path).exists() else b"" for path in paths
    }
    return all(
        tokens(data, path) == tokens(clone.file_at(bug.commit, path), path) for path, data in files.items()
    )
