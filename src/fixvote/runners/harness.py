"""Verdicts from the user's test command, for the code as it is and for each candidate."""

import shutil
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from fixvote.errors import BadInput
from fixvote.runners import thresholds
from fixvote.runners.adapters.registry import variable_for_callers
from fixvote.runners.checks.access import AccessCheck
from fixvote.runners.checks.hangs import Hangs
from fixvote.runners.checks.judging import checked_pass, expected_outcomes, verdict_of
from fixvote.runners.checks.tripwires import MARK, was_noticed, with_tripwire
from fixvote.runners.failures import Describer, Failure
from fixvote.runners.focus import Focus, fail_again, sample_of
from fixvote.runners.pacing import Pacing
from fixvote.runners.refusals import NotReproduced, refuse_broken_setup, why_borrowed, why_passing
from fixvote.runners.reports import Report
from fixvote.runners.request import TO_THE_END, Lines, Selection
from fixvote.runners.sifting import Entry
from fixvote.runners.traces import Frame
from fixvote.runners.trials.baseline import Baseline
from fixvote.runners.trials.sifter import Sifter
from fixvote.runners.verdict import Verdict
from fixvote.runners.workbench import Run, Workbench
from fixvote.sandbox.policy import Access
from fixvote.sandbox.process import Limits
from fixvote.source.patch import Change
from fixvote.source.targets import Target
from fixvote.support.progress import SILENT, Progress

# A wrong change can fail hundreds of tests, and pytest takes far longer to word a failure than to run a test.
_FURTHER_FAILURES = 5


