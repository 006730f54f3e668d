"""Judging somebody else's diff as a candidate is judged: `fixvote verify`, and `fixvote apply --siblings`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fixvote.errors import BadInput, OutOfBudget
from fixvote.opening import open_harness, with_test_command
from fixvote.proof.judge import Judge, Judgement
from fixvote.proof.prover import Prover
from fixvote.proposals.replay.siblings import Copy
from fixvote.result import Evidence, Repair
from fixvote.runners.refusals import NotReproduced
from fixvote.settings import Settings
from fixvote.source.diffs import read_diff
from fixvote.source.edits import Edit
from fixvote.source.patch import changes_of, unified_diff
from fixvote.source.pending import recover
from fixvote.source.tree import Tree
from fixvote.support.git import project_root
from fixvote.support.progress import NoteKeeper, Progress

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
        with open_harness(settings, cwd, started + settings.max_time, progress, may_scope=False) as harness:
            repair = _repair(Judge(harness, diff.changes, progress).judge(guard=settings.guard))
            if repair.reason == "rejected":
                harness.access_check.check_trials(harness.failed_run)
    except NotReproduced as stop:
        repair = Repair(status="unverified", reason=stop.reason, detail=f"without the patch, {stop}")
    except OutOfBudget as stop:
        repair = Repair(status="unverified", reason="budget", detail=str(stop))
    return replace(
        repair,
        patch=unified_diff(diff.changes, root, utf8=True).decode(),
        seconds=round(time.monotonic() - started, 2),
        notes=tuple(progress.notes),
        _root=root,
        _tree=tree,
        _changes=diff.changes if repair.reason in _APPLICABLE and not diff.is_applied else (),
    )


def refused_copies(
    edits: Sequence[Edit], copies: Sequence[Copy], settings: Settings, cwd: Path, progress: Progress
) -> dict[Copy, str]:
    """The copies that the tests do not allow in a patch, each with the reason. With the rest it is proved."""
    try:
        with open_harness(settings, cwd, time.monotonic() + settings.max_time, progress) as harness:
            if settings.look_back:
                harness.look_for_older_failures(settings.since)
            prover = Prover(harness, harness.reproduce(), progress, guard=settings.guard)

            def objection(chosen: Sequence[Copy]) -> str:
                progress.step("testing the siblings")
                changes = changes_of([*edits, *(edit for copy in chosen for edit in copy.edits)])
                verdict = harness.run(changes, patient=True)
                if verdict.outcome == "passed":
                    if (proof := prover.prove(changes)).coverage_shortfall:
                        return "the coverage threshold is missed"
                    verdict = proof.verdict
                if tests := verdict.outcome != "passed" and (verdict.broken or verdict.failing):
                    return f"{tests[0]} fails"
                return "" if verdict.outcome == "passed" else "the tests do not pass"

            if not (to_all := objection(copies)):
                return {}
            if reason := objection(()):
                raise BadInput(f"even without siblings, {reason} with the patch now; run fixvote fix again")
            refused: dict[Copy, str] = {}
            for count, copy in enumerate(copies, 1):
                chosen = [each for each in copies[:count] if each not in refused]
                if reason := to_all if len(chosen) == len(copies) else objection(chosen):
                    refused[copy] = reason
            return refused
    except (NotReproduced, OutOfBudget) as stop:
        raise BadInput(f"the siblings could not be tested, so nothing was applied: {stop}") from None


def _repair(judgement: Judgement) -> Repair:
    proof = judgement.proof
    evidence = Evidence(
        failing=judgement.failing,
        mended=judgement.mended,
        still_failing=tuple(test for test in judgement.failing if test not in judgement.mended),
        broken=judgement.broken,
        doubts=judgement.doubts,
    )
    if proof:
        others = proof.guard
        evidence = replace(
            evidence,
            guarded=others.guarded,
            not_shown=others.not_shown,
            shut_out=others.shut_out,
            repeats=proof.repeats,
        )
        if not judgement.reason:
            return Repair(status="verified", passed=proof.passed, evidence=evidence)
    return Repair(status="unverified", reason=judgement.reason, detail=judgement.detail, evidence=evidence)
