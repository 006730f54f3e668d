"""Telling a hang from slowness. A limit of fixvote's own says nothing about the code."""

from collections.abc import Callable, Sequence

from fixvote.errors import OutOfBudget
from fixvote.runners import thresholds
from fixvote.runners.checks.earlier import earlier_version
from fixvote.runners.pacing import Pacing
from fixvote.runners.request import Selection
from fixvote.runners.workbench import Run, Workbench
from fixvote.source.languages import language_of
from fixvote.source.patch import Change
from fixvote.source.roles import is_test_path
from fixvote.source.versions import Version
from fixvote.support.progress import Progress

_HOW_TO_TELL = {
    "time": "if it hangs, pass --test-timeout with the seconds that are enough; if not, raise --max-time",
    "memory": "pass --test-memory with the megabytes that are enough",
}


class Hangs:
    def __init__(self, bench: Workbench, command: str, pacing: Pacing, progress: Progress) -> None:
        self._bench, self._command, self._pacing, self._progress = bench, command, pacing, progress

    def first_run(self, make_run: Callable[[], Run]) -> Run:
        """A run that ends by itself, or that the code is shown to keep from ending."""
        if not (run := make_run()).exit.stopped:
            return run
        what = run.report.running or "the command"
        if evidence := self.evidence(run):
            self._progress.note(
                f"{what} reached the {run.exit.stopped} limit, which counts as the failure: {evidence}"
            )
            return run
        if run.exit.stopped == "time" and run.exit.quiet < self._pacing.first_run().quiet:
            self._progress.note(
                f"{what} is slow or hangs, so it gets more time; if it hangs, pass --test-timeout"
            )
            self._pacing.allow_slow_tests()
            run = make_run()
        if not (limit := run.exit.stopped):
            return run
        what = run.report.running or f"`{self._command}`"
        raise OutOfBudget(
            f"{what} reached the {limit} limit after {run.exit.seconds:.0f} s, and no earlier version "
            f"shows whether that is a bug; {_HOW_TO_TELL.get(limit, _HOW_TO_TELL['time'])}"
        )

    def evidence(self, stopped: Run, *, passed_before: bool = False) -> str:
        """What shows that the code is at fault for this run's end. Empty if nothing does."""
        if flag := self._pacing.own_limit_reached(stopped):
            return f"it passed your {flag}"
        if passed_before and self._passes_promptly((), stopped):
            return "it passes promptly without the patch"
        scratch = self._bench.scratch

        def works(version: Version) -> bool:
            self._progress.step("telling a hang from a slow test", detail=version.name)
            # With today's tests and data, since it may be those that ask for more work.
            code = [
                c
                for c in version.changes
                if language_of(c.path) and not is_test_path(scratch.name_of(c.path))
            ]
            return bool(code) and self._passes_promptly(code, stopped)

        found = earlier_version(scratch, works, thresholds.LONG)
        return f"it passes promptly with the code of {found.name}" if found else ""

    def _passes_promptly(self, changes: Sequence[Change], stopped: Run) -> bool:
        test = stopped.report.running
        limits = self._pacing.prompt(stopped)
        run = self._bench.run(self._command, changes, limits, Selection([test] if test else ()))
        return test in run.passed_tests if test else run.passed
