"""The candidates that pass, in order: a vote on what they do, and only then on their text."""

from fixvote.proof.behaviour import Difference
from fixvote.search import policy
from fixvote.search.candidate import Candidate
from fixvote.search.state import Stage

LOSES_WORK = "take back: loses work"


def contenders(stage: Stage) -> list[Candidate]:
    """Those that have passed and not failed since, best first. A trimmed one replaces its original."""
    passing = [each for each in stage.candidates.values() if each.passes and not each.trial.undoes]
    trimmed = {each.trims: each for each in passing if each.trims}
    # A verified original stays, in last place, until the smaller version is verified too.
    passing = [
        each for each in passing if each not in trimmed or each.is_verified > trimmed[each].is_verified
    ]
    original = stage.behaviour if all(each.behaviour for each in passing) else None
    is_weighed = all(each.opinion is not None for each in passing)

    def standing(candidate: Candidate) -> tuple[object, ...]:
        doubts, behaviour = candidate.trial.doubts, candidate.behaviour
        return (
            candidate in trimmed,
            any(doubt.is_gaming for doubt in doubts),
            candidate.features.get(LOSES_WORK, 0),
            not candidate.part.siblings,
            behaviour.changes_from(original) if behaviour and original else (),
            len(doubts),
            -sum(other.votes for other in passing if alike(candidate, other)),
            -(candidate.opinion or 0) if is_weighed else 0,
            -stage.chance(candidate),
            len(candidate.parts),
        )

    return sorted(passing, key=standing)


def verified(stage: Stage) -> Candidate | None:
    """The winner so far."""
    return next((candidate for candidate in contenders(stage) if candidate.is_verified), None)


def rivals_of(stage: Stage, winner: Candidate) -> list[Candidate]:
    """One verified patch for each other way to behave."""
    distinct = [winner]
    for candidate in contenders(stage):
        if candidate.is_verified and not any(alike(candidate, other) for other in distinct):
            distinct.append(candidate)
    return distinct[1:]


def alike(one: Candidate, other: Candidate) -> bool:
    """Patches whose calls could not be observed are taken to differ."""
    was_observed = all(each.behaviour and each.behaviour.calls for each in (one, other))
    return one is other or (was_observed and not difference(one, other))


def difference(one: Candidate, other: Candidate) -> Difference | None:
    return one.behaviour.difference_from(other.behaviour) if one.behaviour and other.behaviour else None


def strength(stage: Stage, candidate: Candidate) -> float:
    """A contender's chance, with its doubts counted against it."""
    return stage.chance(candidate) * policy.DOUBT ** len(candidate.trial.doubts)


def confidence(stage: Stage, candidate: Candidate) -> float:
    """That a contender is right, and is not one of the wrong candidates that pass."""
    own = strength(stage, candidate)
    return own / (own + _wrong_pass_rate(stage))


def _wrong_pass_rate(stage: Stage) -> float:
    """At most one contender is right, so each further one shows that these tests are easy to pass."""
    tried = sum(candidate.has_run for candidate in stage.candidates.values())
    return max(1, len(contenders(stage))) / (tried + 1 / policy.WRONG_PASS)


class Prospect:
    """What one more trial may gain, and what it costs."""

    def __init__(self, stage: Stage) -> None:
        passing = contenders(stage)
        self._leader = strength(stage, passing[0]) if passing else 0
        self._still_open = 1 - confidence(stage, passing[0]) if passing else 1
        if len(passing) >= policy.MOST_CONTENDERS:
            self._still_open = 0
        # A quick trial that passes is followed by a run of the whole command.
        self.trial_seconds = stage.trial_seconds() + _wrong_pass_rate(stage) * stage.run_seconds

    def worth(self, chance: float) -> float:
        """Once a candidate has passed, another counts only if that one is wrong, and it takes its place."""
        return self._still_open * chance * chance / (chance + self._leader) if chance else 0
