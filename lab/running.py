"""Running one bug through `fixvote fix`, as its user would."""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fixvote.runners.thresholds import LONG
from fixvote.source.keys import plain_tokens
from fixvote.source.languages import language_of
from lab.bugs import Bug
from lab.clone import Clone

Row = dict[str, Any]

_SECONDS_FOR_THE_SUITE = 300  # a bug can make the suite hang


def run_bug(clone: Clone, bug: Bug, fixvote: Sequence[str], out: Path) -> Row:
    """`fixvote` is the command, up to its last flag. The log and the patch are left in `out`."""
    with clone.holding(bug), (out / f"{bug.name}.log").open("w") as log:
        # The user has just seen the failure, so their caches are warm too.
        own_seconds = _own_seconds(clone, bug.test or clone.project.test)
        started = os.times().elapsed
        done = subprocess.run(
            [*fixvote, "--json", "--verbose", *(["--test", bug.test] if bug.test else [])],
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
            "confidence": (result.get("evidence") or {}).get("confidence"),
            "seconds": round(seconds, 2),
            "own_seconds": round(own_seconds, 2),
            **_from_log((out / f"{bug.name}.log").read_text(), patch.decode()),
        }


def _own_seconds(clone: Clone, command: str) -> float:
    """A first run also compiles the code, which counts for much in a short one."""
    _, seconds = clone.run(command, _SECONDS_FOR_THE_SUITE)
    return clone.run(command, _SECONDS_FOR_THE_SUITE)[1] if seconds < LONG else seconds


def _from_log(log: str, patch: str) -> Row:
    """When this patch was first on the screen, and the trials from the first to the last."""
    changed = {line.strip() for line in patch.splitlines() if line.startswith(("+", "-"))}
    showings = re.findall(r"(?ms)^ *(\d+) ms  showing a patch\n(.*?)(?=^ *\d+ ms  |\Z)", log)
    shown = (int(at) / 1000 for at, text in showings if changed <= set(map(str.strip, text.splitlines())))
    trials = [int(at) / 1000 for at in re.findall(r"(?m)^ *(\d+) ms  trial in ", log)]
    return {
        "shown_seconds": next(shown, None) if patch else None,
        "trials": len(trials),
        "trial_seconds": round(trials[-1] - trials[0], 2) if trials else 0,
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
