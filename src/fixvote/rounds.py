"""The steps of a search with tests. Each adds candidates, and returns the one that holds up, if any."""

from itertools import filterfalse
from typing import Self

from fixvote.briefing import FunctionTooLong
from fixvote.cases import Case, Entry
from fixvote.job import Job
from fixvote.poll import Wave
from fixvote.proposals.replay import MOST_REPLAYS
from fixvote.suspects import Suspects
from fixvote.trials import Trials
from fixvote.voting.stopping import FIRST_WAVE, is_clear, next_wave

_REPLAYS_WHEN_SLOW = 2
_EXPLORED_WAVE = 24
_FAILURES_SHOWN = 2
_PROBING_WAVE = 4  # the fewest samples that can settle a vote
_FURTHER_SHARE = 0.4  # of the samples, kept for the suspects after the leading ones
# The embedded model reads each new prompt for about 10 s, and a few draws from it find little.
_FURTHER_EXPLORED = 3
_FURTHER_WAVE = 8
_FURTHER_WITHOUT_MODEL = 7


class Round:
    def __init__(self, job: Job, trials: Trials, suspects: Suspects) -> None:
        self._job, self._trials, self._suspects = job, trials, suspects
        self._too_long: set[Case] = set()
        self._ahead: tuple[Case, Wave] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._ahead:
            self._ahead[1].cancel()

    def likely_replays(self) -> Entry | None:
        for case in self._suspects.leading:
            case.poll.add_replays(self._most_replays, likely_only=True)
        return self._trials.winner()

    def other_replays(self) -> Entry | None:
        """All of those for the leading suspects, and a likely one for each of the others."""
        leading = self._suspects.leading
        for case in (
            leading if all(map(_is_cleared, self._suspects.cases)) else filterfalse(_is_cleared, leading)
        ):
            case.poll.add_replays(self._most_replays, likely_only=False)
        if winner := self._trials.winner():
            return winner
        for _ in range(0 if self._job.model or self._trials.slow else _FURTHER_WITHOUT_MODEL):
            self._suspects.take()
        for case in filterfalse(_is_cleared, self._suspects.cases):
            case.poll.add_replays(1, likely_only=True)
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
        cases = self._askable
        if not any(case.poll.can_explore for case in cases):
            return None
        budget = self._job.settings.explore
        further = min(_FURTHER_EXPLORED, len(self._suspects.waiting), budget // (4 * _FURTHER_WAVE))
        left = budget - further * _FURTHER_WAVE
        # The likeliest suspect has every second turn.
        turns = [turn for case in cases[1:] or cases for turn in (cases[0], case)]
        while left > 0 and (turns := [c for c in turns if c.poll.can_explore and c not in self._too_long]):
            case, size = turns[0], min(left, _EXPLORED_WAVE)
            turns, left = [*turns[1:], case], left - size
            if winner := self._explore(case, size):
                return winner
        for _ in range(further):
            if (taken := self._suspects.take()) and (winner := self._explore(taken, _FURTHER_WAVE)):
                return winner
        return None

    def with_feedback(self) -> Entry | None:
        """One more draw, a third the size of the first, that shows the model what failed and how."""
        failed = [e for e in self._trials.entries() if self._trials.has_failed(e) and e.case in self._askable]
        if not failed:
            return None
        failed.sort(key=lambda entry: _is_cleared(entry.case))
        case, size = failed[0].case, max(1, self._job.settings.samples // 3)
        self._job.progress.note(
            f"no candidate passed; drawing {size} more with the best failures as feedback"
        )
        try:
            case.poll.retry(size, self._trials.best_failures(case, _FAILURES_SHOWN))
        except FunctionTooLong:
            self._job.progress.note("the function and its failures are too long for the model")
        return self._trials.winner()

    @property
    def _askable(self) -> list[Case]:
        return [case for case in self._suspects.cases if self._job.model and case not in self._too_long]

    @property
    def _most_replays(self) -> int:
        return _REPLAYS_WHEN_SLOW if self._trials.slow else MOST_REPLAYS

    def _next_wave(self, winner: Entry | None) -> tuple[Case, Wave] | None:
        """One budget for all: a turn each, and the rest for the one that passed or the likeliest."""
        left = self._job.settings.samples - sum(case.poll.asked for case in self._askable)
        if left <= 0 or not self._job.model:
            return None
        if winner:
            case, size = winner.case, next_wave(winner.case.poll.asked, winner.candidate.votes, 0)
        elif turn := self._next_turn(left):
            case, size = turn
        elif self._askable:
            case = min(self._askable, key=_is_cleared)
            size = next_wave(case.poll.asked, 0, 0)
        else:
            return None
        return case, case.poll.start(min(size, left))

    def _next_turn(self, left: int) -> tuple[Case, int] | None:
        """The leading suspects share what is not kept for the further ones, which get a sample or a few."""
        suspects, samples = self._suspects, self._job.settings.samples
        leading = [case for case in suspects.leading if case not in self._too_long]
        # A model that can explore reaches further suspects that way.
        further = 0 if any(case.poll.can_explore for case in leading) else len(suspects.waiting)
        if len(suspects.cases) == len(suspects.leading):
            shared = samples - min(further, int(_FURTHER_SHARE * samples))
            for case in leading:
                owed = min(FIRST_WAVE, max(1, shared // len(leading))) - case.poll.asked
                if owed > 0 and not _is_cleared(case):
                    # In two waves, so that a function that the model clears leaves its second to others.
                    return case, min(owed, _PROBING_WAVE) if further else owed
        taken = suspects.take() if further else None
        return (taken, min(FIRST_WAVE, max(1, left // (further + 1)))) if taken else None

    def _collect(self, case: Case, wave: Wave) -> None:
        try:
            case.poll.collect(wave, self._job.settings.samples)
        except FunctionTooLong:
            self._too_long.add(case)
            if not self._askable and not self._suspects.waiting:
                raise
            self._job.progress.note(f"{case.target.function.name} is too long for the model, and is left out")

    def _explore(self, case: Case, size: int) -> Entry | None:
        try:
            case.poll.explore(size)
        except FunctionTooLong:
            self._too_long.add(case)
        return self._trials.winner()

    def _is_settled(self, winner: Entry) -> bool:
        trials = self._trials
        rivals = [e.candidate.votes for e in trials.entries() if e != winner and not trials.has_failed(e)]
        clear = trials.slow or is_clear(winner.candidate.votes, max(rivals, default=0))
        return clear and not self._job.settings.all_samples


def _is_cleared(case: Case) -> bool:
    """Whether the model was asked, and gave the function back unchanged every time."""
    return {sample.rejection for sample in case.poll.tally.samples if sample.origin == "vote"} == {
        "unchanged"
    }
