"""Checking the choice of tests against whole runs: it must leave out no test that an edit breaks."""

import ast
import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from fixvote.opening import open_harness, with_test_command
from fixvote.runners.harness import Harness
from fixvote.runners.reports import Report
from fixvote.runners.request import TO_THE_END, Entries
from fixvote.runners.workbench import Run
from fixvote.settings import Settings
from fixvote.source.patch import Change
from fixvote.source.roles import is_test_path
from fixvote.support.progress import SILENT
from lab.bugs import Bug
from lab.clone import Clone

_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Checked:
    place: str
    broken: int
    missed: Sequence[str]
    by_imports: float  # the share of the tests' time that is still run, with no map
    by_map: float


def map_before(clone: Clone, bug: Bug) -> None:
    """As an earlier proof would have, before the user began the work that holds the bug."""
    with clone.before(bug), _harness(clone, bug.test) as harness:
        harness.selector(harness.command).note_slow(harness.command)
        _map(harness)


def check_selection(clone: Clone, count: int, seed: int) -> Iterator[Checked]:
    with _harness(clone, clone.project.test) as harness:
        before, selector = _map(harness), harness.selector(harness.command)
        edits = list(_breaking_edits(clone.folder, harness.sources))
        for path, node in random.Random(seed).sample(edits, min(count, len(edits))):
            changes = [_with_none(path, node)]
            chosen = selector.selection(changes, before.report)
            by_imports = {test for test, file in before.report.files.items() if file in chosen.without_files}
            spared = by_imports | set(chosen.without)
            broken = _broken(harness, changes, before)
            missed = broken & spared
            yield Checked(
                f"{path.relative_to(clone.folder)}:{node.lineno}",
                len(broken),
                sorted(missed and missed & _broken(harness, changes, before)),  # a flaky test is no miss
                _share_left(before.report, by_imports),
                _share_left(before.report, spared),
            )


def summary(checks: Sequence[Checked]) -> Iterator[str]:
    yield (
        f"{len(checks)} edits, of which {sum(bool(each.broken) for each in checks)} broke tests: "
        f"{sum(each.broken for each in checks)} broken, {sum(len(each.missed) for each in checks)} missed. "
        f"Median share of the time that is still run: {median(each.by_imports for each in checks):.0%} "
        f"by imports, {median(each.by_map for each in checks):.0%} with the map."
    )
    for each in (each for each in checks if each.missed):
        yield f"{each.place} broke {', '.join(each.missed[:3])}"


def _harness(clone: Clone, command: str) -> Harness:
    settings, folder = with_test_command(Settings(test=command or None), clone.folder, SILENT)
    return open_harness(settings, folder, time.monotonic() + _SECONDS, SILENT)


def _map(harness: Harness) -> Run:
    run = harness.bench.run(harness.command, (), harness.pacing.whole_suite(), TO_THE_END, Entries())
    harness.selector(harness.command).learn((), run.report)
    return run


def _broken(harness: Harness, changes: Sequence[Change], before: Run) -> set[str]:
    """A test that did not run is not counted, since whatever stopped the run stops a chosen one too."""
    run = harness.bench.run(harness.command, changes, harness.pacing.again(before), TO_THE_END)
    return {test for test in before.passed_tests if run.outcomes.get(test, "passed") != "passed"}


def _breaking_edits(root: Path, names: Sequence[str]) -> Iterator[tuple[Path, ast.expr]]:
    """A value that is returned or assigned, in a function or on import, becomes None."""
    for name in names:
        is_in_package = (root / name).with_name("__init__.py").exists() or "/" not in name
        if name.endswith(".py") and is_in_package and not is_test_path(name):
            for node in ast.walk(ast.parse((root / name).read_bytes())):
                if isinstance(node, ast.Return | ast.Assign) and node.value:
                    yield root / name, node.value


def _with_none(path: Path, node: ast.expr) -> Change:
    lines = (data := path.read_bytes()).splitlines(keepends=True)
    start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
    end = sum(map(len, lines[: (node.end_lineno or 0) - 1])) + (node.end_col_offset or 0)
    return Change(path, data, data[:start] + b"None" + data[end:])


def _share_left(report: Report, spared: set[str]) -> float:
    whole = math.fsum(report.seconds.values())
    return 1 - math.fsum(report.seconds.get(test, 0) for test in spared) / whole if whole else 1
