"""The candidates that pass, in order: a vote on what they do, and only then on their text."""

from fixvote.proof.behaviour import Difference
from fixvote.search import policy
from fixvote.search.candidate import Candidate
from fixvote.search.state import Stage

LOSES_WORK = "take back: loses work"


def contenders(stage: Stage) -> list[Candidate]:
    """Those that have passed and not failed since, best first. A trimmed one replaces its original."""
    passing = [each for each in stage.candidates.values() if each.passes and not each.trial.undoes]
    trimmed = {each.trimmed_from: each for each in passing if each.trimmed_from}
    # A verified original stays, in last place, until the smaller version is verified too.
    outdone = [
        each for each, smaller in trimmed.items() if each and (smaller.is_verified or not each.is_verified)
    ]
    passing = [each for each in passing if each not in outdone]
    original = stage.behaviour if all(each.behaviour for each in passing) else None
    is_weighed = all(each.opinion is not None for each in passing)

    def faults(candidate: Candidate) -> tuple[object, ...]:
        """The weightiest first. In each, less is better."""
        doubts, behaviour = candidate.trial.doubts, candidate.behaviour
        return (
            candidate in trimmed,  # a smaller version passes too
            any(doubt.is_gaming for doubt in doubts),
            candidate.features.get(LOSES_WORK, 0),
            not candidate.part.siblings,  # it leaves the same mistake elsewhere
            behaviour.changes_from(original) if behaviour and original else (),  # what else it changes
            len(doubts),
            -sum(other.votes for other in passing if alike(candidate, other)),  # the vote on behaviour
            -(candidate.opinion or 0) if is_weighed else 0,
            -stage.chance(candidate),
            len(candidate.parts),
        )

    return sorted(passing, key=faults)


def best_verified(stage: Stage) -> Candidate | None:
    """The best contender that has been through the proof."""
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


def discount_for_doubts(candidate: Candidate) -> float:
    return policy.DOUBT_FACTOR ** len(candidate.trial.doubts)


def strength(stage: Stage, candidate: Candidate) -> float:
    """A contender's chance, with its doubts counted against it."""
    return stage.chance(candidate) * discount_for_doubts(candidate)


def confidence(stage: Stage, candidate: Candidate) -> float:
    """That a contender is right, and is not one of the wrong candidates that pass."""
    own = stage.chance(candidate)
    return own / (own + _wrong_pass_rate(stage)) * discount_for_doubts(candidate)


def _wrong_pass_rate(stage: Stage) -> float:
    """At most one contender is right, so each further one shows that these tests are easy to pass."""
    tried = sum(candidate.has_run for candidate in stage.candidates.values())
    return max(1, len(contenders(stage))) / (tried + 1 / policy.WRONG_PASS_CHANCE)


class TrialValue:
    """What one more trial may gain, and what it costs."""

    def __init__(self, stage: Stage) -> None:
        passing = contenders(stage)
        self._leader = strength(stage, passing[0]) if passing else 0
        self._leader_is_wrong = 1 - confidence(stage, passing[0]) if passing else 1
        if len(passing) >= policy.MOST_CONTENDERS:
            self._leader_is_wrong = 0
        # A quick trial that passes is followed by a run of the whole command.
        self.trial_seconds = stage.trial_seconds() + _wrong_pass_rate(stage) * stage.run_seconds

    def worth(self, chance: float) -> float:
        """Of trying a candidate with this chance. With no leader, the chance itself."""
        outranks_the_leader = chance / (chance + self._leader) if chance else 0
        return chance * self._leader_is_wrong * outranks_the_leader
