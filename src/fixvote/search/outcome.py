"""Turning the state of a search, finished or not, into a Repair."""

import time
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from fixvote.errors import ModelFailed, OutOfBudget
from fixvote.locating.queue import NotLocated
from fixvote.proof.guard.suites import Holding
from fixvote.result import Evidence, Fix, Found, Location, PassCost, Reason, Repair, Sibling
from fixvote.runners.refusals import NotReproduced
from fixvote.search.older_failures import older_failures
from fixvote.search.own_work import conflict, only_a_revert
from fixvote.search.patches import Part, Patch, changes_in, messages_of, siblings_in
from fixvote.search.ranking import ranked
from fixvote.search.standing import difference, rivals_of
from fixvote.search.state import Stage, State, Stop, Trial
from fixvote.search.winner import Winner, winners_first
from fixvote.source.patch import unified_diff

_SUSPECTS_NAMED = 5


def outcome(state: State, won: Winner | None, stop: Stop, root: Path, *, has_model: bool) -> Repair:
    """All that the state tells. The caller adds the model's name, the costs and the notes."""
    reason, detail = _reason(state, stop, won, has_model=has_model)
    samples = [sample for suspect in state.suspects for sample in suspect.tally.samples]
    votes = [sample for sample in samples if sample.origin == "vote"]
    repair = Repair(
        status="error" if reason == "model_failed" else "no_fix",
        reason=reason,
        detail=detail,
        targets=tuple(dict.fromkeys(Location.of(s.target, root) for s in winners_first(state, won))),
        samples=len(votes),
        explored=sum(sample.origin == "explored" for sample in samples),
        rejected=dict(Counter(sample.rejection for sample in votes if sample.rejection).most_common()),
        candidates=_runners_up(won.stage if won else state.stage, won, root) if state.stages else (),
        evidence=_evidence(state, won),
        passes=_passes(state),
        found=_found(won) if won and won.verified else None,
        _root=root,
    )
    return _with_patch(repair, state, won) if won else repair


def _with_patch(repair: Repair, state: State, won: Winner) -> Repair:
    root = repair._root
    changes = won.trial.changes if won.trial else changes_in(won.patch)
    # Votes may have come in since the patch ran.
    latest = {part: part for stage in state.stages for part in ranked(stage)}
    patch = tuple(replace(part, candidate=latest.get(part, part).candidate) for part in won.patch)
    parts = first = [_fix((part,), None, root) for part in patch]
    if won.stage.failure:
        # The parts were tested as one, so the last of them stands for the whole among the candidates.
        first = [_fix(patch, won.trial, root)]
        parts = [replace(part, tests=first[0].tests) for part in parts[:-1]] + first
    return replace(
        repair,
        status="verified" if won.verified else "unverified",
        patch=unified_diff(changes, root, utf8=True).decode(),
        message="\n\n".join(messages_of(patch)),
        parts=tuple(
            each for part, fix in zip(patch, parts, strict=True) for each in _each_place(part, fix, root)
        ),
        siblings=_siblings(won.patch, root),
        # Recorded winners with under a third of the votes were mostly wrong; see docs/voting.md.
        scattered=not won.trial and any(3 * part.votes < part.samples for part in parts),
        candidates=(*first, *repair.candidates),
        _changes=changes,
    )


def _passes(state: State) -> tuple[PassCost, ...]:
    steps = [step for stage in state.stages for step in stage.history]
    by_name = {step.name: [other for other in steps if other.name == step.name] for step in steps}
    return tuple(
        PassCost(
            name=name,
            steps=len(own),
            candidates=sum(step.gain for step in own),
            seconds=round(sum(step.seconds for step in own), 2),
        )
        for name, own in by_name.items()
    )


def _found(won: Winner) -> Found:
    stage = won.stage
    first = min(stage.passed[patch][1] for patch, trial in stage.trials.items() if trial.verified)
    return Found(by=stage.passed[won.patch][0], seconds_since_first=round(time.monotonic() - first, 2))


def _each_place(part: Part, fix: Fix, root: Path) -> list[Fix]:
    """One reply may change several functions. Each is listed, with the reply's votes."""
    return [fix, *(replace(fix, target=Location.of(target, root)) for target in part.targets[1:])]


