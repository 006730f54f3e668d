"""Running a wider suite with and without a patch, and telling what the patch broke."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fixvote.errors import OutOfBudget
from fixvote.runners import thresholds
from fixvote.runners.checks.judging import is_worse, renamed
from fixvote.runners.finding import is_only_a_runner
from fixvote.runners.harness import Harness
from fixvote.runners.reports import Report
from fixvote.runners.request import Entries, Selection
from fixvote.runners.workbench import Run
from fixvote.source.patch import Change
from fixvote.source.revision import revisions_of

_REPEATS = 2


@dataclass(frozen=True)
class Comparison:
    """One suite with a patch, against the same without it."""

    held: frozenset[str] = frozenset()  # tests that pass with the patch, and were not seen to fail without
    broken: tuple[str, ...] = ()  # or the command itself, if it names no tests
    flaky: tuple[str, ...] = ()
    after: Run | None = None


class Suite:
    def __init__(
        self, harness: Harness, command: str, tests: Selection, seen: Run | None, *, is_whole: bool = False
    ) -> None:
        """`seen` is a run of the command without a patch. It `is_whole` if it had just these tests."""
        self._harness, self.command, self._tests = harness, command, replace(tests, unscoped=True)
        self._is_one_step = is_only_a_runner(command)  # in a chain, a step that is left with no tests fails
        self._seen = seen.report if seen else Report()
        self._is_slow = harness.is_scoped if seen is harness.whole.run else bool(seen and seen.exit.stopped)
        self._mending = len(harness.whole.run.failing)  # how many tests a fix makes pass
        self.before = seen if is_whole else None
        if self.before and seen is not harness.whole.run:
            harness.access_check.note_shut_out(self.before)
        self.entries = Report()  # of the latest patch, with the functions that its tests entered
        self._steady: set[str] = set()  # a patch was shown to break these, so their next failure is believed
        self._alone: set[str] = set()  # those of them that need no other test
        self._flaky: set[str] = set()

    def screen(self, changes: Sequence[Change]) -> Comparison:
        """Wrong patches tend to break the same tests, and a few tests run far sooner than all."""
        if not self._alone:
            return Comparison()
        sample = self._run(changes, self._alone)
        return Comparison(broken=tuple(sorted(self._alone - sample.passed_tests)), after=sample)

    def test(self, changes: Sequence[Change], after: Run | None = None) -> Comparison:
        """`after` is a whole run with the changes, if the caller has one. Raises OutOfBudget."""
        if self.before is None:
            after = self._run_first(changes)
            if (
                after.report.is_from_plugin
                and self._is_one_step
                and (settled := self._settled_by(changes, after))
            ):
                return settled
            limits = (
                self._harness.pacing.whole_suite()
                if after.exit.stopped
                else self._harness.pacing.again(after)
            )
            self.before = self._harness.bench.run(self.command, (), limits, self._tests)
            self._harness.access_check.note_shut_out(self.before)
            after = after if _is_whole(after) else None
        before, after = self.before, after or self._run(changes, None)
        broken = self._broken(after, None)
        if broken and not self._steady.intersection(broken):
            is_alone = self._can_choose and self._break_alone(changes, broken)
            broken = self._repeatedly_broken(changes, broken, broken if is_alone else None)
            self._alone.update(broken if is_alone else ())
        is_unsure = after.exit.stopped or (
            before.exit.stopped and set(after.failing) - before.outcomes.keys()
        )
        if not broken and is_unsure and before is not self._harness.whole.run:
            stopped = after if after.exit.stopped else before
            raise OutOfBudget(
                f"{stopped.report.running or f'`{self.command}`'} reached the {stopped.exit.stopped} limit "
                "even without the patch, so the proof did not finish"
            )
        held = (after.passed_tests if before.exit.stopped else before.passed_tests) & after.passed_tests
        return Comparison(held - self._flaky, broken, tuple(sorted(self._flaky)), after)

    def _run_first(self, changes: Sequence[Change]) -> Run:
        """With the patch. Of a slow Python suite, only the tests that the change may reach."""
        harness, selector = self._harness, self._harness.selector(self.command)
        label, limits = self.command + " (wider)" * self._tests.wider, harness.pacing.whole_suite()
        # Those in files that name the changed code go first, since they are the likeliest to break.
        names = [was.bare_name for revision in revisions_of(changes) for was, _ in revision.functions]
        known = harness.whole.run.failing
        tests = replace(self._tests, give_up_at=len(known) + thresholds.FURTHER_FAILURES)
        if not self._is_one_step:
            return harness.bench.run(self.command, changes, limits, tests)
        if not (self._is_slow or selector.was_slow(label)):
            limits = replace(limits, silence=thresholds.FIRST_SILENCE, building=limits.total)
            probe = replace(limits, grace=thresholds.SLOW), replace(tests, stop_after="a test")
            run = harness.bench.run(self.command, changes, *probe, Entries())
            self.entries = self._seen = run.report
            if run.exit.stopped != "enough":
                return run
            selector.learn(changes, run.report)
        selector.note_slow(label)
        self._is_slow, files = True, harness.whole.run.report.files
        chosen = selector.selection(changes, replace(self._seen, files=files), known)
        tests = replace(tests, without=chosen.without, without_files=chosen.without_files)
        tests = replace(tests, first=[names, [change.path.stem for change in changes]])
        run = harness.bench.run(self.command, changes, limits, tests, Entries())
        selector.learn(changes, run.report)
        self.entries = run.report
        if run.misses_coverage and (
            run.report.spared or run.report.spared_files
        ):  # only all of them can tell
            return harness.bench.run(self.command, changes, limits, self._tests)
        return run

    def _settled_by(self, changes: Sequence[Change], after: Run) -> Comparison | None:
        """None if it takes whole runs to tell. A test may fail only for want of those that were left out."""
        harness, known = self._harness, self._harness.whole.run.failing
        if new := [test for test in after.failing if test not in known]:
            new = new[: thresholds.FURTHER_FAILURES]
            passing = self._run((), new).passed_tests.intersection(new)
            broken = passing and self._repeatedly_failing(changes, passing)
            self._alone |= broken
            if broken:
                return Comparison(broken=tuple(test for test in new if test in broken), after=after)
            is_own = self.command == harness.command and not self._tests.wider
            if is_own and harness.sets_aside(after.without(known)):
                return self._settled_by(changes, self._run_first(changes))
            return None
        if after.exit.stopped or not (after.passed or after.failing) or harness.access_check.is_new(after):
            return None
        # What is left without the patch are the tests that it skips, or does away with.
        done = {*after.passed_tests, *after.report.spared, *known}
        rest = replace(self._tests, without=done, without_files=after.report.spared_files)
        before = harness.bench.run(self.command, (), harness.pacing.again(after), rest)
        if before.exit.stopped or before.passed_tests or before.report.named("failed"):
            return None
        return Comparison(after.passed_tests - set(known), after=after)

    def _repeatedly_failing(self, changes: Sequence[Change], tests: frozenset[str]) -> frozenset[str]:
        """Those that also fail alone with the patch, and then pass without it once more."""
        for _ in range(_REPEATS):
            tests = tests and tests - self._run(changes, tests).passed_tests
        return tests and tests & self._run((), tests).passed_tests

    def _run(self, changes: Sequence[Change], only: Collection[str] | None) -> Run:
        pacing = self._harness.pacing
        limits = pacing.again(self.before) if self.before else pacing.patient()
        return self._harness.bench.run(
            self.command, changes, limits, replace(self._tests, only=sorted(only or ()))
        )

    @property
    def _can_choose(self) -> bool:
        """Whether running a few of the tests is possible, and saves time."""
        assert self.before
        return self.before.report.is_from_plugin and self.before.exit.seconds > thresholds.BRIEF

    def _break_alone(self, changes: Sequence[Change], tests: Collection[str]) -> bool:
        """Whether these tests pass without the patch and fail with it, even when no other test runs."""
        return not self._broken(self._run((), tests), tests) and bool(
            self._broken(self._run(changes, tests), tests)
        )

    def _broken(self, after: Run, only: Collection[str] | None) -> tuple[str, ...]:
        assert self.before
        before = self.before
        # A runner that hung or crashed left no report, and what it printed names the tests in another way.
        if not before.report.outcomes and before.passed_tests and after.report.results:
            return () if after.passed else self._broken(replace(after, report=Report()), only)
        due = [test for test in before.outcomes if test in before.passed_tests and (not only or test in only)]
        gone = renamed(before.outcomes, after.outcomes) if not only else set()
        # A mended test may be printed under a new name too, and is no replacement for one that is gone.
        if not before.report.outcomes and len(after.passed_tests) < len(before.passed_tests) + self._mending:
            gone = set()
        broken = [test for test in due if after.outcomes.get(test) != "passed" and test not in gone]
        if not before.report.outcomes:  # the output may name only the tests that fail
            named = [test for test in after.failing if test not in before.failing and not before.exit.stopped]
            broken = named or broken
        is_whole = not only and not before.exit.stopped and (before.passed or not due)
        if not broken and is_whole and is_worse(before, after):
            broken = [*after.failing] or [self.command]
        return tuple(test for test in broken if test not in self._flaky)

    def _repeatedly_broken(
        self, changes: Sequence[Change], broken: tuple[str, ...], only: Collection[str] | None
    ) -> tuple[str, ...]:
        """A test condemns a patch only if it keeps passing without the patch, and keeps failing with it."""
        assert self.before
        left, repeats = set(broken), _REPEATS if self.before.exit.seconds <= thresholds.SLOW or only else 1
        # The two sides do not take turns, or a test that fails on every other run would condemn the patch.
        for _ in range(repeats):
            left = left and left & set(self._broken(self._run(changes, only), only))
        for _ in range(repeats):
            left = left and left - set(self._broken(self._run((), only), only))
        self._flaky |= set(broken) - left
        self._steady |= left
        return tuple(test for test in broken if test in left)


def _is_whole(run: Run) -> bool:
    report = run.report
    has_given_up = len(report.named("failed")) >= thresholds.FURTHER_FAILURES and report.is_from_plugin
    return not (run.exit.stopped or report.spared or report.spared_files or has_given_up)
