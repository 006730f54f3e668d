"""The order of the candidates, which of them to run next, and which has won."""

import heapq
from collections.abc import Iterator

from fixvote.proposals.ranking import rank
from fixvote.search.patches import Part, Patch
from fixvote.search.state import Stage, Trial
from fixvote.search.suspect import Suspect


def ranked(stage: Stage) -> list[Part]:
    """Each suspect's own order is kept. Between suspects most votes go first, and equals take turns."""
    orders = [list(enumerate(_parts(stage, suspect))) for suspect in stage.suspects]
    return [part for _, part in heapq.merge(*orders, key=lambda pair: (-pair[1].candidate.votes, pair[0]))]


def untried(stage: Stage) -> Iterator[Patch]:
    """The candidates that have not run, best first. None behind a verified one could win."""
    verified = {trial.patch[-1] for trial in stage.trials.values() if trial.verified}
    for part in ranked(stage):
        if not stage.trial_of(part):
            yield (*stage.kept, part)
        if part in verified:
            return


def failed(stage: Stage) -> list[tuple[Part, Trial]]:
    """The candidates that failed, best first. Each part has its votes as they stand now."""
    return [(part, trial) for part in ranked(stage) if (trial := stage.trial_of(part)) and trial.failed]


def changed_the_failure(stage: Stage, trial: Trial) -> bool:
    now, before = trial.verdict, stage.failure
    if not before or not trial.changes or now.outcome != "failed":
        return False
    return (now.output, set(now.failing)) != (before.output, set(before.failing))


def promise(stage: Stage, trial: Trial) -> tuple[int, ...]:
    """A sort key for failed trials, which puts the likeliest part of a larger fix first."""
    verdict, place = trial.verdict, stage.suspects.index(trial.patch[-1].suspect)
    return not verdict.mended, not changed_the_failure(stage, trial), bool(verdict.broken), place


def _parts(stage: Stage, suspect: Suspect) -> Iterator[Part]:
    candidates = suspect.tally.candidates()
    if suspect.scored_replays:
        candidates = rank(suspect.bug, candidates, suspect.scored_replays, served=not stage.weak_votes)
    for candidate in candidates:
        alone = Part(suspect, candidate)
        # One test may cover all the siblings, so the candidate is tried with them first.
        if stage.siblings and (whole := alone.with_siblings()).siblings:
            yield whole
        yield alone
