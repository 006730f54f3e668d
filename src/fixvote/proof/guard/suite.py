"""Running a wider suite with and without a patch, and telling what the patch broke."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fixvote.runners import thresholds
from fixvote.runners.checks.judging import is_worse, renamed
from fixvote.runners.harness import Harness
from fixvote.runners.reports import OUTSIDE_TESTS, Report
from fixvote.runners.request import TO_THE_END, Selection
from fixvote.runners.workbench import Run
from fixvote.source.patch import Change
from fixvote.source.revision import revisions_of

_REPEATS = 2


@dataclass(frozen=True)
class Comparison:
    """One suite with a patch, against the same without it."""

    held: frozenset[str] = frozenset()  # tests that passed before and after
    broken: tuple[str, ...] = ()  # or the command itself, if it names no tests
    flaky: tuple[str, ...] = ()
    after: Run | None = None


class Suite:
    def __init__(self, harness: Harness, command: str, before: Run, tests: Selection = TO_THE_END) -> None:
        """`before` is a run of these tests without a patch."""
        self._harness, self.command, self.before, self._tests = harness, command, before, tests
        self._mending = len(harness.failed_run.failing)  # how many tests a fix makes pass
        if before is not harness.failed_run:
            harness.access_check.note_shut_out(before)
        self._steady: set[str] = set()  # a patch was shown to break these, so their next failure is believed
        self._alone: set[str] = set()  # those of them that need no other test
        self._flaky: set[str] = set()

    def screen(self, changes: Sequence[Change]) -> Comparison:
        """Wrong patches tend to break the same tests, and a few tests run far sooner than all."""
        sample = self._run(changes, self._alone) if self._alone else None
        return Comparison(broken=self._broken(sample, self._alone), after=sample) if sample else Comparison()

    def test(self, changes: Sequence[Change], after: Run | None = None) -> Comparison:
        """`after` is a run of this suite with the changes, if the caller has one."""
        is_slow = self.before.exit.seconds > thresholds.SLOW and bool(self.before.report.lines)
        only = self._reaching(changes) if is_slow else None
        if only is not None and not only:
            return Comparison()  # no test runs the changed code
        after = after or self._run(changes, only)
        broken = self._broken(after, only)
        if broken and not self._steady.intersection(broken):
            is_alone = is_slow or (self._can_choose and self._break_alone(changes, broken))
            broken = self._repeatedly_broken(changes, broken, broken if is_alone else only)
            self._alone.update(broken if is_alone else ())
        was_passing = self.before.passed_tests
        held = was_passing & after.passed_tests - self._flaky
        return Comparison(frozenset(held), broken, tuple(sorted(self._flaky)), after)

    def _run(self, changes: Sequence[Change], only: Collection[str] | None) -> Run:
        limits, tests = self._harness.pacing.again(self.before), replace(self._tests, only=sorted(only or ()))
        return self._harness.bench.run(self.command, changes, limits, tests)

    @property
    def _can_choose(self) -> bool:
        """Whether running a few of the tests is possible, and saves time."""
        return self.before.report.is_from_plugin and self.before.exit.seconds > thresholds.BRIEF

    def _break_alone(self, changes: Sequence[Change], tests: Collection[str]) -> bool:
        """Whether these tests pass without the patch and fail with it, even when no other test runs."""
        return not self._broken(self._run((), tests), tests) and bool(
            self._broken(self._run(changes, tests), tests)
        )

    def _broken(self, after: Run, only: Collection[str] | None) -> tuple[str, ...]:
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
        left, repeats = set(broken), _REPEATS if self.before.exit.seconds <= thresholds.SLOW or only else 1
        # The two sides do not take turns, or a test that fails on every other run would condemn the patch.
        for _ in range(repeats):
            left = left and left & set(self._broken(self._run(changes, only), only))
        for _ in range(repeats):
            left = left and left - set(self._broken(self._run((), only), only))
        self._flaky |= set(broken) - left
        self._steady |= left
        return tuple(test for test in broken if test in left)

    def _reaching(self, changes: Sequence[Change]) -> set[str]:
        """The tests that entered a changed function. All of them, if it can reach tests in other ways."""
        revisions = revisions_of(changes)
        in_functions = len(revisions) >= len(changes) and all(r.is_within_functions for r in revisions)
        if not in_functions or self.before.report.is_partly_traced:
            return set(self.before.passed_tests)
        places = {
            (self._harness.bench.scratch.name_of(change.path), line)
            for change, revision in zip(changes, revisions, strict=True)
            for was, _ in revision.functions
            for line in range(was.start_line, was.end_line + 1)
        }
        tests = set(self.before.report.reaching(places))
        # What ran on import, or was cached, is used by tests that never enter the function.
        is_shared = OUTSIDE_TESTS in tests or any("cache" in r.before.text for r in revisions)
        return set(self.before.passed_tests) if is_shared else tests & self.before.passed_tests
