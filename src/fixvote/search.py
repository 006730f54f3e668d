"""The search for a patch that the tests verify."""

from fixvote.cases import Case, Entry, joined
from fixvote.errors import BadInput, ModelFailed, OutOfBudget
from fixvote.job import Job
from fixvote.rounds import Round
from fixvote.suspects import NotLocated, Scope, suspected_cases
from fixvote.testing.harness import Harness, NotReproduced
from fixvote.trials import Trials

_MOST_FUNCTIONS = 3


class Search:
    """`cases` and `trials` tell how it stands, also when it is cut short."""

    def __init__(self, job: Job, scope: Scope) -> None:
        self._job, self._scope = job, scope
        self.cases: list[Case] = []
        self.trials: Trials | None = None

    def run(self, harness: Harness, *, dry_run: bool) -> None:
        """A candidate that mends some tests and breaks none is kept, and the search goes on for the rest."""
        trials = self._suspect(harness, ())
        while not dry_run and not self._search(trials):
            partial = trials.best_partial()
            if partial is None or len(trials.kept) + 1 == _MOST_FUNCTIONS:
                return
            name = partial.case.target.function.name
            self._job.progress.note(f"a change to {name} mends some of the tests; looking for the rest")
            try:
                trials = self._suspect(harness, (*trials.kept, partial))
            except (NotReproduced, NotLocated, BadInput):
                return

    def _suspect(self, harness: Harness, kept: tuple[Entry, ...]) -> Trials:
        failure = harness.reproduce(joined(kept))
        cases = suspected_cases(
            self._job, self._scope, harness, failure, [entry.case.target for entry in kept]
        )
        self.cases += cases
        self.trials = Trials(harness, failure, cases, kept, self._job.progress)
        return self.trials

    def _search(self, trials: Trials) -> Entry | None:
        """Cheapest first, so that a repeated bug is fixed before any model loads."""
        try:
            with Round(self._job, trials) as search:
                return (
                    search.replays(likely_only=True)
                    or search.votes()
                    or search.replays(likely_only=False)
                    or search.unexplored()
                    or search.with_feedback()
                    or trials.second_chance()
                )
        except (ModelFailed, OutOfBudget):
            # No more samples will come, but those in hand can still be run.
            trials.winner()
            raise
