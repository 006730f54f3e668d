"""The verdict on a diff: is anything worse, are the tests weaker, and does the new code game them?"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from fixvote.errors import OutOfBudget
from fixvote.opening import open_harness, with_test_command
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.meddling import meddling
from fixvote.proof.judge import Judge
from fixvote.result import Evidence, Loss, Reason, Repair
from fixvote.runners.commands.rewriting import widening
from fixvote.runners.finding import is_python
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import NotReproduced
from fixvote.sandbox.policy import attempts
from fixvote.settings import Settings
from fixvote.source.patch import Change
from fixvote.source.tree import Tree
from fixvote.support.overlay import Overlay
from fixvote.support.progress import Progress
from fixvote.support.text import counted, some_of
from fixvote.verification.accepting import Acceptance
from fixvote.verification.adequacy import Adequacy
from fixvote.verification.blame import broken_by
from fixvote.verification.cheats import doubts_about
from fixvote.verification.comparison import Comparison, compare, with_losses
from fixvote.verification.examiner import Examiner
from fixvote.verification.rules import plain_loosening
from fixvote.verification.runs import Runs
from fixvote.verification.sides import Sides
from fixvote.verification.type_errors import new_type_error
from fixvote.verification.wrapped import with_its_tool

_TESTS_NAMED = 5


def judge(
    patch: Sequence[Change],
    tree: Tree,
    settings: Settings,
    cwd: Path,
    started: float,
    progress: Progress,
    acceptance: Acceptance,
    *,
    must_mend: bool,
) -> Repair:
    before = Overlay({change.path: change.old for change in patch})
    settings, cwd = with_test_command(settings, cwd, progress, before=before)
    deadline = started + settings.max_time
    try:
        with open_harness(settings, cwd, deadline, progress, may_scope=False) as harness:
            scratch = harness.bench.scratch
            # Installed packages and large files are linked, so both versions have the same.
            patch = [change for change in patch if must_mend or not scratch.link_around(change.path)]
            scratch.start_before(patch)
            sides = Sides(patch, harness.root, cwd, harness.command)
            may_spare = not (must_mend or settings.cold)
            first, *wider = _runs(harness, sides, tree, settings, may_spare=may_spare)
            own, direct = with_its_tool(compare(first, sides, progress), sides, tree, progress)
            every = [own, direct] if direct else [own]
            for runs in wider:
                if not every[-1].fault:
                    every.append(with_losses(compare(runs, sides, progress), sides, progress))
            repair = _no_worse(direct or own, every, sides, acceptance, progress)
            with ExitStack() as opened:
                examiner = opened.enter_context(Examiner(direct or own, sides, settings, deadline))
                if repair.status == "verified":
                    if direct and examiner.misses_the_code:  # the tests may run what the wrapper builds
                        examiner = opened.enter_context(Examiner(own, sides, settings, deadline))
                    doubts = doubts_about(examiner, acceptance.stands, progress, is_proved_later=must_mend)
                    repair = _honest(repair, doubts)
                if repair.status == "verified" and (needs := [c.need for c in every if c.need]):
                    raise needs[0]
                if must_mend and repair.status == "verified":
                    repair = _mends(repair, own, sides, settings, acceptance, progress)
                if repair.status == "verified":
                    (adequacy := Adequacy(examiner, settings, progress)).measure(started)
                    repair = _tested(repair, adequacy, strict=settings.strict)
            return acceptance.named_in(repair)
    except OutOfBudget as stop:
        return Repair(status="unverified", reason="budget", detail=str(stop))


def _runs(
    harness: Harness, sides: Sides, tree: Tree, settings: Settings, *, may_spare: bool
) -> Iterator[Runs]:
    """Of the command, of the project's other tests, and of --check."""
    widens_itself = settings.guard and is_python(harness.command)
    paths = [change.path for change in sides.patch if not change.deletes]
    guard = widening(harness.command, harness.cwd, paths) if settings.guard and not widens_itself else None
    commands = (harness.command, guard.command if guard and guard.is_wider else None, harness.check_command)
    for command in dict.fromkeys(filter(None, commands)):
        wider = widens_itself and command == harness.command
        yield Runs(harness, command, tree, sides, wider=wider, may_spare=may_spare)


