"""A quicker way to see a failure again, where the user's command runs many other tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.runners.commands import selecting
from fixvote.runners.workbench import Run

_FROM_SECONDS = 1.0  # in a quicker run, starting up is most of the time
_MOST_FAILING = 200
_SAMPLED_TESTS = 50


@dataclass(frozen=True)
class Focus:
    command: str
    only: Sequence[str] | None = None  # the tests that the probe lets run
    seconds: float | None = None  # of one run, once it is known

    def missed(self, failed: Run, run: Run) -> bool:
        """A filter misses a test whose name is made from the code, and a run of no tests passes."""
        return not self.only and run.passed and not set(failed.failing) <= run.passed_tests


def failing_alone(command: str, cwd: Path, run: Run) -> Focus | None:
    """A way to run only the tests that failed. They may turn out to need the others."""
    if run.exit.seconds <= _FROM_SECONDS or not 0 < len(run.failing) <= _MOST_FAILING:
        return None
    if run.report.is_probed:
        return Focus(command, run.failing)
    narrower = narrowed(command, cwd, run)
    return Focus(narrower) if narrower else None


def narrowed(command: str, cwd: Path, run: Run) -> str | None:
    """The command with its runner's filter for the tests that failed in this run."""
    return selecting(
        command, cwd, [run.report.results[test] for test in run.failing if test in run.report.results]
    )


def sample_of(run: Run) -> list[str] | None:
    """The failing tests of a large suite, and a few others of their files. Only pytest counts its tests."""
    if run.report.collected <= 4 * _SAMPLED_TESTS or run.exit.stopped:
        return None
    files = {test.partition("::")[0] for test in run.failing}
    others = sorted(test for test in run.passed_tests if test.partition("::")[0] in files)
    return [*run.failing, *others[:: len(others) // _SAMPLED_TESTS + 1]]
