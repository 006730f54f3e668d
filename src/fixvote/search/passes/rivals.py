"""Not stopping at the first verified patch: trying the other candidates, and comparing what they do."""

from collections.abc import Iterator
from dataclasses import dataclass

from fixvote.proof.observer import Observer, changed_functions
from fixvote.search.ranking import ranked
from fixvote.search.standing import alike, contenders
from fixvote.search.state import Observed, Stage, State, Trial, TrialRequest
from fixvote.search.step import Cost, Step, trial_step

_ALWAYS_TRIED = 3  # candidates with votes, however little time is spare
_MOST_CONTENDERS = 4
_MOST_PROVEN = 3
_BATCH_SECONDS = 0.5


@dataclass(frozen=True)
class Rivals:
    observer: Observer
    name = "rivals"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        passing = contenders(stage)
        if len(passing) < _MOST_CONTENDERS and (requests := self._untried(stage)):
            return Step(self.name, Cost(trials=len(requests)), lambda _: requests)
        if len(passing) > 1 and any(trial.patch not in stage.behaviours for trial in passing):
            return Step("observe rivals", Cost(trials=len(passing)), lambda _: self._observe(passing))
        return None

    def _untried(self, stage: Stage) -> list[TrialRequest]:
        parts = [part for part in ranked(stage) if not stage.trial_of(part)]
        if stage.has_spare_time():
            # Each one that passes costs a cold run, and then a run to observe it.
            room = _MOST_CONTENDERS - len(contenders(stage))
            parts = parts[: min(room, max(1, int(_BATCH_SECONDS / max(stage.trial_seconds, 0.001))))]
        else:
            is_owed = not stage.is_slow and len(stage.steps(self.name)) < _ALWAYS_TRIED
            parts = [part for part in parts if part.candidate.votes][:is_owed]
        return [TrialRequest((*stage.kept, part)) for part in parts]

    def _observe(self, passing: list[Trial]) -> Iterator[Observed]:
        """Every version is watched in the same functions, so that the versions can be compared."""
        watched = changed_functions(change for trial in passing for change in trial.changes)
        for trial in passing:
            yield Observed(trial.patch, self.observer.behaviour(trial.changes, watched))
        yield Observed((), self.observer.behaviour((), watched))


class ProveRivals:
    name = "prove a rival"

    def plan(self, state: State) -> Step | None:
        rival = _worth_proving(state.stage, contenders(state.stage))
        return trial_step(self.name, TrialRequest(rival.patch, "prove")) if rival else None


def _worth_proving(stage: Stage, passing: list[Trial]) -> Trial | None:
    """One that would be the winner, or else one that behaves unlike any that is verified."""
    if not passing[0].proof:
        return passing[0]
    verified = [trial for trial in passing if trial.verified]
    if stage.is_slow or len(stage.steps(ProveRivals.name)) >= _MOST_PROVEN - 1:
        return None
    return next((t for t in passing if not any(alike(stage, t, other) for other in verified)), None)