class Harness:
    """Changes are always given against the user's files. Use it in a `with` block, from one thread."""

    def __init__(
        self,
        root: Path,
        cwd: Path,
        command: str,
        *,
        check: str | None = None,
        timeout: float | None = None,
        memory_mb: int | None = None,
        access: Access = Access(),  # noqa: B008
        cold: bool = False,
        deadline: float,
        progress: Progress = SILENT,
    ) -> None:
        if sys.platform == "win32":
            raise BadInput("--test needs Linux or macOS; on Windows, use WSL")
        self.root, self.cwd, self.command = root.resolve(), cwd, command
        self.check_command, self.access, self._cold = check, access, cold
        self._deadline, self._progress = deadline, progress
        self.pacing = Pacing(timeout, memory_mb, lambda: self.bench.time_left())
        self.may_sample = False  # whether a few passing tests are enough to rank the suspects
        self.traced = Report()
        self.check_run: Run | None = None  # of --check on the user's code, if it is quick
        self._baseline: Baseline | None = None
        self._sifter: Sifter | None = None
        self._reached: dict[tuple[Path, int], bool] = {}

    def __enter__(self) -> Self:
        commands = [command for command in (self.command, self.check_command) if command]
        self._progress.step("copying the project")
        self._open_bench = partial(
            Workbench, self.root, self.cwd, commands, access=self.access, deadline=self._deadline
        )
        self.bench = self._open_bench()
        self.describer = Describer(self.bench)
        self.access_check = AccessCheck(self.bench, self.command, self.pacing.first_run, self._progress)
        self._hangs = Hangs(self.bench, self.command, self.pacing, self._progress)
        for name in () if self.access.contained else self.bench.scratch.inventory.large:
            self._progress.note(f"{name} is too large to copy, so it is linked: tests can write to it")
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._close_sifter()
        finally:
            self.bench.close()

    @property
    def sources(self) -> Sequence[str]:
        """The files that git does not ignore, by paths from the root."""
        return self.bench.scratch.inventory.sources

    @property
    def base(self) -> tuple[Change, ...]:
        """The changes with which the failure was reproduced."""
        return self._baseline.base if self._baseline else ()

    @property
    def baseline(self) -> Baseline:
        if self._baseline is None:
            self.reproduce()
        assert self._baseline
        return self._baseline

    @property
    def failed_run(self) -> Run:
        """The run in which the failure was reproduced."""
        return self.baseline.run

    def reproduce(self, base: Sequence[Change] = ()) -> Failure:
        """See the command fail. With `base`, a partial fix, go on from what still fails after it."""
        self._progress.step("running the failing test")
        self._reached = {}
        self._close_sifter()
        first = self._hangs.first_run(partial(self.access_check.first_run, base))
        if borrowed := why_borrowed(first):
            self._progress.note(borrowed)
        refuse_broken_setup(first, self.command, self.describer)
        if first.passed:
            raise NotReproduced("already_passing", why_passing(first, self.command))
        self.bench.plugin.enter_new_environments()
        run, focus = fail_again(self.bench, self.command, base, self.pacing.first_run(), first)
        self.pacing.start_from(run)
        earlier = self._baseline.expected if base and self._baseline else {}
        expected = expected_outcomes(first.report.outcomes, run.report.outcomes, earlier)
        failure = self.describer.failure(run)
        self._baseline = Baseline(
            self.command, tuple(base), run, expected, self.pacing, focus, failure.is_early
        )
        self._refuse_broken_check()
        return failure

    def warm_up(self) -> None:
        """Get ready for many trials."""
        self._open_sifter().warm_up()

    def trace(self) -> Report:
        """Which lines each test runs, as far as the plugin sees them."""
        self._progress.step("tracing the tests")
        traced, failed = partial(self.bench.run, self.command, self.base, record=Lines()), self.failed_run
        # Tracing can triple the time, and a trace that is cut off may miss the failure.
        if sample := (self.may_sample or failed.exit.seconds > thresholds.SLOW) and sample_of(failed):
            run = traced(self.pacing.traced(), Selection(sample, to_the_end=True))
            if set(run.failing) == set(failed.failing):  # or else a test needs those before it
                focus = self.baseline.focus or Focus(sample, run.exit.seconds)
                self._baseline = replace(self.baseline, focus=focus)
                self.traced = run.report
                return self.traced
        self.traced = traced(self.pacing.traced(), TO_THE_END).report
        return self.traced

    def run_sample(self, changes: Sequence[Change]) -> Run:
        """A run that shows how the failing tests fare, and perhaps no more."""
        return self._run(changes, self.pacing.patient(), self.baseline.focus)

    def run_to_end(self, changes: Sequence[Change], focus: Focus | None = None) -> Run:
        """A run that a proof can rest on. It is stopped only if it truly hangs, and else raises OutOfTime."""
        if self.failed_run.exit.stopped and tuple(changes) == self.base:
            return self._run(changes, self.pacing.trial(), focus)
        run = self._run(changes, self.pacing.patient(), focus)
        if run.exit.stopped != "time" or self.pacing.own_limit_reached(run):
            return run
        # A busy machine can hold up any one run, so a hang has to show twice.
        hangs = self._hangs.evidence(run, passed_before=run.report.running in self.failed_run.passed_tests)
        return self._run(changes, self.pacing.patient() if hangs else self.pacing.unlimited(), focus)

    def repeat_warm(self, changes: Sequence[Change]) -> Run | None:
        return self._open_sifter().repeat(changes)

    def with_callers(self, failure: Failure, is_source: Callable[[Frame], object]) -> Failure:
        """With whole traces, where a tool gives them only if asked. A failure in a test needs none."""
        places = (trace[0] for trace in failure.traces if trace)
        asking = (variable_for_callers(place.path) for place in places if is_source(place))
        if not (variable := next(filter(None, asking), "")):
            return failure
        self._progress.step("tracing the tests")
        run = self.bench.run(f"export {variable}; {self.command}", self.base, self.pacing.traced())
        is_same = set(run.failing) == set(failure.failing) and not run.passed
        return replace(failure, traces=self.describer.failure(run).traces) if is_same else failure

    def watch(self, changes: Sequence[Change]) -> Report:
        """What all the tests record, with changes that only watch the code."""
        self._progress.step("watching the values")
        return self.bench.run(self.command, changes, self.pacing.traced(), TO_THE_END).report

    def reaches(self, target: Target) -> bool:
        """Whether the command notices when the target is broken on purpose."""
        if self.access.is_granted:  # nothing that is meant to be wrong may run
            return True
        key, before = (target.file.path, target.function.start), self.failed_run
        if key not in self._reached:
            self._progress.step("checking that the test runs the code", detail=target.function.name)
            mark = self.bench.scratch.exchange / MARK
            shutil.rmtree(mark, ignore_errors=True)
            run = self.run_sample(with_tripwire(target, mark, self.base))
            # Unlike the second run, this one had to build again, as each candidate will.
            self.pacing.learn(run, is_typical=True)
            self._reached[key] = mark.exists() or was_noticed(target, before, run)
        return self._reached[key]

    @property
    def trial_seconds(self) -> float:
        return self._open_sifter().trial_seconds

    def sift(self, entries: Iterable[Entry], *, confirm: bool = True) -> Generator[Verdict, None, None]:
        """Quick verdicts for many candidates: see `Trials.sift`."""
        return self._open_sifter().sift(entries, confirm=confirm)

    def run(self, changes: Sequence[Change], *, patient: bool = False, long_shot: bool = False) -> Verdict:
        """With `patient`, allow as long as for the first run. A `long_shot` may be given less time."""
        patient |= self.baseline.is_early
        run = self._run(changes, self.pacing.patient() if patient else self.pacing.trial(long_shot=long_shot))
        verdict = self.judge(changes, run)
        self.pacing.learn(run, is_typical=patient or verdict.outcome == "passed")
        return verdict

    def judge(self, changes: Sequence[Change], run: Run) -> Verdict:
        """The verdict of a run of the whole command."""
        if run.passed and run.misses_coverage:
            self._progress.note(
                "the tests pass but miss a coverage threshold, so the command still fails; "
                "the tests' own verdicts decide"
            )
        verdict = verdict_of(run, expected := self.baseline.expected, self.describer)
        if run.passed:
            verdict = checked_pass(verdict, changes, self.failed_run, run, expected, lambda: self.whole_run)
        if verdict.outcome == "passed" and (objection := self.access_check.objection(run)):
            return Verdict("passed", verdict.seconds).refused(objection)
        return verdict

    def failing_with(self, changes: Sequence[Change], *, is_last_commit: bool = False) -> set[str] | None:
        """Those of the failing tests that fail in another version of the project too.

        None unless that version is better: it passes, or it mends or lacks one of those tests.
        """
        if self.access_check.has_passed(changes):
            return set()
        limits = self.pacing.trial() if self.failed_run.exit.stopped else self.pacing.patient()
        try:
            run = self._run(changes, limits, self.baseline.focus)
        except BadInput:  # it differs in a folder that is not copied
            return None
        failing, now = set(self.failed_run.failing), run.report.outcomes
        if is_last_commit:
            self.access_check.check_last_commit(run, self.failed_run)
        has_loaded = (now or run.report.no_tests) and not run.exit.stopped and set(run.failing) <= failing
        lacks_some = self.baseline.focus and has_loaded and not failing <= now.keys()
        is_better = run.passed or lacks_some or verdict_of(run, self.baseline.expected).mended
        return failing & set(run.failing) if is_better else None

    def _open_sifter(self) -> Sifter:
        if self._sifter is None:
            self._sifter = Sifter(
                self.baseline,
                lambda entry: self.run(entry.changes, long_shot=entry.long_shot),
                self.bench,
                partial(self._open_bench, earlier=self.bench),
                self._progress,
                cold=self._cold or self.baseline.is_early,
            )
        return self._sifter

    def _close_sifter(self) -> None:
        sifter, self._sifter = self._sifter, None
        if sifter:
            sifter.close()

    def _run(self, changes: Sequence[Change], limits: Limits, focus: Focus | None = None) -> Run:
        known = sum(outcome == "failed" for outcome in self.baseline.expected.values())
        tests = Selection(focus.tests if focus else (), give_up_at=known + _FURTHER_FAILURES)
        return self.bench.run(self.command, changes, limits, tests)

    @cached_property
    def whole_run(self) -> Run:
        """The command on the user's code, run past its first failure."""
        return self.run_unchanged(self.command, self.bench.time_left() / 4)

    def run_unchanged(self, command: str, seconds: float) -> Run:
        return self.bench.run(command, (), self.pacing.whole_suite(seconds), TO_THE_END)

    def _refuse_broken_check(self) -> None:
        """A --check that cannot run is refused before any sampling, but a slow one waits for a winner."""
        if self.check_command and self.check_run is None:
            self._progress.step("running --check")
            run = self.run_unchanged(self.check_command, min(thresholds.SLOW, self.bench.time_left() / 4))
            refuse_broken_setup(run, self.check_command, self.describer)
            self.check_run = None if run.exit.stopped else run
