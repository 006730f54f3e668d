"""Running the project's own formatter on a patch, in the copy and contained as the tests are."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from fixvote.runners.adapters.registry import RUNNERS
from fixvote.runners.workbench import Workbench
from fixvote.sandbox.process import Limits
from fixvote.source.patch import Change

_FINDERS = list(dict.fromkeys(runner.formatting for runner in RUNNERS))


def has_formatter(bench: Workbench, changes: Sequence[Change]) -> bool:
    return any(_command(bench, change) for change in changes)


def formatted(bench: Workbench, changes: Sequence[Change], limits: Limits) -> Iterator[tuple[Path, bytes]]:
    """Each changed file that has a formatter, as that would have all of it."""
    scratch = bench.scratch
    to_root = shlex.quote(f"./{os.path.relpath(scratch.copy, scratch.cwd)}")
    for change in changes:
        if command := _command(bench, change):
            run = bench.run(f"cd {to_root} && {command}", changes, limits)
            copy = scratch.copy / scratch.name_of(change.path)
            if run.passed and copy.is_file() and copy.resolve() == copy:  # a link could lead anywhere
                yield change.path, copy.read_bytes()


def _command(bench: Workbench, change: Change) -> str:
    return next(filter(None, (find(change.path, bench.scratch.root) for find in _FINDERS)), "")
