"""What `-v` shows of each step: what it was expected to cost, and what it did cost."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fixvote.search.budget import Budget
from fixvote.search.state import State
from fixvote.search.step import Step

log = logging.getLogger("fixvote.search")


@contextmanager
def logged(step: Step, state: State, budget: Budget) -> Iterator[None]:
    name = f"{step.name} for {step.suspect.name}" if step.suspect else step.name
    log.info("pass %s: expects %d samples and %d trials", name, step.cost.samples, step.cost.trials)
    started, spent, history = time.monotonic(), budget.tokens_spent, state.stage.history
    try:
        yield
    except BaseException as error:
        log.info("pass %s: stopped after %.2f s: %r", name, time.monotonic() - started, error)
        raise
    seconds, tokens = time.monotonic() - started, budget.tokens_spent - spent
    log.info("pass %s: %d new candidates, %d tokens, %.2f s", name, history[-1].gain, tokens, seconds)
