"""Turning the state of a run, finished or not, into its Repair."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from fixvote.cases import Case, Entry, joined, ranked, siblings_in
from fixvote.errors import FixvoteError, ModelFailed, OutOfBudget
from fixvote.job import Job
from fixvote.locating.queue import NotLocated
from fixvote.models.served.cache import CachedModel
from fixvote.models.usage import cost
from fixvote.precedents.precedent import Hit
from fixvote.proposals.needs import unknown_names
from fixvote.result import Citation, Fix, Reason, Repair, Sibling, Status
from fixvote.source.patch import unified_diff
from fixvote.suspects import location
from fixvote.testing.harness import NotReproduced
from fixvote.trials import Trials
from fixvote.voting.sample import Sample

Stop = FixvoteError | KeyboardInterrupt | None


def summarise(
    job: Job, root: Path, cases: Sequence[Case], trials: Trials | None, stop: Stop, *, dry_run: bool
) -> Repair:
    kept = trials.kept if trials else ()
    fixes = {entry: _fix(entry, root, trials) for entry in (trials.entries() if trials else ranked(cases))}
    # The sort is stable, so votes still order the candidates with the same outcome.
    entries = sorted((entry for entry in fixes if fixes[entry].patch), key=lambda e: _standing(e, trials))
    winners = _winners(entries, trials, stop)
    entries.sort(key=lambda entry: entry not in winners)
    verified = bool(winners) and _standing(winners[0], trials) == 0
    changes = fixes[winners[0]]._changes if len(winners) == 1 else joined(winners)
    parts = (
        [*(_fix(entry, root, None) for entry in kept), *map(fixes.__getitem__, winners)] if winners else []
    )
    reason, detail = _reason(job, cases, trials, stop, winners) if not dry_run else (None, None)
    status: Status = "dry_run" if dry_run else "error" if reason == "model_failed" else "no_fix"
    if winners:
        status = "verified" if verified else "unverified"

    samples = [sample for case in cases for sample in case.poll.tally.samples]
    votes = [sample for sample in samples if sample.origin == "vote"]
    _warn(job, votes, stop)
    if verified and not all(part.votes for part in parts):
        job.progress.note("no vote backs this patch: it was found by trying many, and may fit only the test")
    for entry in () if verified else winners:
        _warn_of_names(job, entry)
    siblings = _siblings([*kept, *winners], root, trials) if winners else ()
    _tell_of_siblings(job, entries, winners, siblings, trials)
    # The winners' cases first, since their prompts are the ones that mattered.
    cases = sorted(cases, key=lambda case: all(entry.case is not case for entry in [*kept, *winners]))
    hits = [
        hit
        for case in cases
        for hit in (case.poll.briefing.prompt.examples if dry_run else case.poll.examples)
    ]
    return Repair(
        status=status,
        reason=reason,
        detail=detail,
        model=job.model.name if job.model else "none",
        targets=tuple(dict.fromkeys(location(case.target, root) for case in cases)),
        patch=unified_diff(changes, root, utf8=True).decode() if winners else None,
        message="\n\n".join(part.message for part in parts) if winners else None,
        parts=tuple(replace(part, tests=parts[-1].tests) for part in parts),
        siblings=siblings,
        samples=len(votes),
        explored=sum(sample.origin == "explored" for sample in samples),
        rejected=dict(Counter(sample.rejection for sample in votes if sample.rejection).most_common()),
        # Recorded winners with under a third of the votes were mostly wrong; see docs/voting.md.
        scattered=not verified and any(3 * part.votes < part.samples for part in parts),
        candidates=tuple(fixes[entry] for entry in entries),
        precedents=tuple({hit.precedent.id: citation(hit) for hit in hits}.values()),
        passed=tuple(filter(None, (job.settings.test, job.settings.check))) if verified else (),
        usage=job.usage,
        seconds=round(time.monotonic() - job.started, 2),
        cost=cost(job.usage, job.settings.price),
        notes=tuple(job.progress.notes),
        _root=root,
        _changes=changes,
    )


def citation(hit: Hit) -> Citation:
    past = hit.precedent
    return Citation(
        id=past.id,
        commit=past.commit,
        message=past.message,
        score=round(hit.score, 2),
        message_by=past.message_by or None,
    )


def _standing(entry: Entry, trials: Trials | None) -> int:
    """Confirmed, then passed once, then not run, then failed."""
    trial = trials.of(entry) if trials else None
    if trial is None:
        return 2
    return 0 if trial.confirmed else 1 if trial.verdict.outcome == "passed" else 3


def _winners(entries: Sequence[Entry], trials: Trials | None, stop: Stop) -> list[Entry]:
    if trials is None:
        best = {entry.case: entry for entry in reversed(entries)}
        winners: list[Entry] = []
        for entry in entries:
            # Two targets' winners clash if each changes the same constant in its own way.
            if best[entry.case] is entry and (not winners or joined([*winners, entry])):
                winners.append(entry)
        return winners
    if isinstance(stop, NotReproduced):
        return []
    # A run that was cut short offers the best candidate that has not failed.
    return [entry for entry in entries[:1] if _standing(entry, trials) < (3 if stop else 1)]


def _reason(
    job: Job, cases: Sequence[Case], trials: Trials | None, stop: Stop, winners: Sequence[Entry]
) -> tuple[Reason | None, str | None]:
    if isinstance(stop, KeyboardInterrupt):
        return "interrupted", "interrupted"
    if isinstance(stop, NotReproduced):
        return stop.reason, str(stop)
    if isinstance(stop, NotLocated):
        return "not_located", str(stop)
    if isinstance(stop, OutOfBudget):
        return "budget", str(stop)
    if isinstance(stop, ModelFailed):
        return "model_failed", str(stop)
    if trials:
        if winners:
            return None, None
        if trials.saw_flake:
            return "flaky", "no pass could be repeated; the test may be flaky"
        if tried := len(trials.entries()):
            return "no_candidate", f"no candidate passed, of {tried} tried"
    left = [case.target.function.name for case in cases if all(entry.case is not case for entry in winners)]
    if not left:
        return None, None
    if job.model:
        return "no_candidate", f"no sample was a usable change to {' or '.join(left)}"
    return "no_candidate", f"no past edit fits {' or '.join(left)} well enough; a model may do better"


def _warn(job: Job, votes: Sequence[Sample], stop: Stop) -> None:
    note, settings = job.progress.note, job.settings
    if stop and votes and len(votes) < settings.samples:
        note(f"the result rests on {len(votes)} of the {settings.samples} samples asked for")
    if isinstance(job.model, CachedModel) and job.model.hits:
        note(f"{job.model.hits} samples came from the cache at no cost; --fresh draws new ones")
    if 2 * sum(sample.rejection == "cut_off" for sample in votes) > len(votes):
        note("most samples were cut off at the length limit; --max-tokens raises it")
    alike = len({(sample.message, sample.code, sample.imports) for sample in votes}) == 1 and votes[0].code
    if job.served and settings.temperature > 0 and len(votes) >= 5 and alike:
        note(f"all {len(votes)} replies were identical to the letter; the service may not be sampling")


def _warn_of_names(job: Job, entry: Entry) -> None:
    """A replay adds no import, and may bring back a helper that the project dropped long ago."""
    candidate, file = entry.candidate, entry.case.target.file
    if candidate.replayed and not candidate.votes:
        for name in unknown_names(candidate.code, entry.case.poll.bug, file.text):
            job.progress.note(
                f"the patch uses {name}, which is new to {file.path.name}; check that it exists"
            )


def _siblings(parts: Sequence[Entry], root: Path, trials: Trials | None) -> tuple[Sibling, ...]:
    parts = [_as_run(entry, trials) for entry in parts]
    included = {sibling.target for sibling in siblings_in(parts)}
    return tuple(
        Sibling(**asdict(location(sibling.target, root)), included=sibling.target in included)
        for sibling in siblings_in([entry.with_siblings() for entry in parts])
    )


def _tell_of_siblings(
    job: Job,
    entries: Sequence[Entry],
    winners: Sequence[Entry],
    siblings: Sequence[Sibling],
    trials: Trials | None,
) -> None:
    note, is_left = job.progress.note, not all(sibling.included for sibling in siblings)
    if job.settings.siblings:
        if is_left and trials:
            note("with its siblings the patch did not pass, so it is given without them")
    elif is_left:
        note("the same edit fits other functions too; --siblings includes them in the patch")
    elif (
        trials and not winners and any(e.candidate.votes and e.with_siblings().siblings for e in entries[:1])
    ):
        note("the leading edit fits other functions too; if the test covers those, try --siblings")


def _as_run(entry: Entry, trials: Trials | None) -> Entry:
    trial = trials.of(entry) if trials else None
    return trial.entry if trial else entry


def _fix(entry: Entry, root: Path, trials: Trials | None) -> Fix:
    trial = trials.of(entry) if trials else None
    changes = trial.changes if trial else joined([*(trials.kept if trials else ()), entry])
    candidate = entry.candidate
    return Fix(
        patch=unified_diff(changes, root, utf8=True).decode(),
        votes=candidate.votes,
        samples=entry.case.poll.tally.count("vote"),
        message=candidate.message,
        tests=trial.verdict.outcome if trial else "not_run",
        target=location(entry.case.target, root),
        siblings=tuple(location(sibling.target, root) for sibling in _as_run(entry, trials).siblings),
        explored=candidate.explored,
        replayed_from=tuple(dict.fromkeys(past.commit or past.id for past in candidate.replayed)),
        _changes=changes,
    )
