"""Letting the model work while trials run, since they leave cores idle: one at a time, or in a hang."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from fixvote.errors import ModelFailed
from fixvote.search.budget import Budget
from fixvote.search.state import State, Trial
from fixvote.support.background import Background


def beside(
    trials: Iterable[Trial], work: Iterator[None] | None, state: State, budget: Budget
) -> Iterator[Trial]:
    """The trials. `work` goes on until they end or one passes, because a proof needs a quiet machine."""
    background = None
    if work and budget.has_tokens():
        background = Background(takewhile(lambda _: budget.has_tokens(), work), budget.deadline, daemon=False)
    try:
        for trial in trials:
            yield trial
            if background and not trial.failed:
                _stop(background, state)
                background = None
        if background:
            _stop(background, state)
    finally:
        if background:
            background.cancel()


def _stop(background: Background[None], state: State) -> None:
    try:
        background.stop()
    except ModelFailed as error:
        state.model_stop = error
