"""Proving that somebody else's patch mends a failure, by the proof that a candidate gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fixvote.errors import BadInput
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.prover import Proof, Prover
from fixvote.runners.failures import Failure
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import NotReproduced
from fixvote.runners.verdict import Verdict
from fixvote.source.patch import Change, held
from fixvote.support.progress import Progress

_TESTS_NAMED = 5


@dataclass(frozen=True)
class Judgement:
    failing: tuple[str, ...]  # without the patch
    mended: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # gaming comes first
    proof: Proof | None = None  # if the patch passed the command
    # None if it is verified.
    reason: Literal["suspicious", "flaky", "rejected", "partial", "coverage"] | None = None
    detail: str = ""


class Judge:
    """The tests must be the same before and after, or a patch could pass by editing them.

    So the rest of the patch is proved against the old tests, or against its own if the old show no failure.
    """

    def __init__(
        self,
        harness: Harness,
        patch: Sequence[Change],
        tests: Sequence[Change],
        progress: Progress,
        stands: Callable[[Doubt], bool],
    ) -> None:
        """`tests` are the patch's changes to them, which are known not to weaken them."""
        self._harness, self._patch, self._tests, self._progress = harness, patch, tests, progress
        self._stands = stands
        self._code = [change for change in patch if change not in tests]

    def judge(self, *, guard: bool, own_tests: bool) -> Judgement:
        """With `own_tests`, the old ones are not tried, since they do not fit the new code."""
        failure, changes = self._reproduce(own_tests)
        prover = Prover(self._harness, failure, self._progress, guard=guard, stands=self._stands)
        self._progress.step("testing the patch")
        verdict = self._harness.judge(changes, self._harness.run_to_end(changes))
        failing = tuple(dict.fromkeys((*failure.failing, *verdict.mended)))
        if verdict.outcome == "passed":
            return self._proved(prover.prove(changes), failing)
        if verdict.outcome == "timeout":  # every further run would hang too
            return self._rejected(Judgement(failing), verdict)
        effect, doubts = prover.effect_on_all_tests(changes), prover.reviewer.doubts(changes)
        left = [test for test in effect.failing if test not in effect.broken]
        failing = tuple(dict.fromkeys((*failing, *effect.mended, *left)))
        seen = Judgement(failing, effect.mended, effect.broken, doubts)
        if effect.mended and left and not effect.broken:
            share = f"{len(effect.mended)} of the {len(failing)} failing tests"
            return replace(seen, reason="partial", detail=f"the patch mends {share}, and breaks none")
        return self._rejected(seen, verdict)

    def _reproduce(self, own_tests: bool) -> tuple[Failure, list[Change]]:
        """The failure, and the patch with its test files held as they were when the failure was seen."""
        has_both, command = bool(self._tests and self._code), self._harness.command
        is_new = has_both and any(test.creates and test.path.stem in command for test in self._tests)
        if not (own_tests or is_new):
            try:
                return self._reproduce_with([held(test.path, test.old) for test in self._tests])
            except (NotReproduced, BadInput) as error:  # BadInput: the command names a test that is new
                if not has_both or error.reason in ("flaky", "needs_access"):
                    raise
        self._progress.note("the failure is taken from the patch's own tests, run without its other changes")
        return self._reproduce_with([held(test.path, test.new) for test in self._tests])

    def _reproduce_with(self, tests: Sequence[Change]) -> tuple[Failure, list[Change]]:
        changes = [*self._code, *tests]
        self._harness.bench.scratch.start_before(changes)
        return self._harness.reproduce(), changes

    def _proved(self, proof: Proof, failing: tuple[str, ...]) -> Judgement:
        seen = Judgement(failing, failing, proof.guard.broken, proof.doubts, proof)
        if proof.games_the_test:
            return replace(
                seen, reason="suspicious", detail=f"the patch games the test: {seen.doubts[0].detail}"
            )
        if proof.flaked:
            return replace(seen, reason="flaky", detail="the command passed with the patch, and then failed")
        if proof.verdict.outcome != "passed":
            return self._rejected(seen, proof.verdict)
        if self._tests and not (whole := self._harness.run_to_end(self._patch)).passed:
            detail = "the command fails once the patch's own tests are in"
            return replace(seen, broken=whole.failing, reason="rejected", detail=detail)
        return (
            replace(seen, reason="coverage", detail=proof.coverage_shortfall)
            if proof.coverage_shortfall
            else seen
        )

    def _rejected(self, seen: Judgement, verdict: Verdict) -> Judgement:
        if seen.broken:
            detail = f"the patch breaks {', '.join(seen.broken[:_TESTS_NAMED])}"
        else:
            ending = "times out" if verdict.outcome == "timeout" else "does not pass"
            last_line = verdict.output.strip().rpartition("\n")[2].rstrip(".")
            what = ", ".join(verdict.failing[:_TESTS_NAMED]) or last_line
            detail = f"`{self._harness.command}` {ending}{what and f': {what}'}"
        return replace(seen, reason="rejected", detail=detail)
