"""Keeping a candidate that seems to be part of the fix, and starting a stage on what still fails."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from fixvote.errors import BadInput
from fixvote.locating.queue import NotLocated
from fixvote.runners.refusals import NotReproduced
from fixvote.search.partial import partial_trials
from fixvote.search.patches import MOST_PARTS, Part, messages_of
from fixvote.search.ranking import changed_the_failure, failed, promise
from fixvote.search.stages import Stages
from fixvote.search.state import Stage, State
from fixvote.search.step import Cost, Step
from fixvote.source.snapshot import Snapshot
from fixvote.support.progress import Progress

_RUNS_TO_OPEN = 4  # two to reproduce, one to trace, and one to see that a suspect is reached


@dataclass(frozen=True)
class BuildOn:
    stages: Stages
    progress: Progress
    guesses: bool = True  # also on a change that mends no test
    name = "build on a part"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if stage.verified_at or stage.steps(self.name) or len(stage.kept) + 1 >= MOST_PARTS:
            return None
        if part := _mends_most(stage):
            effect = "mends some of the tests"
        # Most wrong changes alter a failure too, so this guess is made only in the first stage.
        elif self.guesses and not stage.kept and (part := _changes_the_failure(stage)):
            effect = "makes the test fail in another way"
        else:
            return None
        kept, note = (
            (*stage.kept, _left_open(part, stage)),
            f"a change to {part.suspect.name} {effect}; looking for the rest",
        )
        if not self.stages.has_suspects_after(kept):
            return None

        def start(_: object) -> Iterator[Stage]:
            self.progress.note(note)
            with suppress(NotReproduced, NotLocated, BadInput):  # the search then ends with what it has
                yield self.stages.open(kept)

        return Step(self.name, Cost(trials=_RUNS_TO_OPEN), start, part.suspect)


def _left_open(part: Part, stage: Stage) -> Part:
    """A small edit is kept as exact edits, so that the rest of the fix may lie in the same function."""
    trial = stage.trial_of(part)
    if part.candidate.votes or part.candidate.edits or part.siblings or not (trial and stage.leads):
        return part
    edits = Snapshot(stage.leads.project.root, (), trial.changes).with_edits(())
    message = "\n\n".join(messages_of(trial.patch))
    return replace(part, candidate=replace(part.candidate, edits=edits, message=message))


def _mends_most(stage: Stage) -> Part | None:
    partial = [
        trial
        for trial in partial_trials(stage)
        if (it := trial.comparison or trial.verdict).mended and not it.broken
    ]
    found = [(part, trial) for part, trial in failed(stage) if trial in partial]
    return max(found, key=lambda pair: len(pair[1].verdict.mended))[0] if found else None


def _changes_the_failure(stage: Stage) -> Part | None:
    """Only a candidate that most of its suspect's votes agree on is trusted that far."""
    found = [
        (part, trial)
        for part, trial in failed(stage)
        if 2 * part.candidate.votes > max(2, part.suspect.votes_asked)
        and changed_the_failure(stage, trial)
        and not trial.passed_once
        and not trial.verdict.broken
    ]
    return min(found, key=lambda pair: promise(stage, pair[1]))[0] if found else None
