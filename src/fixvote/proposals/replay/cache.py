"""Keeps what replay learned from a pool on disk, as NumPy arrays and JSON.

CI jobs restore this folder from shared caches, so loading a file must never run code.
"""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from typing import Any

import numpy as np

from fixvote.precedents.precedent import Precedent
from fixvote.proposals.replay.ranker import Ranker
from fixvote.proposals.replay.statistics import LearnedFix, Statistics, Totals
from fixvote.support.storage import cache_folder, write_atomically

# Raise the version with any change to what is learned, or to the trees and tokens that it is learned from.
_SUFFIX = ".v3.npz"
# The limit is in bytes, so that a few small pools cannot evict one that took minutes to learn.
_MAX_BYTES = 400 << 20


def file_name(fingerprint: str, starters: Sequence[Precedent], language: str) -> str:
    # The stored keys are Python's hashes of tuples of numbers, which depend on its version and word size.
    versions = (sys.version_info[:2], sys.maxsize, version("numpy"), version("fixvote"))
    digest = sha256(repr((fingerprint, starters, versions)).encode()).hexdigest()[:32]
    return f"{language}-{digest}{_SUFFIX}"


def has(name: str) -> bool:
    try:
        return (cache_folder("replay") / name).is_file()
    except OSError:
        return False


def load(name: str) -> tuple[Statistics, Ranker | None] | None:
    """None if the file is missing or damaged."""
    try:
        path = cache_folder("replay") / name
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            # NumPy stops before an array's checksum if damage has shortened its declared shape.
            if archive.zip.testzip():
                return None
            learned = _from_arrays(dict(archive))
    except Exception:  # zipfile and NumPy raise many unrelated errors for a damaged archive
        return None
    with suppress(OSError):
        path.touch()  # eviction goes by the time of last use
    return learned


def store(name: str, statistics: Statistics, ranker: Ranker | None) -> None:
    """Also deletes the least recently used files beyond the size limit, whatever their format."""
    archive = BytesIO()
    np.savez(archive, **_to_arrays(statistics, ranker))
    with suppress(OSError):  # a cache that cannot be written only costs time
        folder, total = cache_folder("replay"), 0
        write_atomically(folder / name, archive.getvalue())
        for file in sorted(folder.glob("[!.]*"), key=lambda file: -file.stat().st_mtime):
            total += file.stat().st_size
            if total > _MAX_BYTES and file.name != name:
                file.unlink()


def _to_arrays(statistics: Statistics, ranker: Ranker | None) -> dict[str, Any]:
    arrays = dict(vars(statistics))
    fixes = [(fix.rows.start, fix.rows.stop, fix.edits, len(fix.marks)) for fix in arrays.pop("fixes")]
    text = json.dumps([arrays.pop("language"), arrays.pop("actions"), fixes])
    arrays["json"] = np.frombuffer(text.encode(), np.uint8)
    arrays["fix_marks"] = np.concatenate([np.zeros(0, np.int64), *(fix.marks for fix in statistics.fixes)])
    for name in ("sites", "marks"):
        totals = arrays.pop(name)
        arrays[f"{name}_keys"], arrays[f"{name}_totals"] = totals.keys, totals.totals
    return arrays | (ranker._asdict() if ranker else {})


def _from_arrays(arrays: dict[str, Any]) -> tuple[Statistics, Ranker | None]:
    ranker = Ranker(*map(arrays.pop, Ranker._fields)) if "typical" in arrays else None
    language, actions, stored_fixes = json.loads(arrays.pop("json").tobytes())
    fixes, marks, at = [], arrays.pop("fix_marks"), 0
    for start, stop, edits, size in stored_fixes:
        fixes.append(LearnedFix(range(start, stop), edits, marks[at : at + size]))
        at += size
    for name in ("sites", "marks"):
        arrays[name] = Totals(arrays.pop(f"{name}_keys"), arrays.pop(f"{name}_totals"))
    return Statistics(language, fixes, actions, **arrays), ranker
