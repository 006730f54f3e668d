"""One repair from start to end: open what the settings name, search, and report."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput, ModelFailed, OutOfBudget
from fixvote.locating.queue import NotLocated
from fixvote.locating.scope import read_scope
from fixvote.models.served.cache import CachedModel
from fixvote.opening import open_harness, with_test_command
from fixvote.proof.prover import Prover
from fixvote.proposals.prompt import Prompt
from fixvote.result import Citation, Repair
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import NotReproduced
from fixvote.search.actions import finders, judges
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import contenders
from fixvote.search.majority import Majority
from fixvote.search.miss import MissNotes, is_miss
from fixvote.search.notes import patch_notes, sample_notes
from fixvote.search.offer import Offer
from fixvote.search.out_of_date import OutOfDate, find_out_of_date, with_update
from fixvote.search.outcome import outcome, with_outdated_tests
from fixvote.search.queue import log, search
from fixvote.search.resources import Resources, with_history
from fixvote.search.stages import StageOpener
from fixvote.search.state import State, Stop
from fixvote.search.suspect import Suspect
from fixvote.search.winner import Winner, by_tests, by_votes, winners_first
from fixvote.settings import Settings, load_settings
from fixvote.source.patch import unified_diff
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

    Any setting of docs/reference.md can be given as a keyword. Nothing is printed, and no file changes until
    `Repair.apply`. Raises BadInput or ModelFailed.
    """
    folder, progress = Path(cwd).resolve(), NoteKeeper(SILENT)
    specs = [os.fspath(target) for target in targets]
    loaded, names_test = load_settings(folder, settings, progress), bool(settings.get("test"))
    repair = Job(loaded, folder, specs, hint or "", progress, names_test=names_test).repair()
    if repair.status == "error":
        raise ModelFailed(repair.detail)
    return repair


