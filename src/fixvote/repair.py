"""The flow: a target or a failing test, then precedents, samples, candidates, tests, and a repair."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from fixvote.cases import Case, Entry, ranked
from fixvote.errors import BadInput, FixvoteError, ModelFailed, OutOfBudget
from fixvote.git import project_root
from fixvote.job import Job
from fixvote.poll import Wave
from fixvote.progress import SILENT, NoteKeeper
from fixvote.result import Repair
from fixvote.settings import Overrides, load_settings
from fixvote.summary import summarise
from fixvote.suspects import NOT_LOCATED, NotLocated, named_cases, open_harness, read_targets, suspected_cases
from fixvote.testing.harness import NotReproduced
from fixvote.trials import Trials
from fixvote.voting.stopping import FIRST_WAVE, is_clear, next_wave

_REPLAYS = 20
_EXPLORED_WAVE = 24
_FAILURES_SHOWN = 2


def fix(
    *targets: str, hint: str = "", cwd: str | os.PathLike[str] = ".", **settings: Unpack[Overrides]
) -> Repair:
    """Repair the named functions, or with `test=` the one that makes that command fail.

    Nothing is printed, and no file changes until `Repair.apply`. Raises BadInput or ModelFailed.
    """
    folder, progress = Path(cwd).resolve(), NoteKeeper(SILENT)
    job = Job(load_settings(folder, settings, progress), project_root(folder), progress)
    return Run(job, folder, targets, hint).repair()


class Run:
    def __init__(self, job: Job, cwd: Path, targets: Sequence[str], hint: str = "") -> None:
        self.job = job
        self.root = project_root(cwd)
        self.cases: list[Case] = []
        self.trials: Trials | None = None
        self._cwd, self._hint = cwd, hint
        self._named, self._places = read_targets(targets, cwd, with_test=bool(job.settings.test))
        if job.settings.check and not job.settings.test:
            raise BadInput("--check needs --test, the command that fails because of the bug")
        self._ahead: tuple[Case, Wave] | None = None

    def repair(self, *, dry_run: bool = False) -> Repair:
        try:
            if self.job.settings.test:
                self._repair_with_tests(dry_run)
            else:
                self._repair_by_vote(dry_run)
        except (NotReproduced, NotLocated, OutOfBudget) as stop:
            return self.best_so_far(stop)
        except ModelFailed as stop:
            if not any(case.poll.tally.votes() for case in self.cases):
                raise
            return self.best_so_far(stop)
        finally:
            if self._ahead:
                self._ahead[1].cancel()
        if dry_run:
            for case in self.cases:
                _ = case.poll.briefing
            return replace(self.best_so_far(), reason=None, detail="a dry run draws no samples")
        return self.best_so_far()

    def best_so_far(self, stop: FixvoteError | KeyboardInterrupt | None = None) -> Repair:
        return summarise(self.job, self.root, self.cases, self.trials, stop)

    def _repair_by_vote(self, dry_run: bool) -> None:
        self.cases = named_cases(self.job, self._named, self._hint)
        for case in [] if dry_run else self.cases:
            case.poll.decide()

    def _repair_with_tests(self, dry_run: bool) -> None:
        with open_harness(self.job.settings, self._cwd, self.job.deadline, self.job.progress) as harness:
            failure = harness.reproduce()
            self.cases = suspected_cases(self.job, self._named, self._places, self._hint, harness, failure)
            if not self.cases:
                raise NotLocated(NOT_LOCATED)
            if dry_run:
                return
            self.trials = Trials(harness, failure, self.job.progress)
            try:
                self._search(self.trials)
            except (ModelFailed, OutOfBudget):
                # No more samples will come, but those in hand can still be run.
                self.trials.winner(ranked(self.cases))
                raise

    def _search(self, trials: Trials) -> Entry | None:
        """Cheapest first, so that a repeated bug is fixed before any model loads."""
        return (
            self._try_replays(trials, convincing_only=True)
            or self._try_votes(trials)
            or self._try_replays(trials, convincing_only=False)
            or self._try_unexplored(trials)
            or self._try_with_feedback(trials)
            or trials.second_chance(ranked(self.cases))
        )

    def _try_replays(self, trials: Trials, *, convincing_only: bool) -> Entry | None:
        for case in self.cases:
            case.poll.add_replays(2 if trials.slow else _REPLAYS, convincing_only=convincing_only)
        return trials.winner(ranked(self.cases))

    def _try_votes(self, trials: Trials) -> Entry | None:
        """Draw in waves and run the candidates, most votes first, until a verified winner is clear."""
        winner = None

        def draw_ahead() -> None:
            # A service can draw while tests run here; an embedded model would compete with them.
            if self.job.served and not self._ahead and not winner:
                self._ahead = self._next_wave(None)

        while self.job.model and (wave := self._ahead or self._next_wave(winner)):
            self._ahead = None
            wave[0].poll.collect(wave[1], self.job.settings.samples)
            entries = ranked(self.cases)
            winner = trials.winner(entries, on_failure=draw_ahead)
            if winner and not self._ahead and not self.job.settings.all_samples:
                rivals = [
                    entry.candidate.votes
                    for entry in entries
                    if entry != winner and not trials.has_failed(entry)
                ]
                if trials.slow or is_clear(winner.candidate.votes, max(rivals, default=0)):
                    break
        return winner

    def _next_wave(self, winner: Entry | None) -> tuple[Case, Wave] | None:
        """One budget for all: a first wave each, and the rest for the one that passed or the likeliest."""
        left = self.job.settings.samples - sum(case.poll.asked for case in self.cases)
        if left <= 0:
            return None
        waiting = [case for case in self.cases if not case.poll.asked]
        if waiting and not winner:
            case, size = waiting[0], min(FIRST_WAVE, max(1, left // len(waiting)))
        else:
            case = winner.case if winner else self.cases[0]
            size = next_wave(case.poll.asked, winner.candidate.votes if winner else 0, 0)
        return case, case.poll.start(min(size, left))

    def _try_unexplored(self, trials: Trials) -> Entry | None:
        """The embedded model can be asked for candidates that have not been tried."""
        left = self.job.settings.explore
        # The likeliest suspect has every second turn.
        turns = [turn for case in self.cases[1:] or self.cases for turn in (self.cases[0], case)]
        while left > 0 and (turns := [case for case in turns if case.poll.can_explore]):
            case, size = turns[0], min(left, _EXPLORED_WAVE)
            turns, left = [*turns[1:], case], left - size
            case.poll.explore(size)
            if winner := trials.winner(ranked(self.cases)):
                return winner
        return None

    def _try_with_feedback(self, trials: Trials) -> Entry | None:
        """One more round, a third the size of the first, that shows the model what failed and how."""
        failed = [entry for entry in ranked(self.cases) if trials.has_failed(entry)]
        if not self.job.model or not failed:
            return None
        poll, size = failed[0].case.poll, max(1, self.job.settings.samples // 3)
        attempts = trials.best_failures(
            (entry for entry in failed if entry.case.poll is poll), _FAILURES_SHOWN
        )
        self.job.progress.note(
            f"no candidate passed; drawing {size} more samples with the best failures as feedback"
        )
        poll.retry(size, attempts)
        return trials.winner(ranked(self.cases))
