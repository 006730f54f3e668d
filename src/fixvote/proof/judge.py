"""Judging somebody else's patch, which may also change the tests, by the proof that a candidate gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from fixvote.errors import BadInput
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.meddling import meddling
from fixvote.proof.prover import Proof, Prover
from fixvote.runners.failures import Failure
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import NotReproduced
from fixvote.runners.verdict import Verdict
from fixvote.source.patch import Change
from fixvote.source.roles import is_test_file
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

    def __init__(self, harness: Harness, patch: Sequence[Change], progress: Progress) -> None:
        self._harness, self._patch, self._progress = harness, patch, progress
        name_of = harness.bench.scratch.name_of
        self._tests = [change for change in patch if is_test_file(harness.root, name_of(change.path))]
        self._code = [change for change in patch if change not in self._tests]
        self._doubts = meddling(patch, self._tests, harness.root, harness.cwd, harness.command)

    def judge(self, *, guard: bool) -> Judgement:
        failure, changes = self._reproduce()
        prover = Prover(self._harness, failure, self._progress, guard=guard)
        self._progress.step("testing the patch")
        verdict = self._harness.judge(changes, self._harness.run_to_end(changes))
        failing = tuple(dict.fromkeys((*failure.failing, *verdict.mended)))
        if verdict.outcome == "passed":
            return self._proved(prover.prove(changes), failing)
        if verdict.outcome == "timeout":  # every further run would hang too
            return self._rejected(Judgement(failing), verdict)
        if self._tests and self._harness.run_to_end(self._patch).passed:
            edit = next(doubt for doubt in self._doubts if doubt.kind == "edits_a_test")
            edit = replace(edit, kind="passes_by_editing_a_test", detail="it passes only with its own tests")
            return _suspicious(Judgement(failing, doubts=(edit,)))
        effect, doubts = (
            prover.effect_on_all_tests(changes),
            (*prover.reviewer.doubts(changes), *self._doubts),
        )
        left = [test for test in effect.failing if test not in effect.broken]
        failing = tuple(dict.fromkeys((*failing, *effect.mended, *left)))
        seen = Judgement(failing, effect.mended, effect.broken, doubts)
        if effect.mended and left and not effect.broken:
            share = f"{len(effect.mended)} of the {len(failing)} failing tests"
            return replace(seen, reason="partial", detail=f"the patch mends {share}, and breaks none")
        return self._rejected(seen, verdict)

    def _reproduce(self) -> tuple[Failure, list[Change]]:
        """The failure, and the patch with its test files held as they were when the failure was seen."""
        has_both, command = bool(self._tests and self._code), self._harness.command
        if not (has_both and any(test.creates and test.path.stem in command for test in self._tests)):
            try:
                return self._reproduce_with([_held(test.path, test.old) for test in self._tests])
            except (NotReproduced, BadInput) as error:  # BadInput: the command names a test that is new
                if not has_both or error.reason in ("flaky", "needs_access"):
                    raise
        self._progress.note("the failure is taken from the patch's own tests, run without its other changes")
        return self._reproduce_with([_held(test.path, test.new) for test in self._tests])

    def _reproduce_with(self, tests: Sequence[Change]) -> tuple[Failure, list[Change]]:
        changes = [*self._code, *tests]
        self._harness.bench.scratch.start_before(changes)
        return self._harness.reproduce(), changes

    def _proved(self, proof: Proof, failing: tuple[str, ...]) -> Judgement:
        doubts = tuple(sorted((*proof.doubts, *self._doubts), key=lambda doubt: not doubt.is_gaming))
        seen = Judgement(failing, failing, proof.guard.broken, doubts, proof)
        if any(doubt.is_gaming for doubt in doubts):
            return _suspicious(seen)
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


def _held(path: Path, data: bytes | None) -> Change:
    """A change that keeps a file as `data`, or keeps it missing."""
    return Change(path, data or b"", data or b"", creates=data is None, deletes=data is None)


def _suspicious(seen: Judgement) -> Judgement:
    return replace(seen, reason="suspicious", detail=f"the patch games the test: {seen.doubts[0].detail}")