def _reason(
    state: State, stop: Stop, won: Winner | None, *, has_model: bool
) -> tuple[Reason | None, str | None]:
    if isinstance(stop, KeyboardInterrupt):
        return "interrupted", "interrupted"
    if isinstance(stop, ModelFailed):
        return "model_failed", str(stop)
    if revert := only_a_revert(state, won):
        return "revert", revert
    if won and won.unmet:
        return "coverage", won.unmet
    if won and won.partial:
        mended, left = len(won.partial.mended), len(won.partial.failing)
        if won.stage.failure and won.stage.failure.is_early:
            return "partial", f"the patch mends {mended} of the errors, but the command still fails"
        detail = f"the patch mends {mended} of the {mended + left} failing tests, and breaks none"
        if set(won.partial.failing) <= older_failures(won.stage):
            detail += "; the rest failed before your change too"
        return "partial", detail
    if won and won.trial and won.trial.is_suspicious:
        return "suspicious", f"the only patch that passes games the test: {won.trial.doubts[0].detail}"
    if isinstance(stop, NotReproduced):
        return stop.reason, str(stop)
    if isinstance(stop, NotLocated):
        return "not_located", str(stop)
    if isinstance(stop, OutOfBudget):
        return "budget", str(stop)
    stage = state.stage
    if stage.failure and won:
        return None, None
    if stage.saw_flake:
        return "flaky", "no pass could be repeated; the test may be flaky"
    if out_of_date := conflict(state):
        return "no_candidate", out_of_date
    if stage.trials:
        return "no_candidate", f"no candidate passed, of {len(ranked(stage)) + stage.forgotten} tried"
    patched = [part.suspect for part in won.patch] if won else []
    names = list(dict.fromkeys(suspect.name for suspect in state.suspects if suspect not in patched))
    if not names:
        return None, None
    more = len(names) - _SUSPECTS_NAMED
    left_out = " or ".join(names[:_SUSPECTS_NAMED]) + f", or {more} more" * (more > 0)
    if has_model:
        return "no_candidate", f"no sample was a usable change to {left_out}"
    return "no_candidate", f"no past edit fits {left_out} well enough; a model may do better"


def _evidence(state: State, won: Winner | None) -> Evidence | None:
    if not state.stages or not (failure := state.stages[0].failure):
        return None
    if won is None:
        return Evidence(failing=failure.failing, still_failing=failure.failing)
    if won.trial is None:
        return Evidence(failing=failure.failing)
    # A command that stops at its first failure names more failing tests as the first ones are mended.
    if effect := won.partial:
        failing = tuple(dict.fromkeys((*failure.failing, *effect.mended, *effect.failing)))
        return Evidence(failing=failing, mended=effect.mended, still_failing=effect.failing)
    failing = tuple(dict.fromkeys((*failure.failing, *won.trial.verdict.mended)))
    holding = won.trial.proof.holding if won.trial.proof else Holding()
    rivals = rivals_of(won.stage, won.trial) if won.verified else []
    return Evidence(
        failing=failing,
        mended=failing,
        guarded=holding.guarded,
        rivals=len(rivals),
        difference=difference(won.stage, won.trial, rivals[0]) if rivals else None,
        doubts=won.trial.doubts,
        not_shown=holding.not_shown,
        shut_out=holding.shut_out,
        repeats=won.trial.proof.repeats if won.trial.proof else 0,
    )


def _runners_up(stage: Stage, won: Winner | None, root: Path) -> tuple[Fix, ...]:
    listed = () if not won else won.patch[-1:] if stage.failure else won.patch
    # The rest of a batch of templates is only guesses.
    unrun = (
        p
        for p in ranked(stage)
        if p.suspect.tally.is_only_template(p.candidate.key) and not stage.trial_of(p)
    )
    listed = (*listed, *unrun)
    # The sort is stable, so votes still order the candidates that have the same standing.
    parts = sorted(
        (part for part in ranked(stage) if part not in listed), key=lambda part: _standing(part, stage)
    )
    fixes = (_fix((*stage.kept, part), stage.trial_of(part), root) for part in parts)
    return tuple(fix for fix in fixes if fix.patch)


def _standing(part: Part, stage: Stage) -> int:
    """Verified, passed once, voted for but not run, failed, and last those with neither votes nor a trial."""
    if trial := stage.trial_of(part):
        return 0 if trial.verified else 3 if trial.failed else 1
    return 2 if part.candidate.votes or not stage.failure else 4


def _fix(patch: Patch, trial: Trial | None, root: Path) -> Fix:
    part, changes = patch[-1], trial.changes if trial else changes_in(patch)
    candidate = part.candidate
    return Fix(
        patch=unified_diff(changes, root, utf8=True).decode(),
        votes=candidate.votes,
        samples=part.suspect.tally.count("vote"),
        message=part.message,
        tests="not_run" if not trial else "passed" if trial.is_suspicious else trial.verdict.outcome,
        doubts=trial.doubts if trial else (),
        target=Location.of(part.suspect.target, root),
        siblings=tuple(Location.of(sibling.target, root) for sibling in part.siblings),
        explored=candidate.explored,
        replayed_from=tuple(dict.fromkeys(past.commit or past.id for past in candidate.replayed)),
        template=candidate.template or None,
        _changes=changes,
    )


def _siblings(patch: Patch, root: Path) -> tuple[Sibling, ...]:
    included = {sibling.target for sibling in siblings_in(patch)}
    return tuple(
        Sibling(**asdict(Location.of(sibling.target, root)), included=sibling.target in included)
        for sibling in siblings_in(tuple(part.with_siblings() for part in patch))
    )
