"""The algorithm: of all that could be done next, do what gives the most chance of the right fix per second.

Every action makes offers, and actions/__init__.py lists the actions:

- locate: find another suspect, or learn which of its lines matter;
- draw: have a proposer make candidates, such as templates or a model's votes;
- try: run the failing tests on the likeliest candidates, or have the model put them in order first;
- prove: put a candidate that has passed through the proof, and compare it with others that pass.

The offers are the queue. It is made anew after each step, since every finding changes their worth. A
candidate's chance comes from ranker.py, and an action's price in seconds from what it took the last time.
So quick tests get many cheap guesses, and slow tests few and well-chosen ones.

A stage is the search for a fix to one failure. Most searches have one. If a candidate mends only a part of
the failure, an action can keep it, and open a new stage on what still fails.
"""

import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence

from fixvote.search import policy
from fixvote.search.budget import Budget
from fixvote.search.contenders import TrialValue, best_verified, contenders, is_guess, sureness
from fixvote.search.offer import Action, Offer
from fixvote.search.partial import mending_tests, mends_the_new_failures
from fixvote.search.state import Stage, State, Step

log = logging.getLogger("fixvote.search")


def search(
    state: State,
    actions: Sequence[Action],
    budget: Budget,
    before_step: Callable[[Offer, Sequence[Offer]], None] = lambda *_: None,
) -> None:
    """All progress goes into `state` at once, so it gives an outcome however the search ends."""
    while True:
        offers = [offer for action in actions for offer in action.offers(state.stage)]
        if not (best := _best(offers, state)):
            return
        offer, rate = best
        before_step(offer, offers)
        budget.check_time()
        _take(offer, rate, state, budget)


def _best(offers: Iterable[Offer], state: State) -> tuple[Offer, float] | None:
    """The offer and its rate, or None once nothing is worth the wait."""
    stage, trials = state.stage, TrialValue(state.stage)
    rated = [(offer, _rate(offer, trials)) for offer in offers if not (offer.samples and state.model_stop)]
    least = _least_rate(stage)
    worthwhile = (pair for pair in rated if pair[1] >= least or pair[0].is_owed)
    return max(worthwhile, key=lambda pair: pair[1], default=None)


def _rate(offer: Offer, trials: TrialValue) -> float:
    """Chance per second. Each new candidate costs a trial, and only those that raise the rate count."""
    chance, seconds = offer.other_chance, max(offer.seconds, policy.LEAST_SECONDS)
    rate = chance / seconds
    for each in offer.candidate_chances:
        chance += trials.worth(each)
        seconds += trials.trial_seconds
        rate = max(rate, chance / seconds)
    return rate


def _least_rate(stage: Stage) -> float:
    """Users judge a wait against their own test command, and are less patient once they have an answer."""
    wait = stage.run_seconds + 1
    if not (winner := best_verified(stage)) or is_guess(stage, winner):
        is_enough = any(
            c.trial.on_all_tests and mends_the_new_failures(stage, c) for c in mending_tests(stage)
        )
        spent = sum(step.seconds for step in stage.steps)
        hopeless = policy.LEAST_GAIN_IN_AS_LONG_AGAIN / spent if spent > stage.quick_seconds else 0
        return math.inf if is_enough else max(hopeless, policy.LEAST_GAIN / wait)
    # While other patches keep passing, the answer is in question. Once none does, patience runs out.
    last_pass = max(candidate.trial.passed_at or 0 for candidate in contenders(stage))
    impatience = 1 + (time.monotonic() - last_pass) / wait
    return policy.LEAST_GAIN_ONCE_ANSWERED * sureness(stage, winner) * impatience / wait


def _take(offer: Offer, rate: float, state: State, budget: Budget) -> None:
    step, tokens = Step(offer.name, offer.suspect, offer.samples), budget.tokens_spent
    name = f"{offer.name} for {offer.suspect.name}" if offer.suspect else offer.name
    log.info("%s: expects a chance of %.3g per second", name, rate)
    with state.taking(step):
        for finding in offer.run():
            state.add(finding, step)
    tokens = budget.tokens_spent - tokens
    log.info("%s: %d new candidates, %d tokens, %.2f s", name, step.candidates, tokens, step.seconds)
