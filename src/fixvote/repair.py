"""The flow: a target or a failing test, then precedents, samples, candidates, tests, and a repair."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from fixvote.cases import Case, Entry, joined
from fixvote.errors import BadInput, FixvoteError, ModelFailed, OutOfBudget
from fixvote.job import Job
from fixvote.models.protocol import Model
from fixvote.progress import SILENT, NoteKeeper
from fixvote.result import Repair
from fixvote.rounds import Round
from fixvote.settings import Overrides, Settings, load_settings
from fixvote.summary import summarise
from fixvote.suspects import NotLocated, named_cases, open_harness, read_scope, suspected_cases
from fixvote.testing.harness import Harness, NotReproduced
from fixvote.trials import Trials

_MOST_FUNCTIONS = 3


def fix(
    *targets: str | os.PathLike[str],
    hint: str | None = None,
    cwd: str | os.PathLike[str] = ".",
    **settings: Unpack[Overrides],
) -> Repair:
    """Repair the named functions, or with `test=` the one that makes that command fail.

    Nothing is printed, and no file changes until `Repair.apply`. Raises BadInput or ModelFailed.
    """
    folder, progress = Path(cwd).resolve(), NoteKeeper(SILENT)
    specs = [os.fspath(target) for target in targets]
    repair = Run(load_settings(folder, settings, progress), folder, specs, hint or "", progress).repair()
    if repair.status == "error":
        raise ModelFailed(repair.detail)
    return repair


class Run:
    def __init__(
        self,
        settings: Settings,
        cwd: Path,
        targets: Sequence[str],
        hint: str,
        progress: NoteKeeper,
        model: Model | None = None,
    ) -> None:
        if settings.check and not settings.test:
            raise BadInput("--check needs --test, the command that fails because of the bug")
        self._scope = read_scope(targets, cwd, hint, with_test=bool(settings.test))
        self.job = Job(settings, self._scope.root, progress, model=model)
        self.cases: list[Case] = []
        self._trials: Trials | None = None

    def repair(self, *, dry_run: bool = False) -> Repair:
        """A dry run goes as far as the prompts."""
        try:
            if self.job.settings.test:
                with open_harness(
                    self.job.settings, self._scope.cwd, self.job.deadline, self.job.progress
                ) as harness:
                    self._repair_with_tests(harness, dry_run)
            else:
                self.cases = named_cases(self.job, self._scope)
                for case in [] if dry_run else self.cases:
                    case.poll.decide()
            return self.best_so_far(dry_run=dry_run)
        except (NotReproduced, NotLocated, OutOfBudget, ModelFailed) as stop:
            return self.best_so_far(stop)

    def best_so_far(
        self, stop: FixvoteError | KeyboardInterrupt | None = None, *, dry_run: bool = False
    ) -> Repair:
        return summarise(self.job, self._scope.root, self.cases, self._trials, stop, dry_run=dry_run)

    def _repair_with_tests(self, harness: Harness, dry_run: bool) -> None:
        """A candidate that mends some tests and breaks none is kept, and the search goes on for the rest."""
        trials = self._suspect(harness, ())
        while not dry_run and not self._search(trials):
            partial = trials.best_partial()
            if partial is None or len(trials.kept) + 1 == _MOST_FUNCTIONS:
                return
            name = partial.case.target.function.name
            self.job.progress.note(f"a change to {name} mends some of the tests; looking for the rest")
            try:
                trials = self._suspect(harness, (*trials.kept, partial))
            except (NotReproduced, NotLocated, BadInput):
                return

    def _suspect(self, harness: Harness, kept: tuple[Entry, ...]) -> Trials:
        failure = harness.reproduce(joined(kept))
        cases = suspected_cases(
            self.job, self._scope, harness, failure, [entry.case.target for entry in kept]
        )
        self.cases += cases
        self._trials = Trials(harness, failure, cases, kept, self.job.progress)
        return self._trials

    def _search(self, trials: Trials) -> Entry | None:
        """Cheapest first, so that a repeated bug is fixed before any model loads."""
        try:
            with Round(self.job, trials) as search:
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
