"""Trials that run only the failing tests, for runners and candidates that cannot be forked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from fixvote.runners.failures import Describer
from fixvote.runners.focus import narrowed
from fixvote.runners.judging import verdict_of
from fixvote.runners.sifting import Entry
from fixvote.runners.verdict import Verdict
from fixvote.runners.warm.baseline import Baseline
from fixvote.runners.workbench import Run, Workbench
from fixvote.source.roles import is_test_path


class Narrowing:
    """It runs in the copy of the cold runs, whose build caches are already warm."""

    def __init__(self, baseline: Baseline, bench: Workbench, run_cold: Callable[[Entry], Verdict]) -> None:
        self._baseline, self._bench, self._run_cold = baseline, bench, run_cold
        self._describer = Describer(bench)
        self._true_failures: set[object] = set()
        self._is_misleading = False

    def run(self, entry: Entry) -> Verdict:
        """A candidate that mends any of the failing tests is then run cold, which shows what it breaks."""
        baseline = self._baseline
        if baseline.focus and baseline.focus.only:
            return self._run_focused(entry, baseline.focus.only)
        if self._is_misleading or not self._command:
            return self._run_cold(entry)
        run = self._bench.run(self._command, entry.changes, baseline.limits())
        still_failing = set(run.failing) & set(baseline.run.failing)
        if run.passed or (run.failing and still_failing != set(baseline.run.failing)):
            return self._run_cold(entry)
        place = self._place(run)
        if place in self._true_failures:
            return verdict_of(run, baseline.expected, self._describer.summary(run))
        # Without the tests before it, a test may fail where it would otherwise pass.
        cold = self._run_cold(entry)
        self._is_misleading = cold.outcome == "passed" or not still_failing <= set(cold.failing)
        self._true_failures.add(place)
        return cold

    def _run_focused(self, entry: Entry, tests: Sequence[str]) -> Verdict:
        """For Python candidates that cannot be forked. These tests are known to need no others."""
        baseline = self._baseline
        limits = baseline.focus_limits() if entry.long_shot else baseline.limits()
        run = self._bench.run(baseline.command, entry.changes, limits, probe={"only": tests})
        verdict = verdict_of(run, baseline.expected, self._describer.summary(run))
        if run.passed or verdict.mended or not (run.failing or run.exit.stopped):
            return self._run_cold(entry)
        return replace(verdict, errors=self._describer.errors(run))

    @cached_property
    def _command(self) -> str | None:
        """None unless the narrower command fails exactly as the user's does."""
        baseline, cold = self._baseline, self._baseline.run
        command = narrowed(baseline.command, self._bench.setup.cwd, cold)
        if not command or cold.exit.stopped:
            return None
        run = self._bench.run(command, baseline.base, baseline.limits())
        if set(run.failing) != set(cold.failing):
            return None
        self._true_failures.add(self._place(run))
        return command

    def _place(self, run: Run) -> object:
        """Where the first test failed. Nowhere stands for a candidate that did not build, or hung."""
        frames = self._describer.failure(run).traces[0] if run.failing else ()
        in_tests = tuple(frame for frame in frames if is_test_path(frame.path))
        return bool(run.failing), run.exit.stopped, in_tests or frames[-1:]
