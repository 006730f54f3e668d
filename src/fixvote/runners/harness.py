"""Verdicts from the user's test command, for the code as it is and for each candidate."""

import shutil
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from fixvote.errors import BadInput, OutOfBudget
from fixvote.runners import thresholds
from fixvote.runners.adapters.registry import variable_for_callers
from fixvote.runners.checks.access import AccessCheck
from fixvote.runners.checks.hangs import Hangs
from fixvote.runners.checks.judging import Outcomes, expected_outcomes, proven, renamed, verdict_of
from fixvote.runners.checks.tripwires import MARK, was_noticed, with_tripwire
from fixvote.runners.commands.calls import find_calls
from fixvote.runners.failures import Describer, Failure
from fixvote.runners.pacing import Pacing
from fixvote.runners.refusals import (
    NotReproduced,
    refuse_broken_setup,
    why_flaky,
    why_passing,
    why_too_slow,
)
from fixvote.runners.reports import Report
from fixvote.runners.request import TO_THE_END, Lines, Selection
from fixvote.runners.sifting import Entry
from fixvote.runners.traces import Frame
from fixvote.runners.trials.baseline import Baseline, Focus, ways_of_failing
from fixvote.runners.trials.sifter import Sifter
from fixvote.runners.verdict import Verdict
from fixvote.runners.workbench import Run, Workbench
from fixvote.sandbox.policy import Access
from fixvote.sandbox.process import Limits
from fixvote.source.patch import Change
from fixvote.source.targets import Target
from fixvote.support.progress import SILENT, Progress

