"""Judging somebody else's diff as a candidate is judged: `fixvote verify`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fixvote.errors import BadInput, OutOfBudget
from fixvote.opening import open_harness, with_test_command
from fixvote.proof.doubts.meddling import meddling
from fixvote.proof.prover import Prover
from fixvote.result import Evidence, Reason, Repair
from fixvote.runners.failures import Failure
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import NotReproduced
from fixvote.runners.verdict import Verdict
from fixvote.runners.workbench import Run
from fixvote.settings import Settings
from fixvote.source.diffs import read_diff
from fixvote.source.patch import Change, unified_diff
from fixvote.source.pending import recover
from fixvote.source.roles import is_test_file
from fixvote.source.tree import Tree
from fixvote.support.git import project_root
from fixvote.support.progress import NoteKeeper, Progress

_TESTS_NAMED = 5
_APPLICABLE = (None, "partial", "coverage")


def verify(patch: bytes, settings: Settings, cwd: Path, progress: NoteKeeper) -> Repair:
    """The repair has changes to apply only if they mend something, and are not applied yet."""
    root, started = project_root(cwd), time.monotonic()
    recover(root, progress)
    tree = Tree.of(cwd)  # before any file is read or copied
    diff = read_diff(patch, root, cwd.resolve())
    if diff.is_applied:
        progress.note("your files hold the patch already, so they are compared with a copy that lacks it")
    settings, cwd = with_test_command(settings, cwd, progress)
    try:
        with open_harness(settings, cwd, started + settings.max_time, progress) as harness:
            repair = _Judge(harness, diff.changes, progress).judge(guard=settings.guard)
            if repair.reason == "rejected":
                harness.access_check.check_trials(harness.failed_run)
    except NotReproduced as stop:
        repair = _unverified(stop.reason, f"without the patch, {stop}", None)
    except OutOfBudget as stop:
        repair = _unverified("budget", str(stop), None)
    return replace(
        repair,
        patch=unified_diff(diff.changes, root, utf8=True).decode(),
        seconds=round(time.monotonic() - started, 2),
        notes=tuple(progress.notes),
        _root=root,
        _tree=tree,
        _changes=diff.changes if repair.reason in _APPLICABLE and not diff.is_applied else (),
    )


class _Judge:
    """The tests must be the same before and after, or a patch could pass by editing them.

    So the rest of the patch is proved against the old tests, or against its own if the old show no failure.
    """

    def __init__(self, harness: Harness, patch: Sequence[Change], progress: Progress) -> None:
        self._harness, self._patch, self._progress = harness, patch, progress
        name_of = harness.bench.scratch.name_of
        self._tests = [change for change in patch if is_test_file(harness.root, name_of(change.path))]
        self._code = [change for change in patch if change not in self._tests]
        self._doubts = meddling(patch, self._tests, harness.root, harness.cwd, harness.command)

    def judge(self, *, guard: bool) -> Repair:
        failure, changes = self._reproduce()
        prover = Prover(self._harness, failure, self._progress, guard=guard)
        self._progress.step("testing the patch")
        verdict = self._harness.judge(changes, self._harness.run_to_end(changes))
        evidence = Evidence(failing=tuple(dict.fromkeys((*failure.failing, *verdict.mended))))
        if verdict.outcome == "passed":
            return self._proved(prover, changes, evidence)
        if verdict.outcome == "timeout":  # every further run would hang too
            return self._rejected(replace(evidence, still_failing=failure.failing), verdict)
        if self._tests and self._run_whole_patch().passed:
            edit = next(doubt for doubt in self._doubts if doubt.kind == "edits_a_test")
            edit = replace(edit, kind="passes_by_editing_a_test", detail="it passes only with its own tests")
            return _suspicious(replace(evidence, still_failing=failure.failing, doubts=(edit,)))
        return self._compared(prover, changes, evidence, verdict)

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

    def _proved(self, prover: Prover, changes: Sequence[Change], evidence: Evidence) -> Repair:
        proof = prover.prove(changes)
        evidence = replace(
            evidence,
            mended=evidence.failing,
            guarded=proof.holding.guarded,
            broken=proof.holding.broken,
            doubts=tuple(sorted((*proof.doubts, *self._doubts), key=lambda doubt: not doubt.is_gaming)),
            not_shown=proof.holding.not_shown,
            shut_out=proof.holding.shut_out,
            repeats=proof.repeats,
        )
        if any(doubt.is_gaming for doubt in evidence.doubts):
            return _suspicious(evidence)
        if proof.flaked:
            return _unverified("flaky", "the command passed with the patch, and then failed", evidence)
        if proof.verdict.outcome != "passed":
            return self._rejected(evidence, proof.verdict)
        if self._tests and not (whole := self._run_whole_patch()).passed:
            evidence = replace(evidence, broken=whole.failing)
            return _unverified("rejected", "the command fails once the patch's own tests are in", evidence)
        if proof.unmet:
            return _unverified("coverage", proof.unmet, evidence)
        return Repair(status="verified", passed=proof.passed, evidence=evidence)

    def _compared(
        self, prover: Prover, changes: Sequence[Change], evidence: Evidence, first: Verdict
    ) -> Repair:
        effect = prover.compare(changes)
        left = [test for test in effect.failing if test not in effect.broken]
        failing = tuple(dict.fromkeys((*evidence.failing, *effect.mended, *left)))
        evidence = Evidence(
            failing=failing,
            mended=effect.mended,
            still_failing=tuple(test for test in failing if test not in effect.mended),
            broken=effect.broken,
            doubts=(*prover.reviewer.doubts(changes), *self._doubts),
        )
        if effect.mended and left and not effect.broken:
            share = f"{len(effect.mended)} of the {len(failing)} failing tests"
            return _unverified("partial", f"the patch mends {share}, and breaks none", evidence)
        return self._rejected(evidence, first)

    def _rejected(self, evidence: Evidence, verdict: Verdict) -> Repair:
        if evidence.broken:
            return _unverified(
                "rejected", f"the patch breaks {', '.join(evidence.broken[:_TESTS_NAMED])}", evidence
            )
        ending = "times out" if verdict.outcome == "timeout" else "does not pass"
        last_line = verdict.output.strip().rpartition("\n")[2].rstrip(".")
        seen = ", ".join(verdict.failing[:_TESTS_NAMED]) or last_line
        return _unverified("rejected", f"`{self._harness.command}` {ending}{seen and f': {seen}'}", evidence)

    def _run_whole_patch(self) -> Run:
        return self._harness.run_to_end(self._patch)


def _held(path: Path, data: bytes | None) -> Change:
    """A change that keeps a file as `data`, or keeps it missing."""
    return Change(path, data or b"", data or b"", creates=data is None, deletes=data is None)


def _suspicious(evidence: Evidence) -> Repair:
    return _unverified("suspicious", f"the patch games the test: {evidence.doubts[0].detail}", evidence)


def _unverified(reason: Reason, detail: str, evidence: Evidence | None) -> Repair:
    return Repair(status="unverified", reason=reason, detail=detail, evidence=evidence)
