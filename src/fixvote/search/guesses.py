"""What a patch lacks that passes the proof, and is still not likely enough to be right."""

from fixvote.search import ranker
from fixvote.search.candidate import Candidate
from fixvote.search.confidence import difference, features_after_a_pass
from fixvote.search.contenders import contenders, sureness
from fixvote.search.state import Stage


def explained(stage: Stage, candidate: Candidate) -> str:
    """What each feature adds to the logarithm of its odds."""
    features, weights = features_after_a_pass(stage, candidate, contenders(stage)), ranker.weights()
    terms = {name.rpartition(": ")[2]: x * weights.get(name, 0) for name, x in features.items()}
    return ", ".join(f"{name} {term:+.1f}" for name, term in terms.items() if term)


def what_it_lacks(stage: Stage, guess: Candidate) -> str:
    """To follow "the patch passes the tests, but"."""
    chance = f"its chance of being right is only about {sureness(stage, guess):.0%}"
    for rival in (each for each in contenders(stage) if each is not guess):
        if apart := difference(guess, rival):
            return (
                f"{chance}; no test says whether {apart.call} should give {apart.result}, as it does here, "
                f"or {apart.rival_result}, as it does with another patch that passes"
            )
    return f"{chance}; a test of {guess.part.suspect.name} with other inputs would tell more"
