"""What "verified" means: the steps that a patch must go through once it has passed the command."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from fixvote.errors import BadInput
from fixvote.proof.assertion import with_tripwire_after
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.review import Reviewer
from fixvote.proof.guard.suites import GuardReport, Suites
from fixvote.proof.observer import Observer, changed_functions
from fixvote.proof.repeats import Repeater, Repeats
from fixvote.proof.static import new_error, refused_for
from fixvote.runners.checks.judging import lost, verdict_of
from fixvote.runners.failures import Failure
from fixvote.runners.harness import Harness
from fixvote.runners.request import TO_THE_END
from fixvote.runners.verdict import Verdict
from fixvote.source.patch import Change
from fixvote.source.roles import is_test_path
from fixvote.support.progress import Progress

_COVERAGE = (
    "the tests pass with the patch, but the command still fails on a coverage threshold; "
    "give a command without one, such as `pytest --no-cov`, to have the patch verified"
)


@dataclass(frozen=True)
class Proof:
    verdict: Verdict  # "passed" only if the patch is verified
    flaked: bool = False  # it passed, and then failed
    passed: tuple[str, ...] = ()  # the user's commands that a verified patch passed
    is_partial: bool = False  # it mends the failures that were known, and a slow command has more
    guard: GuardReport = GuardReport()  # noqa: RUF009
    doubts: tuple[Doubt, ...] = ()
    repeats: int = 0  # runs of the failing tests, in turn with the patch and without, that agreed
    coverage_shortfall: str = (
        ""  # why the command still fails, although its tests pass and no patch could do better
    )

    @property
    def games_the_test(self) -> bool:
        """It held up in every test, by gaming one."""
        return any(doubt.is_gaming for doubt in self.doubts)


class Prover:
    def __init__(
        self,
        harness: Harness,
        failure: Failure,
        progress: Progress,
        *,
        guard: bool,
        stands: Callable[[Doubt], bool] = bool,
    ) -> None:
        """Call this when the failure has just been reproduced, with no changes."""
        self._harness, self._failure, self._progress = harness, failure, progress
        self._names_tests = bool(harness.failed_run.report.outcomes or failure.failing)
        self._suites = Suites(harness, progress, guard=guard)
        self.reviewer = Reviewer(harness.root, failure, stands=stands)
        self.observer = Observer(harness, failure, self._suites)
        self._repeater = Repeater(harness)

    @property
    def is_slow(self) -> bool:
        return self._harness.is_scoped

    @property
    def confirms(self) -> bool:
        """Whether the proof's own run of the whole script is enough to confirm a warm pass of one step."""
        harness = self._harness
        has_same_tests = harness.is_shortened and harness.whole.expected == harness.baseline.expected
        return has_same_tests and not self._failure.is_early

    def prove(self, changes: Sequence[Change]) -> Proof:
        """For changes that have just passed the command once. Raises NotReproduced if the test is flaky."""
        if error := new_error(changes):
            return Proof(refused_for(error))
        self._progress.step("confirming a pass")
        if (guard := self._suites.screen(changes)).broken:
            return self._broke(Verdict("failed", mended=self._failure.failing), guard)
        verdict = self._harness.judge(changes, run := self._harness.passing_run(changes), whole=True)
        if verdict.outcome != "passed":
            return self._fails_another_step(verdict) if self._harness.is_shortened else self._flaked(verdict)
        guard = self._suites.test(changes, run)
        if guard.broken:
            return self._broke(verdict, guard)
        if guard.objection:
            return Proof(verdict.refused(guard.objection))
        if left := guard.unmended:
            self._harness.note_failures(left)
            failed = replace(verdict, outcome="failed", output=self._harness.describer.summary(left))
            return Proof(replace(failed, failing=left.failing), is_partial=True)
        repeats = Repeats(0)
        # Some test tools, such as cmocka, word a failed assertion as a compiler does an error.
        if not self._failure.is_static or any(is_test_path(error.path) for error in self._failure.errors):
            self._progress.step("repeating the failing tests")
            repeats = self._repeater.repeat(changes, run)
        if repeats.failure:
            return self._flaked(self._harness.judge(changes, repeats.failure))
        if not self._reaches_assertion(changes):
            return Proof(verdict.refused("the test ends without reaching the assertion that failed"))
        self._progress.step("reviewing the patch")
        watched = changed_functions(changes)
        after = self.observer.behaviour(changes, watched)
        doubts = self.reviewer.doubts(
            changes, self.observer.behaviour((), watched) if after.calls else after, after
        )
        if gaming := next((doubt for doubt in doubts if doubt.is_gaming), None):
            self._progress.note(f"a candidate passed by gaming the test: {gaming.detail}")
            return Proof(verdict.refused(gaming.detail), guard=guard, doubts=doubts)
        check = [self._harness.check_command] if self._harness.check_command and guard.check_passed else []
        proof = Proof(verdict, guard=guard, doubts=doubts, repeats=repeats.count)
        if guard.misses_coverage if self._harness.is_scoped else run.misses_coverage:
            return replace(proof, passed=tuple(check), coverage_shortfall=_COVERAGE)
        return replace(proof, passed=(self._harness.command, *check))

    def effect_on_all_tests(self, changes: Sequence[Change]) -> Verdict:
        """What a patch that fails the command mends and breaks, among all the tests."""
        harness, whole = self._harness, self._harness.run_past_failures
        run = harness.bench.run(harness.command, changes, harness.pacing.again(whole), TO_THE_END)
        before = whole.report.outcomes
        verdict = verdict_of(run, before, harness.describer)
        verdict = replace(verdict, broken=(*verdict.broken, *lost(before, run.report.outcomes)))
        if any(doubt.is_gaming for doubt in self.reviewer.doubts(changes)):
            return replace(verdict, mended=())
        return verdict if verdict.broken else replace(verdict, broken=self._suites.test(changes, None).broken)

    def _broke(self, verdict: Verdict, guard: GuardReport) -> Proof:
        self._progress.note(f"a candidate passed the test, but broke {', '.join(guard.broken[:3])}")
        failed = replace(verdict, outcome="failed", failing=guard.broken, broken=guard.broken)
        return Proof(replace(failed, output=guard.output), guard=guard)

    def _fails_another_step(self, verdict: Verdict) -> Proof:
        """A later step runs for the first time once the tests pass, and may show another bug."""
        self._progress.note(
            f"a candidate passed the step that failed, but not all of `{self._harness.command}`"
        )
        return Proof(verdict, is_partial=bool(verdict.mended) and not verdict.broken)

    def _flaked(self, verdict: Verdict) -> Proof:
        self._repeater.saw_flake = True
        self._progress.note("a candidate passed and then failed; the test may be flaky")
        return Proof(verdict, flaked=True)

    def _reaches_assertion(self, changes: Sequence[Change]) -> bool:
        """A loop over nothing, or a callback that is never called, lets a test pass without checking."""
        harness, frames = self._harness, self._failure.traces[0] if self._failure.traces else ()
        frame = next((frame for frame in frames if is_test_path(frame.path)), None)
        with suppress(BadInput):
            tripwire = frame and with_tripwire_after(
                harness.root / frame.path, frame.line, runner_names_tests=self._names_tests
            )
            if tripwire and all(change.path != tripwire.path for change in changes):
                return not self._repeater.run_failing([*changes, tripwire]).passed
        return True
