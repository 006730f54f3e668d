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
    read, rewrite_test = getattr(rewrite, "_read_pyc", None), getattr(rewrite, "_rewrite_test", None)

    def read_any(source: Any, pyc: Any, *rest: Any) -> Any:
        assert read
        for path in (pyc, *_elsewhere(REAL.path.dirname(source), REAL.path.basename(pyc))):
            if code := read(source, type(pyc)(path), *rest):
                _imp._fix_co_filename(code, str(source))  # type: ignore[attr-defined]
                return code
        return None

    def rewrite_unwatched(*arguments: Any) -> Any:
        """None of the project's code runs here, and a trace function makes it many times slower."""
        assert rewrite_test
        hooks: Any = ((sys.settrace, sys.gettrace()), (sys.setprofile, sys.getprofile()))
        setters = [pair for pair in hooks if str(getattr(pair[1], "__module__", "")).startswith("fixvote_")]
        for setter, _ in setters:
            setter(None)
        try:
            return rewrite_test(*arguments)
        finally:
            for setter, hook in setters:
                setter(hook)

    if read and rewrite_test:
        rewrite._read_pyc, rewrite._rewrite_test = read_any, rewrite_unwatched


def _elsewhere(folder: str, name: str) -> Iterator[str]:
    def moved(root: str) -> str:
        return root + f"{folder}/"[len(COPY) :] if f"{folder}/".startswith(COPY) else f"{folder}/"

    yield f"{moved(ROOT)}__pycache__/{name}"
    if SETTINGS["earlier_copy"]:
        bytecode, copy = SETTINGS["earlier_copy"]
        yield f"{bytecode}{moved(copy + '/')}{name}"