_MOST_FOCUSED = 200  # failing tests; with more, running them alone saves little
_SAMPLED_TESTS = 50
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
        self.base: tuple[Change, ...] = ()  # the changes with which the failure was reproduced
        self.check_command, self.access, self._cold = check, access, cold
        self._sifter: Sifter | None = None
        self._deadline, self._progress = deadline, progress
        self.pacing = Pacing(timeout, memory_mb, lambda: self.bench.time_left())
        self._failed_run: Run | None = None
        self.traced = Report()
        self.last_run: Run | None = None  # of a candidate
        self.check_run: Run | None = None  # of --check on the user's code, if it is quick
        self._whole_run: Run | None = None  # the command on the user's code, run past its first failure
        self._expected: dict[str, str] = {}  # outcomes that held in both first runs
        self._reached: dict[tuple[Path, int], bool] = {}
        self.may_sample = False  # whether a few passing tests are enough to rank the suspects
        self._focus: Focus | None = None  # it is known to show the same failure
        self._has_noted_coverage = False
        self._is_early = False  # no test has run yet, so there is nothing to fork or to time a trial by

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
    def failed_run(self) -> Run:
        """The run in which the failure was reproduced."""
        if self._failed_run is None:
            self.reproduce()
        assert self._failed_run
        return self._failed_run

    def reproduce(self, base: Sequence[Change] = ()) -> Failure:
        """See the command fail. With `base`, a partial fix, go on from what still fails after it."""
        self._progress.step("running the failing test")
        self.base, self._reached, self._focus = tuple(base), {}, None
        self._close_sifter()
        first = second = self._first_run()
        refuse_broken_setup(first, self.command, self.describer)
        if first.passed:
            raise NotReproduced("already_passing", why_passing(first, self.command))
        self.bench.plugin.enter_new_environments()
        if not first.exit.stopped:
            second = self._repeat(first, self.pacing.first_run())
        self._failed_run = second
        self.pacing.start_from(second)
        earlier = self._expected if self.base else {}
        self._expected = expected_outcomes(first.report.outcomes, second.report.outcomes, earlier)
        failure = self.describer.failure(second)
        self._is_early = failure.is_early
        self._refuse_broken_check()
        return failure

    def warm_up(self) -> None:
        """Get ready for many trials."""
        self._open_sifter().warm_up()

    def _first_run(self) -> Run:
        """A run whose end is the code's own doing: not the sandbox's, nor that of too short a limit."""
        run = self.access_check.first_run(self.base)
        if not run.exit.stopped:
            return run
        if self.pacing.is_only_slow(run):
            raise OutOfBudget(why_too_slow(run, self.command))
        what = run.report.running or "the command"
        if evidence := self._hangs.evidence(run):
            self._progress.note(
                f"{what} reached the {run.exit.stopped} limit, which counts as the failure: {evidence}"
            )
            return run
        if run.exit.stopped == "time" and run.exit.seconds < self.pacing.patient().total:
            self._progress.note(
                f"{what} is slow or hangs, so it gets more time; if it hangs, pass --test-timeout"
            )
            self.pacing.allow_slow_tests()
            run = self.access_check.first_run(self.base)
        if run.exit.stopped:
            raise self._hangs.cannot_tell(run)
        return run

    def _repeat(self, first: Run, limits: Limits) -> Run:
        """See the failure again, if possible without the other tests. Returns the latest whole run."""
        second, seconds = None, first.exit.seconds
        is_worth_it = seconds > thresholds.BRIEF and 0 < len(first.failing) <= _MOST_FOCUSED
        if is_worth_it and self.bench.can_select(self.command, first):
            alone = self.bench.run(self.command, self.base, limits, Selection(first.failing))
            if alone.report.outcomes.keys() >= first.report.outcomes.keys():
                second = alone
            elif _fail_alike(first, alone):
                self._focus = Focus(first.failing, alone.exit.seconds)
        # A first run that had to build the project says little about the time that later ones take.
        has_built = any(call.runner.builds for call in find_calls(self.command, self.cwd))
        if not second and ((self._focus and not has_built) or seconds >= thresholds.LONG):
            return first
        if (second := second or self.bench.run(self.command, self.base, limits)).passed:
            raise NotReproduced("flaky", why_flaky(first))
        return first if second.exit.stopped else second

    def trace(self) -> Report:
        """Which lines each test runs, as far as the plugin sees them."""
        self._progress.step("tracing the tests")
        traced, failed = partial(self.bench.run, self.command, self.base, record=Lines()), self.failed_run
        # Tracing can triple the time, and a trace that is cut off may miss the failure.
        if sample := (self.may_sample or failed.exit.seconds > thresholds.SLOW) and _sample_of(failed):
            run = traced(self.pacing.traced(), Selection(sample, to_the_end=True))
            if set(run.failing) == set(failed.failing):  # or else a test needs those before it
                self._focus = self._focus or Focus(sample, run.exit.seconds)
                self.traced = run.report
                return self.traced
        self.traced = traced(self.pacing.traced(), TO_THE_END).report
        return self.traced

    def run_sample(self, changes: Sequence[Change]) -> Run:
        """A run that shows how the failing tests fare, and perhaps no more."""
        return self._run(changes, self.pacing.patient(), self._focus)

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

    def run_sample_to_end(self, changes: Sequence[Change]) -> Run:
        run = self.run_to_end(changes, self._focus)
        # A selection misses a test whose name is made from the code, and a run of no tests may pass.
        has_missed = (run.passed or run.report.no_tests) and not set(
            self.failed_run.failing
        ) <= run.passed_tests
        return self.run_to_end(changes) if self._focus and has_missed else run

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
        if self._failed_run is None:
            self.reproduce()
        patient |= self._is_early
        run = self._run(changes, self.pacing.patient() if patient else self.pacing.trial(long_shot=long_shot))
        verdict = self.judge(changes, run)
        self.pacing.learn(run, is_typical=patient or verdict.outcome == "passed")
        return verdict

    def judge(self, changes: Sequence[Change], run: Run) -> Verdict:
        """The verdict of a run of the whole command."""
        verdict = self._verdict(run, self._expected)
        if run.passed:
            verdict = proven(verdict, changes, self.failed_run, run, self._expected, self._whole)
        self.last_run = run
        if verdict.outcome == "passed" and (objection := self.access_check.objection(run)):
            return Verdict("passed", verdict.seconds).refused(objection)
        return verdict

    def failing_with(self, changes: Sequence[Change], *, is_last_commit: bool = False) -> set[str] | None:
        """Those of the failing tests that fail in another version of the project too.

        None if that version is no better: it does not pass, and passes or lacks none of those tests.
        """
        limits = self.pacing.trial() if self.failed_run.exit.stopped else self.pacing.patient()
        try:
            run = self._run(changes, limits, self._focus)
        except BadInput:  # it differs in a folder that is not copied
            return None
        failing, now = set(self.failed_run.failing), run.report.outcomes
        if is_last_commit:
            self.access_check.check_last_commit(run, self.failed_run)
        has_loaded = (now or run.report.no_tests) and not run.exit.stopped and set(run.failing) <= failing
        lacks_some = self._focus and has_loaded and not failing <= now.keys()
        is_better = run.passed or lacks_some or verdict_of(run, self._expected).mended
        return failing & set(run.failing) if is_better else None

    def compare(self, changes: Sequence[Change]) -> Verdict:
        """What the changes mend and break among all the tests, even if the command stops at a failure."""
        whole = self._whole()
        before = whole.report.outcomes
        run = self.bench.run(self.command, changes, self.pacing.again(whole), TO_THE_END)
        verdict, replaced = self._verdict(run, before), renamed(before, run.report.outcomes)
        lost = (test for test in verdict.missing if before[test] == "passed" and test not in replaced)
        broken = (*verdict.broken, *lost)
        return replace(verdict, broken=tuple(dict.fromkeys(broken)))

    def _open_sifter(self) -> Sifter:
        def run_cold(entry: Entry) -> Verdict:
            return self.run(entry.changes, long_shot=entry.long_shot)

        if self._sifter is None:
            baseline = Baseline(
                self.command, self.base, self.failed_run, self._expected, self.pacing, self._focus
            )
            self._sifter = Sifter(
                baseline,
                run_cold,
                self.bench,
                partial(self._open_bench, earlier=self.bench),
                self._progress,
                cold=self._cold or self._is_early,
            )
        return self._sifter

    def _close_sifter(self) -> None:
        sifter, self._sifter = self._sifter, None
        if sifter:
            sifter.close()

    def _verdict(self, run: Run, before: Outcomes) -> Verdict:
        if run.passed and run.misses_coverage and not self._has_noted_coverage:
            self._has_noted_coverage = True
            self._progress.note(
                "the tests pass but miss a coverage threshold, so the command still fails; "
                "the tests' own verdicts decide"
            )
        return verdict_of(run, before, self.describer)

    def _run(self, changes: Sequence[Change], limits: Limits, focus: Focus | None = None) -> Run:
        known = sum(outcome == "failed" for outcome in self._expected.values())
        tests = Selection(focus.tests if focus else (), give_up_at=known + _FURTHER_FAILURES)
        return self.bench.run(self.command, changes, limits, tests)

    def _whole(self) -> Run:
        if self._whole_run is None:
            self._whole_run = self.run_unchanged(self.command, self.bench.time_left() / 4)
        return self._whole_run

    def run_unchanged(self, command: str, seconds: float) -> Run:
        return self.bench.run(command, (), self.pacing.whole_suite(seconds), TO_THE_END)

    def _refuse_broken_check(self) -> None:
        """A --check that cannot run is refused before any sampling, but a slow one waits for a winner."""
        if self.check_command and self.check_run is None:
            self._progress.step("running --check")
            run = self.run_unchanged(self.check_command, min(thresholds.SLOW, self.bench.time_left() / 4))
            refuse_broken_setup(run, self.check_command, self.describer)
            self.check_run = None if run.exit.stopped else run


def _fail_alike(one: Run, other: Run) -> bool:
    return set(one.failing) == set(other.failing) and ways_of_failing(one) == ways_of_failing(other)


def _sample_of(run: Run) -> list[str]:
    """The failing tests of a large suite, and a few others of their files. Only pytest counts its tests."""
    if run.report.collected <= 4 * _SAMPLED_TESTS or run.exit.stopped:
        return []
    files = {test.partition("::")[0] for test in run.failing}
    others = sorted(test for test in run.passed_tests if test.partition("::")[0] in files)
    return [*run.failing, *others[:: len(others) // _SAMPLED_TESTS + 1]]
