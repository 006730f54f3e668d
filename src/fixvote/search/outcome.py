"""Turning the state of a search, finished or not, into a Repair."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from fixvote.result import Evidence, Fix, Found, Location, PassCost, Repair, Sibling
from fixvote.search.actions.trying import Try
from fixvote.search.candidate import Candidate
from fixvote.search.confidence import difference
from fixvote.search.contenders import rivals_of
from fixvote.search.out_of_date import OutOfDate
from fixvote.search.reasons import reason_for
from fixvote.search.state import State, Stop
from fixvote.search.winner import Winner, winners_first
from fixvote.source.patch import unified_diff
from fixvote.support.text import some_of

_TESTS_NAMED = 3


def outcome(
    state: State, won: Winner | None, others: Sequence[Candidate], stop: Stop, root: Path, *, has_model: bool
) -> Repair:
    """All that the state tells. The caller adds the model's name, the costs and the notes."""
    reason, detail = reason_for(state, stop, won, has_model=has_model)
    samples = [sample for suspect in state.suspects for sample in suspect.tally.samples]
    votes = [sample for sample in samples if sample.origin == "vote"]
    repair = Repair(
        status="error" if reason == "model_failed" else "no_fix",
        reason=reason,
        detail=detail,
        targets=tuple(dict.fromkeys(Location.of(s.target, root) for s in winners_first(state, won))),
        samples=len(votes),
        explored=sum(suspect.samples_drawn for suspect in state.suspects) - len(votes),
        rejected=dict(Counter(sample.rejection for sample in votes if sample.rejection).most_common()),
        candidates=tuple(_fix(candidate, root) for candidate in others),
        evidence=replace(seen, set_aside=tuple(state.set_aside)) if (seen := _evidence(state, won)) else None,
        passes=tuple(_costs(state)),
        found=_found(state, won) if won and won.is_verified else None,
        _root=root,
    )
    return _with_patch(repair, won) if won else repair


def with_outdated_tests(repair: Repair, outdated: OutOfDate) -> Repair:
    found = [each.rejection for each in outdated.expectations]
    tests = [each.test or f"{each.place.path}:{each.place.line}" for each in found if each.place]
    names, (verb, pronoun) = (
        some_of(tests, _TESTS_NAMED),
        ("is", "it rejects") if len(tests) == 1 else ("are", "they reject"),
    )
    detail = f"{names} {verb} out of date: {pronoun} the change that {outdated.stated_by} states"
    repair = replace(repair, status="unverified", reason="test_out_of_date", detail=detail)
    if not (outdated.update and (evidence := repair.evidence)):
        return repair
    mended = tuple(test for test in evidence.failing if test not in outdated.still_failing)
    return replace(
        repair,
        patch=unified_diff(outdated.update, repair._root, utf8=True).decode(),
        message=f"Update {names} to the new behaviour",
        evidence=replace(evidence, mended=mended, still_failing=outdated.still_failing),
        _changes=outdated.update,
    )


def _with_patch(repair: Repair, won: Winner) -> Repair:
    root, whole = repair._root, won.candidate
    parts = first = [_fix(Candidate(part.edits, (part,)), root) for part in whole.parts]
    if won.stage:
        # The parts were tested as one, so the last of them stands for the whole among the candidates.
        first = [_fix(whole, root)]
        parts = [replace(part, tests=first[0].tests) for part in parts[:-1]] + first
    return replace(
        repair,
        status="verified" if won.is_verified else "unverified",
        patch=unified_diff(whole.changes, root, utf8=True).decode(),
        message="\n\n".join(part.message for part in whole.parts),
        # One reply may change several functions. Each is listed, with the reply's votes.
        parts=tuple(
            replace(fix, target=Location.of(target, root))
            for part, fix in zip(whole.parts, parts, strict=True)
            for target in part.targets
        ),
        siblings=tuple(
            Sibling(**asdict(Location.of(target, root)), included=target in whole.targets)
            for target in whole.all_siblings()
        ),
        # Recorded winners with under a third of the votes were mostly wrong.
        scattered=not whole.has_run and any(3 * part.votes < part.samples for part in parts),
        candidates=(*first, *repair.candidates),
        _changes=whole.changes,
    )


def _costs(state: State) -> Iterator[PassCost]:
    """A trial counts for the proposer of its candidate."""
    steps = [step for step in state.steps if step.name != Try.name]
    for name in dict.fromkeys(step.name for step in steps):
        own = [step for step in steps if step.name == name]
        trials = (candidate.trial for candidate in state.candidates if candidate.proposer == name)
        seconds = sum(step.seconds for step in own) + sum(trial.seconds for trial in trials)
        candidates = sum(step.candidates for step in own)
        yield PassCost(name=name, steps=len(own), candidates=candidates, seconds=round(seconds, 2))


def _found(state: State, won: Winner) -> Found:
    first = min(
        each.trial.passed_at for each in state.candidates if each.is_verified and each.trial.passed_at
    )
    return Found(by=won.candidate.proposer, seconds_since_first=round(time.monotonic() - first, 2))


def _evidence(state: State, won: Winner | None) -> Evidence | None:
    if not state.stages:
        return None
    failing = state.stages[0].failure.failing
    if won is None or won.stage is None:
        return Evidence(failing=failing, still_failing=failing)
    if not won.candidate.has_run:
        return Evidence(failing=failing)
    # A command that stops at its first failure names more failing tests as the first ones are mended.
    if effect := won.partial:
        failing = tuple(dict.fromkeys((*failing, *effect.mended, *effect.failing)))
        return Evidence(failing=failing, mended=effect.mended, still_failing=effect.failing)
    trial = won.candidate.trial
    failing = tuple(dict.fromkeys((*failing, *trial.verdict.mended)))
    evidence = Evidence(failing=failing, mended=failing, doubts=trial.doubts)
    if not (proof := trial.proof):
        return evidence
    rivals = rivals_of(won.stage, won.candidate) if won.is_verified or won.lacks else []
    return replace(
        evidence,
        guarded=proof.guard.guarded,
        is_selection=proof.guard.is_selection,
        rivals=len(rivals),
        difference=difference(won.candidate, rivals[0]) if rivals else None,
        not_shown=proof.guard.not_shown,
        shut_out=proof.guard.shut_out,
        repeats=proof.repeats,
        confidence=won.confidence,
    )


def _fix(candidate: Candidate, root: Path) -> Fix:
    part, changes = candidate.part, candidate.changes
    return Fix(
        patch=unified_diff(changes, root, utf8=True).decode(),
        votes=part.group.votes,
        samples=part.suspect.votes_drawn,
        message=part.message,
        tests="passed" if candidate.games_the_test else candidate.trial.verdict.outcome,
        doubts=candidate.trial.doubts,
        target=Location.of(part.suspect.target, root),
        siblings=tuple(Location.of(sibling, root) for sibling in part.siblings),
        explored=part.group.explored,
        replayed_from=tuple(dict.fromkeys(past.commit or past.id for past in part.group.replayed)),
        template=part.group.template or None,
        proposer=candidate.proposer or None,
        undoes=candidate.trial.undoes or None,
        _changes=changes,
    )
