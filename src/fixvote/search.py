"""The search for a patch that the tests verify."""

from fixvote.cases import Case, Entry, joined
from fixvote.errors import BadInput, ModelFailed, OutOfBudget
from fixvote.job import Job
from fixvote.locating.queue import NotLocated
from fixvote.locating.scope import Scope
from fixvote.rounds import Round
from fixvote.suspects import Suspects
from fixvote.testing.harness import Harness, NotReproduced
from fixvote.trials import MOST_FUNCTIONS, Trials


class Search:
    """`cases` and `trials` tell how it stands, also when it is cut short."""

    def __init__(self, job: Job, scope: Scope) -> None:
        self._job, self._scope = job, scope
        self._stages: list[Suspects] = []
        self.trials: Trials | None = None

    @property
    def cases(self) -> list[Case]:
        return [case for stage in self._stages for case in stage.cases]

    def run(self, harness: Harness, *, dry_run: bool) -> None:
        """A candidate that makes headway is kept, and the search starts again on what then fails."""
        trials = self._start(harness, ())
        while not dry_run:
            if winner := self._search(trials):
                trials.drop_needless(winner)
                return
            step = self._headway(trials)
            if step is None:
                return
            try:
                trials = self._start(harness, (*trials.kept, step))
            except (NotReproduced, NotLocated, BadInput):
                return

    def _start(self, harness: Harness, kept: tuple[Entry, ...]) -> Trials:
        failure = harness.reproduce(joined(kept))
        suspects = Suspects(self._job, self._scope, harness, failure, [entry.case.target for entry in kept])
        self._stages.append(suspects)
        self.trials = Trials(harness, failure, suspects.cases, kept, self._job.progress)
        return self.trials

    def _search(self, trials: Trials) -> Entry | None:
        """Cheapest first, so that a repeated bug is fixed before any model loads."""
        try:
            with Round(self._job, trials, self._stages[-1]) as search:
                return (
                    search.likely_replays()
                    or search.votes()
                    or trials.together()
                    or search.other_replays()
                    or search.unexplored()
                    or search.with_feedback()
                    or trials.second_chance()
                )
        except (ModelFailed, OutOfBudget):
            # No more samples will come, but those in hand can still be run.
            trials.winner()
            raise

    def _headway(self, trials: Trials) -> Entry | None:
        if len(trials.kept) + 1 >= min(
            MOST_FUNCTIONS, len(self._scope.named) + MOST_FUNCTIONS * self._scope.is_open
        ):
            return None
        if step := trials.best_partial():
            effect = "mends some of the tests"
        # Most wrong changes alter a failure too, so this guess is made only once.
        elif not trials.kept and (step := trials.best_step()):
            effect = "makes the test fail in another way"
        else:
            return None
        name = step.case.target.function.name
        self._job.progress.note(f"a change to {name} {effect}; looking for the rest")
        return step
