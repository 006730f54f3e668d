"""The flow: a target or a failing test, then precedents, samples, candidates, tests, and a repair."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from fixvote.cases import Case
from fixvote.errors import BadInput, FixvoteError, ModelFailed, OutOfBudget
from fixvote.job import Job
from fixvote.locating.queue import NotLocated
from fixvote.locating.scope import read_scope
from fixvote.models.protocol import Model
from fixvote.result import Repair
from fixvote.search import Search
from fixvote.settings import Overrides, Settings, load_settings
from fixvote.summary import summarise
from fixvote.support.progress import SILENT, NoteKeeper
from fixvote.suspects import named_cases, open_harness
from fixvote.testing.harness import NotReproduced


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
        self._search = Search(self.job, self._scope)
        self._named: list[Case] = []

    @property
    def cases(self) -> list[Case]:
        return self._named or self._search.cases

    def repair(self, *, dry_run: bool = False) -> Repair:
        """A dry run goes as far as the prompts."""
        if not (dry_run or self.job.model or self.job.settings.replay):
            raise BadInput("--no-replay needs a model, or nothing proposes a fix; name one with --model")
        try:
            if self.job.settings.test:
                with open_harness(
                    self.job.settings, self._scope.cwd, self.job.deadline, self.job.progress
                ) as harness:
                    self._search.run(harness, dry_run=dry_run)
            else:
                self._named = named_cases(self.job, self._scope)
                for case in [] if dry_run else self.cases:
                    case.poll.decide()
            return self.best_so_far(dry_run=dry_run)
        except (NotReproduced, NotLocated, OutOfBudget, ModelFailed) as stop:
            return self.best_so_far(stop)

    def best_so_far(
        self, stop: FixvoteError | KeyboardInterrupt | None = None, *, dry_run: bool = False
    ) -> Repair:
        return summarise(self.job, self._scope.root, self.cases, self._search.trials, stop, dry_run=dry_run)
