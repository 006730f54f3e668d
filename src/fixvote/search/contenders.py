"""The candidates that pass, in order: a vote on what they do, and only then on their text."""

from fixvote.search import policy
from fixvote.search.candidate import Candidate
from fixvote.search.confidence import alike, confidence
from fixvote.search.state import Stage

LOSES_WORK = "take back: loses work"


def contenders(stage: Stage) -> list[Candidate]:
    """Those that have passed and not failed since, best first. A trimmed one replaces its original."""
    passing = _passing(stage)
    trimmed = {each.trimmed_from for each in passing}
    has_served = any(each.is_served for each in passing)
    is_observed = all(each.behaviour for each in passing)

    def faults(candidate: Candidate) -> tuple[object, ...]:
        """The weightiest first. In each, less is better."""
        doubts = candidate.trial.doubts
        # Nothing is fitted on a service's patches, so they are compared fault by fault, and then by votes.
        unfitted = (
            candidate.trial.changed_calls if is_observed else (),
            len(doubts),
            -sum(other.votes for other in passing if alike(candidate, other)),
        )
        return (
            candidate in trimmed,  # a smaller version passes too
            any(doubt.is_gaming for doubt in doubts),
            bool(candidate.trial.type_error),
            candidate.features.get(LOSES_WORK, 0),
            not candidate.part.siblings,  # it leaves the same mistake elsewhere
            unfitted if has_served else any(doubt.kind == "drops_a_check" for doubt in doubts),
            -confidence(stage, candidate, passing),
            len(candidate.parts),
        )

    return sorted(passing, key=faults)


def _passing(stage: Stage) -> list[Candidate]:
    passing = [each for each in stage.candidates.values() if each.passes and not each.trial.undoes]
    # A verified original stays, in last place, until the smaller version is verified too.
    outdone = [
        original
        for each in passing
        if (original := each.trimmed_from) and (each.is_verified or not original.is_verified)
    ]
    return [each for each in passing if each not in outdone]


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


def sureness(stage: Stage, candidate: Candidate) -> float:
    """That a contender is right, as far as the search knows now."""
    # A served model's patch is never a guess, so its doubts must keep the search going by themselves.
    doubts = len(candidate.trial.doubts) * candidate.is_served
    return confidence(stage, candidate, _passing(stage)) * policy.DOUBT_FACTOR**doubts


def is_guess(stage: Stage, candidate: Candidate) -> bool:
    if candidate.trial.type_error:
        return True
    return not candidate.is_served and sureness(stage, candidate) < policy.LEAST_CONFIDENCE


def _wrong_pass_rate(stage: Stage) -> float:
    """At most one contender is right, so each further one shows that these tests are easy to pass."""
    tried = sum(candidate.has_run for candidate in stage.candidates.values())
    return max(1, len(_passing(stage))) / (tried + 1 / policy.WRONG_PASS_CHANCE)


class TrialValue:
    """What one more trial may gain, and what it costs."""

    def __init__(self, stage: Stage) -> None:
        passing = contenders(stage)
        self._leader, self._leader_is_wrong = 0.0, 1.0
        if passing and is_guess(stage, passing[0]):
            # A patch that is far less likely would be a guess too.
            self._leader = stage.chance(passing[0]) * sureness(stage, passing[0])
            self._leader_is_wrong = len(passing) < policy.MOST_GUESSES
        elif passing:
            self._leader = stage.chance(passing[0]) * policy.DOUBT_FACTOR ** len(passing[0].trial.doubts)
            self._leader_is_wrong = (1 - sureness(stage, passing[0])) * (
                len(passing) < policy.MOST_CONTENDERS
            )
        # A quick trial that passes is followed by a run of the whole command.
        self.trial_seconds = stage.trial_seconds() + _wrong_pass_rate(stage) * stage.run_seconds

    def worth(self, chance: float) -> float:
        """Of trying a candidate with this chance. With no leader, the chance itself."""
        outranks_the_leader = chance / (chance + self._leader) if chance else 0
        return chance * self._leader_is_wrong * outranks_the_leader