class Job:
    def __init__(
        self,
        settings: Settings,
        cwd: Path,
        targets: Sequence[str],
        hint: str,
        progress: NoteKeeper,
        *,
        names_test: bool = False,
    ) -> None:
        """Checks the arguments. Nothing is mined, loaded or run until it is needed.

        If the caller `names_test`, that command has to pass, old failures and all.
        """
        # A target may be in another project.
        for place in {project_root(cwd), *(cwd / target.partition(":")[0] for target in targets)}:
            recover(place, progress)
        if not targets:
            settings, cwd = with_test_command(settings, cwd, progress)
        self.has_tests = bool(settings.test)
        if settings.check and not settings.test:
            raise BadInput("--check needs --test, the command that fails because of the bug")
        self._settings, self._progress, self._state = settings, progress, State()
        self._miss_notes: MissNotes | None = None
        self._outdated: OutOfDate | None = None
        self._names_test, self._shown = names_test, ""
        # Before any file is read or copied, so that no later edit goes unseen.
        self._tree = Tree.of(cwd) if self.has_tests else None
        self._scope = with_history(read_scope(targets, cwd, hint, with_test=self.has_tests), settings)
        self._resources = resources = Resources.open(settings, self._scope.root, progress)
        self._majority = Majority(
            resources.model_proposer, resources.replays, settings.samples, resources.waves
        )

    def repair(self, *, dry_run: bool = False) -> Repair:
        """A dry run goes as far as the prompts."""
        resources, has_templates = self._resources, self._settings.templates and self.has_tests
        if not (dry_run or resources.model_proposer or resources.replays or has_templates):
            raise BadInput("--no-replay needs a model, or nothing proposes a fix; name one with --model")
        try:
            (self._with_tests if self.has_tests else self._without_tests)(dry_run)
            if dry_run:
                self.prompts()
                return replace(self.result(), status="dry_run", reason=None, detail=None)
        except (NotReproduced, NotLocated, OutOfBudget) as stop:
            return self.result(stop)
        repair, suspects = self.result(), self._state.suspects
        if (
            not (repair.patch or self._outdated)
            and suspects[0].too_long
            and all(s.too_long for s in suspects)
        ):
            raise suspects[0].too_long
        return repair

    def standing(self) -> tuple[str | None, int, float]:
        """The suspect in hand, the trials so far and the seconds left. Any thread may call this."""
        name = next((step.suspect.name for step in reversed(self._state.steps) if step.suspect), None)
        left = max(0.0, self._settings.max_time - self._resources.budget.seconds_spent)
        return name, sum(candidate.has_run for candidate in self._state.candidates), left

    def prompts(self) -> list[Prompt]:
        return [self._resources.prompter.prompt(suspect.bug) for suspect in self._state.suspects]

    def result(self, stop: Stop = None) -> Repair:
        """The repair as the search stands now. `stop` is what cut it short, such as Ctrl-C."""
        state, settings, resources = self._state, self._settings, self._resources
        budget, model, stop = resources.budget, resources.model, stop or state.model_stop
        if self.has_tests:
            won, others = by_tests(state, stop, must_mend_all=self._names_test)
        else:
            won, others = by_votes(state.named, self._majority.ranked, siblings=settings.siblings)
        for note in (
            *sample_notes(state, stop, settings, served=resources.prompter.served),
            *patch_notes(state, won, settings),
        ):
            self._progress.note(note)
        if isinstance(model, CachedModel) and model.hits:
            self._progress.note(
                f"{model.hits} samples came from the cache at no cost; --fresh draws new ones"
            )
        proof = won.candidate.trial.proof if won else None
        repair = outcome(state, won, others, stop, self._scope.root, has_model=model is not None)
        if self._outdated and not isinstance(stop, KeyboardInterrupt):
            repair = with_outdated_tests(repair, self._outdated)
        return replace(
            repair,
            miss=self._miss_notes.miss(repair.reason, stop) if self._miss_notes and is_miss(won) else None,
            model=model.name if model else "none",
            precedents=self._citations(won),
            passed=proof.passed if won and proof and not won.partial else (),
            usage=budget.usage,
            seconds=round(budget.seconds_spent, 2),
            cost=budget.money_spent,
            notes=tuple(self._progress.notes),
            _tree=self._tree,
        )

    def _with_tests(self, dry_run: bool) -> None:
        settings, resources, progress = self._settings, self._resources, self._progress
        with open_harness(settings, self._scope.cwd, resources.budget.deadline, progress) as harness:
            if self._scope.looks_back:
                harness.look_for_older_failures(self._scope.since)
            self._state.set_aside = harness.set_aside
            opener = StageOpener(harness, self._scope, resources)
            self._state.stages.append(opener.open(Candidate()))
            if dry_run:
                self.prompts()  # a service's prompt needs one more test run
            elif not self._has_outdated_tests(harness):
                self._search(opener, harness)

    def _has_outdated_tests(self, harness: Harness) -> bool:
        """If so, their update is all there is to look for."""
        if recent := self._state.stage.leads.recent:
            self._outdated = found = find_out_of_date(recent, harness, self._progress)
            if found:
                self._outdated = with_update(found, recent, harness, self._progress)
        return self._outdated is not None

    def _search(self, opener: StageOpener, harness: Harness) -> None:
        state, failed = self._state, harness.failed_run
        prover = Prover(harness, state.stage.failure, self._progress, guard=self._settings.guard)
        self._miss_notes = notes = MissNotes(state, harness, self._resources)

        def check_access() -> None:
            """The sandbox may be why no patch passed."""
            if not any(candidate.is_verified for candidate in state.candidates):
                harness.access_check.check_trials(failed)

        def before_step(chosen: Offer, offers: Sequence[Offer]) -> None:
            self._show_leader()
            notes.before_step(chosen, offers)

        try:
            search(state, [*finders(opener), *judges(opener, prover)], self._resources.budget, before_step)
        except OutOfBudget:
            check_access()
            raise
        check_access()
        if is_miss(by_tests(state, None)[0]):
            notes.read_values()

    def _show_leader(self) -> None:
        """The user need not wait for the proof to see the patch."""
        passing = contenders(self._state.stage)
        if passing and not any(each.is_verified for each in passing):
            patch = unified_diff(passing[0].changes, self._scope.root, utf8=True).decode()
            if patch != self._shown and not any(doubt.is_gaming for doubt in passing[0].trial.doubts):
                self._shown = patch
                log.info("showing a patch")
                self._progress.show(patch)

    def _without_tests(self, dry_run: bool) -> None:
        method, scope = self._resources.prompter.method, self._scope
        self._state.named = [Suspect.at(target, method, scope.hint) for target in scope.named]
        if not dry_run:
            self._majority.decide(self._state)

    def _citations(self, won: Winner | None) -> tuple[Citation, ...]:
        """The precedents that the model was shown, first those for the suspects that the patch changes."""
        suspects, prompter = winners_first(self._state, won), self._resources.prompter
        hits = [hit for suspect in suspects for hit in prompter.examples(suspect.bug)]
        return tuple({hit.precedent.id: Citation.of(hit) for hit in hits}.values())
