"""The steps of a search with tests. Each adds candidates, and returns the one that holds up, if any."""

from typing import Self

from fixvote.briefing import FunctionTooLong
from fixvote.cases import Case, Entry
from fixvote.job import Job
from fixvote.poll import Wave
from fixvote.trials import Trials
from fixvote.voting.stopping import FIRST_WAVE, is_clear, next_wave

_REPLAYS = 20
_REPLAYS_WHEN_SLOW = 2
_EXPLORED_WAVE = 24
_FAILURES_SHOWN = 2


class Round:
    def __init__(self, job: Job, trials: Trials) -> None:
        self._job, self._trials = job, trials
        self._askable = list(trials.cases) if job.model else []
        self._ahead: tuple[Case, Wave] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._ahead:
            self._ahead[1].cancel()

    def replays(self, *, likely_only: bool) -> Entry | None:
        most = _REPLAYS_WHEN_SLOW if self._trials.slow else _REPLAYS
        for case in self._trials.cases:
            case.poll.add_replays(most, likely_only=likely_only)
        return self._trials.winner()

    def votes(self) -> Entry | None:
        """Draw in waves and run the candidates, most votes first, until a verified winner is clear."""
        winner = None

        def draw_ahead() -> None:
            # A service can draw while tests run here; an embedded model would compete with them.
            if self._job.served and not self._ahead and not winner:
                self._ahead = self._next_wave(None)

        while wave := self._ahead or self._next_wave(winner):
            self._ahead = None
            self._collect(*wave)
            winner = self._trials.winner(on_failure=draw_ahead)
            if winner and not self._ahead and self._is_settled(winner):
                break
        return winner

    def unexplored(self) -> Entry | None:
        """The embedded model can be asked for candidates that have not been tried."""
        left, cases = self._job.settings.explore, self._askable
        # The likeliest suspect has every second turn.
        turns = [turn for case in cases[1:] or cases for turn in (cases[0], case)]
        while left > 0 and (turns := [case for case in turns if case.poll.can_explore]):
            case, size = turns[0], min(left, _EXPLORED_WAVE)
            turns, left = [*turns[1:], case], left - size
            try:
                case.poll.explore(size)
            except FunctionTooLong:
                turns = [other for other in turns if other is not case]
            if winner := self._trials.winner():
                return winner
        return None

    def with_feedback(self) -> Entry | None:
        """One more draw, a third the size of the first, that shows the model what failed and how."""
        failed = [e for e in self._trials.entries() if self._trials.has_failed(e) and e.case in self._askable]
        if not failed:
            return None
        case, size = failed[0].case, max(1, self._job.settings.samples // 3)
        self._job.progress.note(
            f"no candidate passed; drawing {size} more with the best failures as feedback"
        )
        try:
            case.poll.retry(size, self._trials.best_failures(case, _FAILURES_SHOWN))
        except FunctionTooLong:
            self._job.progress.note("the function and its failures are too long for the model")
        return self._trials.winner()

    def _next_wave(self, winner: Entry | None) -> tuple[Case, Wave] | None:
        """One budget for all: a first wave each, and the rest for the one that passed or the likeliest."""
        left = self._job.settings.samples - sum(case.poll.asked for case in self._askable)
        if left <= 0 or not self._askable:
            return None
        waiting = [case for case in self._askable if not case.poll.asked]
        if waiting and not winner:
            case, size = waiting[0], min(FIRST_WAVE, max(1, left // len(waiting)))
        else:
            case = winner.case if winner else self._askable[0]
            size = next_wave(case.poll.asked, winner.candidate.votes if winner else 0, 0)
        return case, case.poll.start(min(size, left))

    def _collect(self, case: Case, wave: Wave) -> None:
        try:
            case.poll.collect(wave, self._job.settings.samples)
        except FunctionTooLong:
            self._askable.remove(case)
            if not self._askable:
                raise
            self._job.progress.note(f"{case.target.function.name} is too long for the model, and is left out")

    def _is_settled(self, winner: Entry) -> bool:
        trials = self._trials
        rivals = [e.candidate.votes for e in trials.entries() if e != winner and not trials.has_failed(e)]
        clear = trials.slow or is_clear(winner.candidate.votes, max(rivals, default=0))
        return clear and not self._job.settings.all_samples
