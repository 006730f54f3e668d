"""The suites that a passing patch must not make worse: the command's own tests, the guard, and --check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fixvote.proof.guard.suite import Comparison, Suite
from fixvote.runners import thresholds
from fixvote.runners.commands.rewriting import widening
from fixvote.runners.harness import Harness
from fixvote.runners.reports import Report
from fixvote.runners.request import Entries, Selection
from fixvote.runners.workbench import Run
from fixvote.source.patch import Change
from fixvote.source.revision import revisions_of
from fixvote.support.progress import Progress

_GUARD_SHARE = 0.2  # of the time that is left
_LEAST_GUARD_SECONDS, _MOST_GUARD_SECONDS = 10, 60


@dataclass(frozen=True)
class GuardReport:
    """What the suites showed of a patch."""

    guarded: int = 0  # other tests that passed before and after
    broken: tuple[str, ...] = ()
    output: str = ""  # of the run in which they broke
    check_passed: bool = False
    not_shown: tuple[str, ...] = ()  # a sentence for each thing that did not run
    shut_out: tuple[str, ...] = ()  # tests that containment made fail or skip
    objection: str = ""  # what the patch newly tries in these suites, and the sandbox refuses


class Suites:
    def __init__(self, harness: Harness, progress: Progress, *, guard: bool) -> None:
        """Call this when the failure has just been reproduced, with no changes."""
        self._harness, self._progress, self._wants_guard = harness, progress, guard
        self._own = Suite(harness, harness.command, harness.failed_run)
        self._check: Suite | None = None
        self._guards: dict[str, Suite] = {}

    def screen(self, changes: Sequence[Change]) -> GuardReport:
        """Only the tests that earlier patches broke."""
        for suite in filter(None, (self._own, *self._guards.values(), self._check)):
            if (comparison := suite.screen(changes)).broken and comparison.after:
                return GuardReport(
                    broken=comparison.broken, output=self._harness.describer.summary(comparison.after)
                )
        return GuardReport()

    def test(self, changes: Sequence[Change], passing_run: Run | None) -> GuardReport:
        """`passing_run` is one of the user's command with these changes, if it passes."""
        held: frozenset[str] = frozenset()
        not_shown: list[str] = []
        check_passed, access = False, self._harness.access_check
        for role, suite in self._suites(changes, not_shown):
            if role == "own" and passing_run is None:
                continue
            comparison = suite.test(changes, passing_run if role == "own" else None)
            if comparison.broken:
                output = self._harness.describer.summary(comparison.after) if comparison.after else ""
                return GuardReport(broken=comparison.broken, output=output)
            if comparison.after and (objection := access.objection(comparison.after)):
                return GuardReport(objection=objection)
            # The guard runs the command's own tests too, and may name them in another way.
            held = max(held, comparison.held, key=len) if role == "guard" else held | comparison.held
            check_passed = role == "check" and bool(comparison.after and comparison.after.passed)
            not_shown += _gaps(role, suite, comparison)
        not_shown += access.not_shown()
        return GuardReport(len(held), (), "", check_passed, tuple(not_shown), tuple(access.shut_out))

    @property
    def entries(self) -> Report:
        """The functions that the guard's tests enter, if the user's own command can run those tests."""
        guard = self._guards.get(self._harness.command)
        return guard.before.report if guard else Report()

    def _suites(self, changes: Sequence[Change], not_shown: list[str]) -> Iterator[tuple[str, Suite]]:
        """Each is started only if the patch has held up in those before it."""
        yield "own", self._own
        if not self._wants_guard:
            not_shown.append("--no-guard was given, so the project's other tests did not run")
        elif guard := self._guard(changes, not_shown):
            yield "guard", guard
        if command := self._harness.check_command:
            self._progress.step("running --check")
            if self._check is None:
                harness = self._harness
                before = harness.check_run or harness.run_unchanged(command, harness.bench.time_left() / 2)
                self._check = Suite(harness, command, before)
            yield "check", self._check

    def _guard(self, changes: Sequence[Change], not_shown: list[str]) -> Suite | None:
        harness, paths = self._harness, [change.path for change in changes]
        wider = widening(harness.command, harness.cwd, paths, self._own.before.report.narrowed)
        if not wider and not harness.check_command:
            not_shown.append("any tests that this command leaves out; if there are some, give --check")
        if not (wider and wider.is_wider):
            return None
        if (command := wider.command) not in self._guards:
            left = harness.bench.time_left()
            seconds = min(_MOST_GUARD_SECONDS, max(_GUARD_SHARE * left, min(_LEAST_GUARD_SECONDS, left / 3)))
            what = "all of the project's tests" if command == harness.command else f"`{command}`"
            self._progress.note(f"guard: running {what}, for up to {seconds:.0f} s; --no-guard skips this")
            self._progress.step("running the other tests")
            # If time runs out, the tests in files that name the changed code have had their turn.
            names = [was.bare_name for revision in revisions_of(changes) for was, _ in revision.functions]
            tests = Selection(to_the_end=True, wider=True, first=[names, [path.stem for path in paths]])
            limits, record = harness.pacing.whole_suite(seconds), Entries(thresholds.GUARD_TRACED_CPU)
            before = harness.bench.run(command, (), limits, tests, record)
            self._guards[command] = Suite(harness, command, before, tests)
        self._progress.step("running the other tests")
        guard = self._guards[command]
        if guard.before.passed or guard.before.passed_tests:
            return guard
        has_no_others = guard.before.outcomes and guard.before.outcomes == self._own.before.outcomes
        if guard.before.exit.stopped or not has_no_others:
            not_shown.append(f"the guard showed nothing: {_why_empty(guard.before)}")
        return None


def _gaps(role: str, suite: Suite, comparison: Comparison) -> Iterator[str]:
    before, after = suite.before, comparison.after
    name = "--check" if role == "check" else "the guard"
    if comparison.flaky:
        yield f"these tests are flaky, and were left out: {', '.join(comparison.flaky[:5])}"
    if role == "own":
        return
    if before.exit.stopped:
        left = before.report.collected - len(before.outcomes.keys() - before.report.modules)
        yield f"{name} ran out of time, and did not reach {f'{left:,} tests' if left > 0 else 'its end'}"
    elif role == "check" and after and not after.passed:
        if "&&" in suite.command:
            yield "--check fails with and without the patch, so its later steps may not have run"
        elif comparison.held:
            yield "--check fails with and without the patch; the tests that passed before still pass"
        else:
            yield "--check fails with and without the patch, and names no test that passes: it shows nothing"
    if unloaded := [test for test in before.report.named("failed") if test in before.report.modules]:
        yield f"{name} could not load {', '.join(unloaded[:3])}, even without the patch"


def _why_empty(run: Run) -> str:
    if run.exit.stopped:
        return "it ran out of time before any test passed"
    return "none of its tests passes without the patch"
