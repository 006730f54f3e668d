"""With tests: running probes, whose results reorder the lines and the suspects. None is ever a candidate."""

from collections.abc import Iterator
from dataclasses import dataclass

from fixvote.locating.probing import PROBED_SUSPECTS, Mutant, planned_probes, run_probes
from fixvote.runners.sifting import Runner
from fixvote.search.log import log
from fixvote.search.patches import changes_with
from fixvote.search.state import Mutated, Stage, State
from fixvote.search.step import Cost, Step
from fixvote.source.matching import common_ends
from fixvote.support.progress import Progress

_MOST_SECONDS = 8.0
_FEWEST = 10  # fewer probes than this rarely hit anything
_WIDE_FROM = 40  # with time for so many, further suspects get probes too


@dataclass(frozen=True)
class Probes:
    runner: Runner
    max_time: float
    progress: Progress
    name = "probes"

    def plan(self, state: State) -> Step | None:
        stage, seconds = state.stage, min(_MOST_SECONDS, self.max_time / 10)
        count = int(seconds / max(stage.trial_seconds, 0.001))
        if not stage.failure or stage.failure.is_early or stage.steps(self.name) or count < _FEWEST:
            return None
        return Step(self.name, Cost(trials=count), lambda _: self._run(stage, seconds, count))

    def _run(self, stage: Stage, seconds: float, count: int) -> Iterator[Mutated]:
        while count >= _WIDE_FROM and len(stage.suspects) < PROBED_SUSPECTS and stage.look_ahead():
            pass
        suspects = [suspect for suspect in stage.suspects if suspect.located]
        probes = planned_probes([(suspect.located, suspect.bug) for suspect in suspects if suspect.located])
        self.progress.step("probing")
        for place, mutant in run_probes(
            self.runner,
            probes,
            lambda n, probe: changes_with(stage.kept, suspects[n], probe.applied_to(suspects[n].bug.code)),
            seconds,
        ):
            log.info(
                "probe of %s, line %d, %s: %s",
                suspects[place].name,
                mutant.line,
                mutant.summary,
                mutant.effect,
            )
            if mutant.effect != "nothing":
                yield Mutated(suspects[place], mutant)


class CountMends:
    """A failed candidate that changes one line and mends a test says as much about that line as a probe."""

    name = "count mends"

    def plan(self, state: State) -> Step | None:
        found = list(_uncounted(state.stage))
        return Step(self.name, Cost(), lambda _: found) if found else None


def _uncounted(stage: Stage) -> Iterator[Mutated]:
    for patch, trial in stage.trials.items():
        suspect, code = patch[-1].suspect, patch[-1].candidate.code
        mends = trial.verdict.outcome == "failed" and trial.verdict.mended
        if not mends or patch[:-1] != stage.kept or patch[-1].candidate.edits:
            continue
        old = suspect.bug.code
        head, tail = common_ends(old, code)
        mutant = Mutant(old.count("\n", 0, head) + 1, "a candidate that changes it", trial.verdict)
        if "\n" not in old[head : len(old) - tail].strip() and mutant not in suspect.mutants:
            yield Mutated(suspect, mutant)
