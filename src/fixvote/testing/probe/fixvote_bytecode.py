"""Reusing bytecode. It is written to the scratch folder, but most files are already compiled elsewhere."""

from __future__ import annotations

import _imp
import sys

from fixvote_records import COPY, REAL, ROOT, SETTINGS, read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def read_with_old_bytecode(path: str, source: str) -> bytes:
    """For a loader's `get_data`."""
    if path.endswith(".pyc") and path.startswith(sys.pycache_prefix or "\0") and not REAL.path.exists(path):
        path = f"{source.rpartition('/')[0]}/__pycache__/{path.rpartition('/')[2]}"
    data: bytes = read_bytes(path)
    return data


def reuse_rewritten_asserts(rewrite: Any) -> None:
    """pytest can take longer to rewrite a suite's asserts than to run it. It refuses stale bytecode."""
    read = getattr(rewrite, "_read_pyc", None)

    def read_any(source: Any, pyc: Any, *rest: Any) -> Any:
        assert read
        for path in (pyc, *_elsewhere(REAL.path.dirname(source), REAL.path.basename(pyc))):
            if code := read(source, type(pyc)(path), *rest):
                _imp._fix_co_filename(code, str(source))  # type: ignore[attr-defined]
                return code
        return None

    if read:
        rewrite._read_pyc = read_any


def _elsewhere(folder: str, name: str) -> Iterator[str]:
    def moved(root: str) -> str:
        return root + f"{folder}/"[len(COPY) :] if f"{folder}/".startswith(COPY) else f"{folder}/"

    yield f"{moved(ROOT)}__pycache__/{name}"
    if SETTINGS["earlier_copy"]:
        bytecode, copy = SETTINGS["earlier_copy"]
        yield f"{bytecode}{moved(copy + '/')}{name}"
