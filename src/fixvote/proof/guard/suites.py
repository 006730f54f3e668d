"""The suites that a passing patch must not make worse: the command's own tests, the guard, and --check."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fixvote.proof.guard.suite import Showing, Suite
from fixvote.runners.commands import to_the_end, widening
from fixvote.runners.harness import Harness
from fixvote.runners.workbench import Run
from fixvote.source.patch import Change
from fixvote.source.revision import revisions_of
from fixvote.support.progress import Progress

_GUARD_SHARE = 0.2  # of the time that is left
_LEAST_GUARD_SECONDS, _MOST_GUARD_SECONDS = 10, 60
# Tracing makes code with many calls several times slower, and the guard would then reach fewer tests.
_TRACED_CPU_SECONDS = 3.0


@dataclass(frozen=True)
class Holding:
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
        self._mending = len(harness.failed_run.failing)
        self._own = self._suite(harness.command, harness.failed_run, {})
        self._check: Suite | None = None
        self._guards: dict[str, Suite] = {}

    def screen(self, changes: Sequence[Change]) -> Holding:
        """Only the tests that earlier patches broke."""
        for suite in filter(None, (self._own, *self._guards.values(), self._check)):
            if (showing := suite.screen(changes)).broken and showing.after:
                return Holding(broken=showing.broken, output=self._harness.describer.summary(showing.after))
        return Holding()

    def test(self, changes: Sequence[Change], passing_run: Run | None) -> Holding:
        """`passing_run` is one of the user's command with these changes, if it passes."""
        held: frozenset[str] = frozenset()
        not_shown: list[str] = []
        check_passed, access = False, self._harness.access_check
        for role, suite in self._suites(changes, not_shown):
            if role == "own" and passing_run is None:
                continue
            showing = suite.test(changes, passing_run if role == "own" else None)
            if showing.broken:
                output = self._harness.describer.summary(showing.after) if showing.after else ""
                return Holding(broken=showing.broken, output=output)
            if showing.after and (objection := access.objection(showing.after)):
                return Holding(objection=objection)
            # The guard runs the command's own tests too, and may name them in another way.
            held = max(held, showing.held, key=len) if role == "guard" else held | showing.held
            check_passed = role == "check" and bool(showing.after and showing.after.passed)
            not_shown += _gaps(role, suite, showing)
        not_shown += access.not_shown()
        return Holding(len(held), (), "", check_passed, tuple(not_shown), tuple(access.shut_out))

    def tests_that_enter(self, places: Collection[tuple[str, int]]) -> list[str]:
        """The guard's passing tests that enter a function at one of these paths and lines. pytest only."""
        guard = self._guards.get(self._harness.command)
        return [test for test in guard.entering(places) if test in guard.before.passed_tests] if guard else []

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
                seconds = self._harness.bench.time_left() / 2
                command = to_the_end(command, self._harness.cwd)
                before = self._harness.check_run or self._first_run(command, seconds, {})
                self._check = self._suite(command, before, {})
            yield "check", self._check

    def _guard(self, changes: Sequence[Change], not_shown: list[str]) -> Suite | None:
        harness, narrowed = self._harness, self._own.before.report.narrowed
        paths = [change.path for change in changes]
        wider = None if narrowed is not None else widening(harness.command, harness.cwd, paths)
        if narrowed is None and wider is None:
            if not harness.check_command:
                not_shown.append("any tests that this command leaves out; if there are some, give --check")
            return None
        if not (narrowed or (wider and wider.is_wider)):
            return None
        command = wider.command if wider else harness.command
        if command not in self._guards:
            left = harness.bench.time_left()
            seconds = min(_MOST_GUARD_SECONDS, max(_GUARD_SHARE * left, min(_LEAST_GUARD_SECONDS, left / 3)))
            what = f"`{command}`" if wider else "the tests that pytest collects by default"
            self._progress.note(f"guard: running {what}, for up to {seconds:.0f} s; --no-guard skips this")
            self._progress.step("running the other tests")
            # If time runs out, the tests in files that name the changed code have had their turn.
            names = [was.bare_name for revision in revisions_of(changes) for was, _ in revision.functions]
            probe = {"widen": True, "first": [names, [change.path.stem for change in changes]]}
            before = self._first_run(
                command, seconds, probe | {"trace": "entries", "trace_cpu": _TRACED_CPU_SECONDS}
            )
            self._guards[command] = self._suite(command, before, probe)
        self._progress.step("running the other tests")
        guard = self._guards[command]
        if guard.before.passed or guard.before.passed_tests:
            return guard
        has_no_others = guard.before.outcomes and guard.before.outcomes == self._own.before.outcomes
        if guard.before.exit.stopped or not has_no_others:
            not_shown.append(f"the guard showed nothing: {_why_empty(guard.before)}")
        return None

    def _first_run(self, command: str, seconds: float, probe: Mapping[str, object]) -> Run:
        limits = self._harness.pacing.whole_suite(seconds)
        return self._harness.bench.run(command, (), limits, keep_going=True, probe=probe)

    def _suite(self, command: str, before: Run, probe: Mapping[str, object]) -> Suite:
        bench, pacing = self._harness.bench, self._harness.pacing
        if before is not self._harness.failed_run:
            self._harness.access_check.note_shut_out(before)

        def run(changes: Sequence[Change], only: Collection[str] | None) -> Run:
            chosen = {**probe, "only": only and sorted(only)}
            return bench.run(command, changes, pacing.again(before), keep_going=True, probe=chosen)

        return Suite(command, before, run, lambda change: bench.scratch.name_of(change.path), self._mending)


def _gaps(role: str, suite: Suite, showing: Showing) -> Iterator[str]:
    before, after = suite.before, showing.after
    name = "--check" if role == "check" else "the guard"
    if showing.flaky:
        yield f"these tests are flaky, and were left out: {', '.join(showing.flaky[:5])}"
    if role == "own":
        return
    if before.exit.stopped:
        left = before.report.collected - len(before.outcomes.keys() - before.report.modules)
        yield f"{name} ran out of time, and did not reach {f'{left:,} tests' if left > 0 else 'its end'}"
    elif role == "check" and after and not after.passed:
        if "&&" in suite.command:
            yield "--check fails with and without the patch, so its later steps may not have run"
        elif showing.held:
            yield "--check fails with and without the patch; the tests that passed before still pass"
        else:
            yield "--check fails with and without the patch, and names no test that passes: it shows nothing"
    if unloaded := [test for test in before.report.named("failed") if test in before.report.modules]:
        yield f"{name} could not load {', '.join(unloaded[:3])}, even without the patch"


def _why_empty(run: Run) -> str:
    if run.exit.stopped:
        return "it ran out of time before any test passed"
    return "none of its tests passes without the patch"
