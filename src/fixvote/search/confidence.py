"""The chance that a patch which passes is right: the ranker again, with all that is now known of it.

This is the published vote, with chances for votes. Patches that behave alike add theirs up.
"""

import math
from collections.abc import Sequence

from fixvote.proof.behaviour import Difference
from fixvote.search import policy, ranker
from fixvote.search.candidate import Candidate
from fixvote.search.ranker import Features
from fixvote.search.state import Stage

PASSES = "passes"  # the weights that count only after a pass begin with this


def confidence(stage: Stage, candidate: Candidate, passing: Sequence[Candidate]) -> float:
    return ranker.chance(features_after_a_pass(stage, candidate, passing))


def features_after_a_pass(stage: Stage, candidate: Candidate, passing: Sequence[Candidate]) -> Features:
    """`passing` are all the patches that have passed."""
    group = [candidate, *(other for other in passing if other is not candidate and alike(candidate, other))]
    rivals = (other for other in passing if other not in group)
    vote = vote_features(
        stage.chance(candidate), list(map(stage.chance, group)), sum(map(stage.chance, rivals))
    )
    found: dict[str, float] = {doubt.kind.replace("_", " "): 1 for doubt in candidate.trial.doubts}
    found |= {"is dictated": 1} if candidate.is_dictated else _of_a_blind_edit(stage, candidate)
    return vote | {f"{PASSES}: {name}": float(x) for name, x in found.items()}


def _of_a_blind_edit(stage: Stage, candidate: Candidate) -> dict[str, float]:
    """Signs of luck. They say nothing of an edit that an error or the user's history dictates."""
    trial, kept = candidate.trial, [part for part in stage.base.parts if part in candidate.parts]
    found = {**trial.traits, "further guesses": sum(not (part.is_exact or part.group.votes) for part in kept)}
    # A condition that was made from the tests' own values shows little by passing them.
    found["is built to pass"] = bool(candidate.features.get("conditions"))
    # Few whole functions are ever tried, so one seldom passes by luck. Its votes are already in its chance.
    found["is a whole function"] = bool(candidate.votes) or any(
        map(candidate.features.get, ("explore", "feedback"))
    )
    # A lucky edit often hides the fault from another function, and a small program has few others.
    found["few suspects"] = stage.features_of(candidate).get("few suspects", 0)
    if trial.changed_calls:
        found["changes passing calls"] = trial.changed_calls[0] > 0
    if candidate.opinion is not None:
        found["model's opinion"] = math.asinh(candidate.opinion)
    return found


def vote_features(own: float, group: Sequence[float], rivals: float) -> dict[str, float]:
    """From the chances before any trial: a patch's, each in its group, and the other groups' together."""
    total = sum(group)
    return {
        PASSES: 1,
        f"{PASSES}: chance": math.log(total),
        f"{PASSES}: chance beyond luck": math.log(max(1, total / policy.WRONG_PASS_CHANCE)),
        f"{PASSES}: share of the vote": math.log(total / (total + rivals)),
        f"{PASSES}: behind in its group": math.log(own / max(group)),
    }


def alike(one: Candidate, other: Candidate) -> bool:
    """Patches whose calls could not be observed are taken to differ."""
    was_observed = all(each.behaviour and each.behaviour.calls for each in (one, other))
    return one is other or (was_observed and not difference(one, other))


def difference(one: Candidate, other: Candidate) -> Difference | None:
    return one.behaviour.difference_from(other.behaviour) if one.behaviour and other.behaviour else None
