"""The algorithm. `fix`, with tests and without, `eval` and `backtest` all run it."""

import time

from fixvote.errors import ModelFailed
from fixvote.search.beside import beside
from fixvote.search.budget import Budget, OutOfTokens
from fixvote.search.log import logged
from fixvote.search.schedule import Schedule
from fixvote.search.state import State, StepTaken
from fixvote.search.trials import Trials


def search(state: State, schedule: Schedule, budget: Budget, trials: Trials | None = None) -> None:
    """Run passes until none applies. With no `trials`, nothing is tested and the votes decide.

    All progress is written to `state` at once. So the state gives an outcome even when the time limit
    (OutOfBudget), a flaky test (NotReproduced) or Ctrl-C ends the loop with an exception.
    """
    while step := schedule.next(state, budget):
        taken, started = StepTaken(step.name, step.suspect, step.cost.samples), time.monotonic()
        try:
            try:
                with logged(step, state, budget):
                    state.add(taken, step.run(budget))
            except (ModelFailed, OutOfTokens) as error:
                state.model_stop = error  # the passes that need no model still run
            if trials:
                for trial in beside(trials.run(state.stage), schedule.work_ahead(state), state, budget):
                    state.record(trial)
                    state.stage.forget_failed_templates()
        finally:
            taken.seconds = time.monotonic() - started
