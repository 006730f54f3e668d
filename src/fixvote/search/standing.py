"""The order of the patches that pass: a vote on what they do, and only then on their text."""

from fixvote.proof.behaviour import Difference
from fixvote.search.patches import Patch
from fixvote.search.ranking import ranked
from fixvote.search.state import Stage, Trial


def contenders(stage: Stage) -> list[Trial]:
    """The trials that have passed and not failed since, best first. A trimmed patch replaces its original."""
    passing = [trial for trial in stage.trials.values() if not trial.failed and not trial.undoes]
    replaced = {trial.trims for trial in stage.trials.values() if trial.verified}
    passing = [trial for trial in passing if trial.patch not in replaced]
    if len(passing) < 2:
        return passing
    parts = ranked(stage)
    places, votes = {part: n for n, part in enumerate(parts)}, {part: part.candidate.votes for part in parts}
    original = stage.behaviours.get(())
    is_observed = original is not None and all(trial.patch in stage.behaviours for trial in passing)
    is_weighed = all(trial.patch in stage.gains for trial in passing)

    def standing(trial: Trial) -> tuple[object, ...]:
        changes = stage.behaviours[trial.patch].changes_from(original) if original and is_observed else ()
        group = [other for other in passing if alike(stage, trial, other)]
        group_votes = sum(votes.get(_untrimmed(stage, other)[-1], 0) for other in group)
        place = places.get(_untrimmed(stage, trial)[-1], len(places))
        return (
            any(d.is_gaming for d in trial.doubts),
            changes,
            len(trial.doubts),
            -group_votes,
            -stage.gains[trial.patch] if is_weighed else 0,
            place,
            len(trial.patch),
        )

    return sorted(passing, key=standing)


def verified_trial(stage: Stage) -> Trial | None:
    """The winner so far."""
    if not any(trial.verified for trial in stage.trials.values()):
        return None
    return next(trial for trial in contenders(stage) if trial.verified)


def rivals_of(stage: Stage, winner: Trial) -> list[Trial]:
    """One verified patch for each other way to behave."""
    distinct = [winner]
    for trial in contenders(stage):
        if trial.verified and not any(alike(stage, trial, other) for other in distinct):
            distinct.append(trial)
    return distinct[1:]


def alike(stage: Stage, one: Trial, other: Trial) -> bool:
    """Patches whose calls could not be observed are taken to differ."""
    was_observed = all(
        stage.behaviours[t.patch].calls if t.patch in stage.behaviours else () for t in (one, other)
    )
    return one.patch == other.patch or (was_observed and not difference(stage, one, other))


def difference(stage: Stage, one: Trial, other: Trial) -> Difference | None:
    ours, theirs = stage.behaviours.get(one.patch), stage.behaviours.get(other.patch)
    return ours.difference_from(theirs) if ours and theirs else None


def _untrimmed(stage: Stage, trial: Trial) -> Patch:
    return _untrimmed(stage, stage.trials[trial.trims]) if trial.trims else trial.patch
