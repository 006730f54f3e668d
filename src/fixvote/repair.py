"""One repair from start to end: open what the settings name, search, and report."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput, ModelFailed, OutOfBudget
from fixvote.locating.queue import NotLocated
from fixvote.locating.scope import read_scope
from fixvote.models.protocol import Scorer
from fixvote.models.served.cache import CachedModel
from fixvote.opening import open_harness, with_test_command
from fixvote.proof.prover import Prover
from fixvote.proposals.prompt import Prompt
from fixvote.proposals.replay import Replayer
from fixvote.proposals.replay_proposer import ReplayProposer
from fixvote.result import Citation, Repair
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import NotReproduced
from fixvote.runners.workbench import Run as TestRun
from fixvote.search import resources
from fixvote.search.budget import Budget, WithinTime
from fixvote.search.loop import search
from fixvote.search.notes import patch_notes, sample_notes
from fixvote.search.outcome import outcome
from fixvote.search.passes import schedule_with_tests, schedule_without_tests
from fixvote.search.passes.templates import TemplateSource
from fixvote.search.stages import Stages
from fixvote.search.state import Stage, State, Stop
from fixvote.search.suspect import Suspect
from fixvote.search.trials import Trials
from fixvote.search.winner import Winner, winner, winners_first
from fixvote.settings import Settings, load_settings, product_method
from fixvote.source.pending import recover
from fixvote.source.tree import Tree
from fixvote.support.git import project_root
from fixvote.support.progress import SILENT, NoteKeeper


def fix(
    *targets: str | os.PathLike[str],
    hint: str | None = None,
    cwd: str | os.PathLike[str] = ".",
    **settings: Any,
) -> Repair:
    """Repair the named functions, or with `test=` the one that makes that command fail.

    With neither, the project's own test command is found and run.

    Any setting of docs/settings.md can be given as a keyword. Nothing is printed, and no file changes until
    `Repair.apply`. Raises BadInput or ModelFailed.
    """
    folder, progress = Path(cwd).resolve(), NoteKeeper(SILENT)
    specs = [os.fspath(target) for target in targets]
    repair = Run(load_settings(folder, settings, progress), folder, specs, hint or "", progress).repair()
    if repair.status == "error":
        raise ModelFailed(repair.detail)
    return repair


class Run:
    def __init__(
        self, settings: Settings, cwd: Path, targets: Sequence[str], hint: str, progress: NoteKeeper
    ) -> None:
        """Checks the arguments. Nothing is mined, loaded or run until it is needed."""
        # A target may be in another project.
        for place in {project_root(cwd), *(cwd / target.partition(":")[0] for target in targets)}:
            recover(place, progress)
        if not targets:
            settings, cwd = with_test_command(settings, cwd, progress)
        self.has_tests = bool(settings.test)
        if settings.check and not settings.test:
            raise BadInput("--check needs --test, the command that fails because of the bug")
        self._settings, self._progress, self._state = settings, progress, State()
        # Before any file is read or copied, so that no later edit goes unseen.
        self._tree = Tree.of(cwd) if self.has_tests else None
        scope = read_scope(targets, cwd, hint, with_test=self.has_tests)
        self._scope = resources.with_history(scope, settings)
        self._budget = budget = Budget(
            settings.max_time, settings.token_budget, settings.price, settings.max_cost
        )
        self._method = product_method(settings)
        self._model = model = resources.open_model(settings, progress)
        timed = WithinTime(budget, progress)
        pool = cache(lambda: resources.open_pool(settings, scope.root, timed))
        self._prompter = resources.prompter_for(
            model, settings, self._method, pool, progress, root=scope.root
        )
        self._proposer = resources.proposer_for(model, settings, self._prompter, budget, progress)
        self._replays = ReplayProposer(cache(lambda: Replayer(pool(), timed))) if settings.replay else None
        weigher = resources.weigher_for(model)
        self._templates = (
            TemplateSource(scope.root, pool, weigher) if settings.templates and settings.test else None
        )

    def repair(self, *, dry_run: bool = False) -> Repair:
        """A dry run goes as far as the prompts."""
        if not (dry_run or self._proposer or self._replays or self._templates):
            raise BadInput("--no-replay needs a model, or nothing proposes a fix; name one with --model")
        try:
            (self._search_with_tests if self._settings.test else self._search_without_tests)(dry_run)
            if dry_run:
                self.prompts()
                return replace(self.result(), status="dry_run", reason=None, detail=None)
        except (NotReproduced, NotLocated, OutOfBudget) as stop:
            return self.result(stop)
        repair, suspects = self.result(), self._state.suspects
        if not repair.patch and suspects[0].too_long and all(suspect.too_long for suspect in suspects):
            raise suspects[0].too_long
        return repair

    def standing(self) -> tuple[str | None, int, float]:
        """The suspect in hand, the trials so far and the seconds left. Any thread may call this."""
        stages = list(self._state.stages)
        suspect = next((step.suspect for s in stages[::-1] for step in s.history[::-1] if step.suspect), None)
        left = max(0.0, self._settings.max_time - self._budget.seconds_spent)
        trials = sum(len(stage.trials) + stage.forgotten for stage in stages)
        return suspect.name if suspect else None, trials, left

    def prompts(self) -> list[Prompt]:
        return [self._prompter.prompt(suspect.bug) for suspect in self._state.suspects]

    def result(self, stop: Stop = None) -> Repair:
        """The repair as the search stands now. `stop` is what cut it short, such as Ctrl-C."""
        state, settings, budget, model = self._state, self._settings, self._budget, self._model
        stop = stop or state.model_stop
        won = winner(state, stop)
        for note in (
            *sample_notes(state, stop, settings, served=self._prompter.served),
            *patch_notes(state, won),
        ):
            self._progress.note(note)
        if isinstance(model, CachedModel) and model.hits:
            self._progress.note(
                f"{model.hits} samples came from the cache at no cost; --fresh draws new ones"
            )
        return replace(
            outcome(state, won, stop, self._scope.root, has_model=model is not None),
            model=model.name if model else "none",
            precedents=self._citations(won),
            passed=won.trial.proof.passed if won and won.trial and won.trial.proof else (),
            usage=budget.usage,
            seconds=round(budget.seconds_spent, 2),
            cost=budget.money_spent,
            notes=tuple(self._progress.notes),
            _tree=self._tree,
        )

    def _search_with_tests(self, dry_run: bool) -> None:
        settings, budget, progress = self._settings, self._budget, self._progress
        with open_harness(settings, self._scope.cwd, budget.deadline, progress) as harness:
            stages = Stages(
                harness, self._scope, self._method, settings.siblings, progress, self._prompter.served
            )
            self._state.stages.append(stage := stages.open())
            if dry_run:
                self.prompts()  # a service's prompt needs one more test run
            else:
                assert stage.failure
                prover = Prover(harness, stage.failure, progress, guard=settings.guard)
                schedule = schedule_with_tests(
                    settings,
                    self._proposer,
                    self._replays,
                    self._templates,
                    stages,
                    prover.observer,
                    progress,
                )
                failed, has_access = harness.failed_run, bool(harness.access.write or harness.access.net)
                trials = Trials(
                    harness, prover, progress, has_access=has_access, served=self._prompter.served
                )
                try:
                    search(self._state, schedule, budget, trials)
                except OutOfBudget:
                    self._check_access(harness, failed)
                    raise
                self._check_access(harness, failed)

    def _check_access(self, harness: Harness, failed: TestRun) -> None:
        """The sandbox may be why no patch passed."""
        if not any(stage.verified_at for stage in self._state.stages):
            harness.access_check.check_trials(failed)

    def _search_without_tests(self, dry_run: bool) -> None:
        settings, scope = self._settings, self._scope
        suspects = [Suspect.at(target, self._method, scope.hint) for target in scope.named]
        weak_votes = isinstance(self._model, Scorer)
        self._state.stages.append(Stage(suspects, siblings=settings.siblings, weak_votes=weak_votes))
        if not dry_run:
            schedule = schedule_without_tests(settings.samples, self._proposer, self._replays, self._progress)
            search(self._state, schedule, self._budget)

    def _citations(self, won: Winner | None) -> tuple[Citation, ...]:
        """The precedents that the model was shown, first those for the suspects that the patch changes."""
        hits = [
            hit for suspect in winners_first(self._state, won) for hit in self._prompter.examples(suspect.bug)
        ]
        return tuple({hit.precedent.id: Citation.of(hit) for hit in hits}.values())
