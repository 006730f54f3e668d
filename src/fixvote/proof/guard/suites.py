"""The suites that a passing patch must not make worse: the command's own tests, the guard, and --check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fixvote.proof.guard.suite import Comparison, Suite
from fixvote.runners.commands.rewriting import widening
from fixvote.runners.harness import Harness
from fixvote.runners.reports import Report
from fixvote.runners.request import TO_THE_END, Selection
from fixvote.runners.workbench import Run
from fixvote.source.patch import Change
from fixvote.support.progress import Progress
from fixvote.support.text import counted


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
    unmended: Run | None = None  # of a slow command, with failures that the search had not seen
    is_selection: bool = False  # only those tests of the command ran that the change may reach
    misses_coverage: bool = False  # a whole run of a slow command failed only on its coverage threshold


class Suites:
    def __init__(self, harness: Harness, progress: Progress, *, guard: bool) -> None:
        """Call this when the failure has just been reproduced, with no changes."""
        self._harness, self._progress, self._wants_guard = harness, progress, guard
        self._first = first = harness.whole.run
        self._own = Suite(harness, harness.command, TO_THE_END, first, is_whole=not harness.is_scoped)
        self._check: Suite | None = None
        self._guards: dict[str, Suite] = {}
        # The functions that the guard's tests enter, if the user's own command can run those tests.
        self.entries = Report()
        self.entries_with: Sequence[Change] = ()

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
        check_passed = misses_coverage = is_selection = False
        access = self._harness.access_check
        for role, suite in self._suites(changes, not_shown):
            is_scoped = role == "own" and self._harness.is_scoped
            if role == "own" and passing_run is None and not is_scoped:
                continue
            comparison = suite.test(changes, passing_run if role == "own" and not is_scoped else None)
            if role == "guard" and suite.command == self._harness.command and not self.entries.lines:
                self.entries, self.entries_with = suite.entries, changes
            if comparison.broken:
                output = self._harness.describer.summary(comparison.after) if comparison.after else ""
                return GuardReport(broken=comparison.broken, output=output)
            if comparison.after and (objection := access.objection(comparison.after)):
                return GuardReport(objection=objection)
            if is_scoped and passing_run and (after := comparison.after):
                if set(after.failing) - set(comparison.flaky) or not (after.passed or after.failing):
                    return GuardReport(unmended=after)
                is_selection, misses_coverage = bool(_spared(after)), after.misses_coverage
            # The guard runs the command's own tests too, and may name them in another way.
            held = max(held, comparison.held, key=len) if role == "guard" else held | comparison.held
            check_passed = role == "check" and bool(comparison.after and comparison.after.passed)
            if role == "guard" and (after := comparison.after) and not (after.passed or after.passed_tests):
                not_shown.append("the guard showed nothing: none of its tests passes")
            not_shown += _gaps(role, suite, comparison)
        not_shown += access.not_shown()
        return GuardReport(
            len(held),
            (),
            "",
            check_passed,
            tuple(dict.fromkeys(not_shown)),
            tuple(access.shut_out),
            is_selection=is_selection,
            misses_coverage=misses_coverage,
        )

    def _suites(self, changes: Sequence[Change], not_shown: list[str]) -> Iterator[tuple[str, Suite]]:
        """Each is started only if the patch has held up in those before it."""
        harness = self._harness
        if harness.is_scoped:
            self._progress.step("running the other tests")
            if self._own.before is self._first:  # at first no test loaded, and so none was slow
                self._own = Suite(harness, harness.command, TO_THE_END, harness.whole.run)
        yield "own", self._own
        if not self._wants_guard:
            not_shown.append("--no-guard was given, so the project's other tests did not run")
        elif guard := self._guard(changes, not_shown):
            yield "guard", guard
        if command := self._harness.check_command:
            self._progress.step("running --check")
            if self._check is None:
                seen = harness.check_run
                self._check = Suite(
                    harness, command, TO_THE_END, seen, is_whole=bool(seen and not seen.exit.stopped)
                )
            yield "check", self._check

    def _guard(self, changes: Sequence[Change], not_shown: list[str]) -> Suite | None:
        harness, paths = self._harness, [change.path for change in changes]
        wider = widening(harness.command, harness.cwd, paths, self._first.report.narrowed)
        if not wider and not harness.check_command:
            not_shown.append("any tests that this command leaves out; if there are some, give --check")
        if not (wider and wider.is_wider):
            return None
        if (command := wider.command) not in self._guards:
            what = "all of the project's tests" if command == harness.command else f"`{command}`"
            self._progress.note(f"guard: running {what}; --no-guard skips this")
            seen = harness.whole.run if command == harness.command else None
            self._guards[command] = Suite(harness, command, Selection(to_the_end=True, wider=True), seen)
        self._progress.step("running the other tests")
        return self._guards[command]


def _gaps(role: str, suite: Suite, comparison: Comparison) -> Iterator[str]:
    before, after = suite.before, comparison.after
    name = "--check" if role == "check" else "the guard"
    if comparison.flaky:
        yield f"these tests are flaky, and were left out: {', '.join(comparison.flaky[:5])}"
    if after and (spared := _spared(after)):
        yield f"{spared}, which the change cannot reach"
    if role == "own" or not before:
        return
    if role == "check" and after and not after.passed:
        if "&&" in suite.command:
            yield "--check fails with and without the patch, so its later steps may not have run"
        elif comparison.held:
            yield "--check fails with and without the patch; the tests that passed before still pass"
        else:
            yield "--check fails with and without the patch, and names no test that passes: it shows nothing"
    if unloaded := [test for test in before.report.named("failed") if test in before.report.modules]:
        yield f"{name} could not load {', '.join(unloaded[:3])}, even without the patch"


def _spared(run: Run) -> str:
    counts = ((len(run.report.spared), "test"), (len(run.report.spared_files), "test file"))
    return " and ".join(counted(number, noun) for number, noun in counts if number)