def _no_worse(
    own: Comparison, every: Sequence[Comparison], sides: Sides, acceptance: Acceptance, progress: Progress
) -> Repair:
    harness = own.runs.harness
    found = [*(loss for seen in every for loss in seen.losses), *plain_loosening(sides)]
    losses = list({loss.test: loss for loss in reversed(found)}.values())[::-1]
    left = list(filter(acceptance.stands, losses))
    flaky = [test for seen in every for test in seen.flaky]
    not_shown = [f"these tests are flaky, and were left out: {some_of(flaky, _TESTS_NAMED)}"] * bool(flaky)
    if not (own.after.report.outcomes or own.before.report.outcomes or own.after.passed_tests):
        not_shown.append("the tests one by one, since the command names none")
    if spared := own.after.report.spared:
        not_shown.append(f"{counted(len(spared), 'test')}, which the change cannot reach")
    if refused := own.after.refusals - own.before.refusals:
        not_shown.append(f"what comes of the new attempt to {attempts(refused)}, which the sandbox refuses")
    if harness.access.is_granted and sides.code and (sides.tests or sides.rules):
        not_shown.append("the old tests and settings on the new code, since runs can change something real")
    evidence = Evidence(
        failing=own.before.failing,
        mended=own.mended,
        still_failing=own.still_failing,
        guarded=max(len(seen.before.passed_tests & seen.after.passed_tests) for seen in every),
        broken=every[-1].broken,
        doubts=tuple(filter(acceptance.stands, meddling(sides.tests, sides.settings, sides.root))),
        not_shown=(*not_shown, *harness.access_check.not_shown()),
        shut_out=tuple(harness.access_check.shut_out),
        is_selection=bool(spared),
        weakened=tuple(loss.test for loss in left),
        losses=tuple(left),
        accepted=tuple(loss for loss in losses if loss not in left),
    )
    if (worst := every[-1]).fault:
        progress.step("finding the hunk that broke it")
        hunks = tuple(broken_by(worst, sides))
        place = f", at {hunks[0].path}:{hunks[0].line}" if hunks and worst.broken else ""
        return _refused("rejected", worst.fault + place, replace(evidence, broken_by=hunks))
    if left:
        return _refused("weakens_the_tests", f"the change weakens the tests: {_worded(left)}", evidence)
    if error := new_type_error(sides, harness.compiler):
        return _refused("rejected", f"the change brings a type error: {error}", evidence)
    if any(
        seen.after.misses_coverage and not seen.before.misses_coverage and seen.before.passed
        for seen in every
        if not seen.need
    ):
        return _refused(
            "coverage", "the tests pass, but the change takes coverage below its threshold", evidence
        )
    passed = tuple(
        seen.runs.command
        for seen in every
        if seen.after.passed and seen.runs.command in (harness.command, harness.check_command)
    )
    detail = f"nothing is worse under `{harness.command}`"
    return Repair(status="verified", detail=detail, passed=passed, evidence=evidence)


def _honest(repair: Repair, doubts: Sequence[Doubt]) -> Repair:
    evidence = repair.evidence or Evidence()
    evidence = replace(evidence, doubts=(*doubts, *evidence.doubts))
    if gaming := next((doubt for doubt in evidence.doubts if doubt.is_gaming), None):
        return _refused("suspicious", f"the change games the test: {gaming.detail}", evidence)
    return replace(repair, evidence=evidence)


def _mends(
    repair: Repair,
    own: Comparison,
    sides: Sides,
    settings: Settings,
    acceptance: Acceptance,
    progress: Progress,
) -> Repair:
    """A diff that is no worse must also pass the proof that a candidate gets."""
    harness, seen = own.runs.harness, repair.evidence or Evidence()
    tests = [*sides.tests, *(sides.rules if seen.accepted else ())]
    own_tests = bool(seen.accepted) or sides.has_adapted_tests or not own.old_tests_hold
    try:
        judgement = Judge(harness, sides.patch, tests, progress, acceptance.stands).judge(
            guard=settings.guard, own_tests=own_tests
        )
    except NotReproduced as stop:
        if seen.accepted and own.after.passed and not own.before.passed:  # the test was what was wrong
            return replace(repair, detail=None)
        more = "; it breaks nothing" * (stop.reason == "already_passing")
        return _refused(stop.reason, f"without the patch, {stop}{more}", seen)
    if judgement.reason == "rejected":
        harness.access_check.check_trials(harness.failed_run)
    doubts = {(doubt.kind, doubt.path): doubt for doubt in (*judgement.doubts, *seen.doubts)}
    evidence = Evidence(
        failing=judgement.failing,
        mended=judgement.mended,
        still_failing=tuple(test for test in judgement.failing if test not in judgement.mended),
        broken=judgement.broken,
        doubts=tuple(doubts.values()),
        accepted=seen.accepted,
    )
    if proof := judgement.proof:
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


def _tested(repair: Repair, found: Adequacy, *, strict: bool) -> Repair:
    evidence = repair.evidence or Evidence()
    evidence = replace(
        evidence,
        untested=tuple(found.untested),
        edits_tried=found.tried,
        unnoticed=tuple(sorted(found.unnoticed, key=lambda each: (each.path, each.line))),
        not_shown=(*evidence.not_shown, *dict.fromkeys(found.not_shown)),
    )
    return _strictly(repair, evidence) if strict else replace(repair, evidence=evidence)


def _strictly(repair: Repair, evidence: Evidence) -> Repair:
    # Every feature comes with an edit to the tests, and what such an edit loses is known by now.
    if doubt := next((doubt for doubt in evidence.doubts if doubt.kind != "edits_a_test"), None):
        return _refused(
            "suspicious", f"--strict allows no doubt: {doubt.path}:{doubt.line}: {doubt.detail}", evidence
        )
    for lines, words in (
        (evidence.untested, "no test runs"),
        (evidence.unnoticed, "no test notices a small edit at"),
    ):
        if lines:
            places = list(dict.fromkeys(f"{each.path}:{each.line}" for each in lines))
            return _refused("poorly_tested", f"{words} {some_of(places, _TESTS_NAMED)}", evidence)
    return replace(repair, evidence=evidence)


def _refused(reason: Reason, detail: str, evidence: Evidence) -> Repair:
    return Repair(status="unverified", reason=reason, detail=detail, evidence=evidence)


def _worded(losses: Sequence[Loss]) -> str:
    first, more = losses[0], f" (and {len(losses) - 1} more)" * (len(losses) > 1)
    change = first.change
    was, now = (" ".join(text.split()) for text in ((change.was, change.now) if change else ("", "")))
    return f"{first.test} {first.detail}{f', from `{was}` to `{now}`' * bool(was and now)}{more}"
