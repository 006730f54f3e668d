"""Turning the state of a run, finished or not, into its Repair."""

import difflib
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fixvote.cases import Case, Entry, ranked
from fixvote.errors import FixvoteError, ModelFailed, OutOfBudget
from fixvote.job import Job
from fixvote.models.cache import CachedModel
from fixvote.result import Citation, Fix, Reason, Repair, Status
from fixvote.source.patch import changes_of, unified_diff
from fixvote.suspects import NotLocated, location
from fixvote.testing.harness import NotReproduced
from fixvote.trials import Trials
from fixvote.values import Hit, Sample, Usage

Stop = FixvoteError | KeyboardInterrupt | None


def summarise(job: Job, root: Path, cases: Sequence[Case], trials: Trials | None, stop: Stop) -> Repair:
    samples = [sample for case in cases for sample in case.poll.tally.samples]
    votes = [sample for sample in samples if sample.origin == "vote"]
    fixes = {entry: _fix(entry, root, trials) for entry in ranked(cases)}
    # The sort is stable, so votes still order the candidates with the same outcome.
    entries = sorted(
        filter(lambda entry: fixes[entry].patch, fixes), key=lambda entry: _standing(entry, trials)
    )
    winners = _winners(entries, trials, stop)
    verified = bool(winners) and _standing(winners[0], trials) == 0
    if len(winners) > 1:
        changes = changes_of([edit for winner in winners for edit in winner.edits()])
    else:
        changes = fixes[winners[0]]._changes if winners else ()
    reason, detail = _reason(stop, winners, entries, trials, job)
    _warn(job, votes, stop)
    status: Status = "error" if reason == "model_failed" else "no_fix"
    if winners:
        status = "verified" if verified else "unverified"
    # The winner's case first, since its prompt is the one that mattered.
    cases = sorted(cases, key=lambda case: all(winner.case is not case for winner in winners))
    hits = [hit for case in cases for hit in case.poll.examples]
    return Repair(
        status=status,
        reason=reason,
        detail=detail,
        model=job.model.name if job.model else "none",
        targets=tuple(location(case.target, root) for case in cases),
        patch=unified_diff(changes, root, utf8=True).decode() if winners else None,
        message="\n\n".join(winner.candidate.message for winner in winners) if winners else None,
        samples=len(votes),
        explored=sum(sample.origin == "explored" for sample in samples),
        rejected=dict(Counter(sample.rejection for sample in votes if sample.rejection).most_common()),
        scattered=not verified and any(map(_is_scattered, winners)),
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


def cost(usage: Usage, price: Sequence[float]) -> float | None:
    """Cache reads and writes cost as much as other input, unless the user priced them."""
    if not price:
        return None
    plain, output, cached, written = (*price, price[0], price[0])[:4]
    uncached = usage.prompt_tokens - usage.cached_tokens - usage.cache_write_tokens
    total = uncached * plain + usage.cached_tokens * cached + usage.cache_write_tokens * written
    return round((total + usage.completion_tokens * output) / 1e6, 6)


def _standing(entry: Entry, trials: Trials | None) -> int:
    """Confirmed, then passed once, then not run, then failed."""
    trial = trials.of(entry) if trials else None
    if trial is None:
        return 2
    return 0 if trial.confirmed else 1 if trial.verdict.outcome == "passed" else 3


def _winners(entries: Sequence[Entry], trials: Trials | None, stop: Stop) -> list[Entry]:
    if trials is None:
        return list({entry.case: entry for entry in reversed(entries)}.values())[::-1]
    if isinstance(stop, NotReproduced):
        return []
    # A run that was cut short offers the best candidate that has not failed.
    return [entry for entry in entries[:1] if _standing(entry, trials) < (3 if stop else 1)]


def _reason(
    stop: Stop, winners: Sequence[Entry], entries: Sequence[Entry], trials: Trials | None, job: Job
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
    if winners:
        return None, None
    if trials and trials.saw_flake:
        return "flaky", "no pass could be repeated; the test may be flaky"
    if entries:
        return "no_candidate", f"none of the {len(entries)} candidates passed"
    if job.model:
        return "no_candidate", "no sample was a usable change to the function"
    return "no_candidate", "no past edit fits this function well enough; a model may do better"


def _warn(job: Job, votes: Sequence[Sample], stop: Stop) -> None:
    note, settings = job.progress.note, job.settings
    if stop and votes and len(votes) < settings.samples:
        note(f"the result rests on {len(votes)} of the {settings.samples} samples asked for")
    if isinstance(job.model, CachedModel) and job.model.hits:
        note(f"{job.model.hits} samples came from the cache at no cost; --fresh draws new ones")
    if 2 * sum(sample.rejection == "cut_off" for sample in votes) > len(votes):
        note("most samples were cut off at the length limit; --max-tokens raises it")
    alike = len({(sample.message, sample.code) for sample in votes}) == 1 and votes[0].code
    if job.served and settings.temperature > 0 and len(votes) >= 5 and alike:
        note(f"all {len(votes)} replies were identical to the letter; the service may not be sampling")


def _is_scattered(winner: Entry) -> bool:
    """Recorded winners with under a third of the votes were mostly wrong; see docs/voting.md."""
    return 3 * winner.candidate.votes < winner.case.poll.tally.count("vote")


def _fix(entry: Entry, root: Path, trials: Trials | None) -> Fix:
    trial = trials.of(entry) if trials else None
    changes = trial.changes if trial else entry.changes()
    candidate = entry.candidate
    return Fix(
        patch=unified_diff(changes, root, utf8=True).decode(),
        votes=candidate.votes,
        message=candidate.message,
        tests=trial.verdict.outcome if trial else "not_run",
        target=location(entry.case.target, root),
        explored=candidate.explored,
        replayed_from=tuple(dict.fromkeys(past.commit or past.id for past in candidate.replayed)),
        _changes=changes,
    )


def code_diff(before: str, after: str) -> str:
    """The hunks between two versions of a function, for reading."""
    lines = list(difflib.unified_diff(before.split("\n"), after.split("\n"), n=2, lineterm=""))
    return "\n".join(lines[2:]) + "\n"
