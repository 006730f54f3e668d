"""With tests, in Python: applying a probe that mends tests under a condition built from the values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from fixvote.proposals.conditions.proposer import conditional_fixes
from fixvote.proposals.conditions.watching import watched
from fixvote.runners.reports import Report
from fixvote.search.budget import Budget
from fixvote.search.patches import changes_with
from fixvote.search.state import Proposal, Stage, State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.source.patch import Change

_MOST_SUSPECTS = 3
_MOST_PLACES = 12
_TRIAL_SECONDS = 4.0
_FEWEST, _MOST = 3, 40  # candidates for one suspect


@dataclass(frozen=True)
class Conditions:
    """Each step costs one run of all the tests, which records the values in one suspect."""

    watch: Callable[[Sequence[Change]], Report]
    name = "conditions"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        waiting = (
            suspect
            for suspect in stage.suspects
            if suspect.bug.language == "python" and not stage.steps(self.name, suspect)
            if any(mutant.probe and mutant.verdict.mended for mutant in suspect.mutants)
        )
        if len(stage.steps(self.name)) >= _MOST_SUSPECTS or not (suspect := next(waiting, None)):
            return None
        count = min(max(int(_TRIAL_SECONDS / max(stage.trial_seconds, 0.001)), _FEWEST), _MOST)
        return Step(
            self.name,
            Cost(trials=1 + count),
            lambda budget: self._build(stage, suspect, count, budget),
            suspect,
        )

    def _build(self, stage: Stage, suspect: Suspect, count: int, budget: Budget) -> Iterator[Proposal]:
        mending = [(m.probe, m.verdict.mended) for m in suspect.mutants if m.probe and m.verdict.mended]
        mending = sorted(mending, key=lambda pair: -len(pair[1]))[:_MOST_PLACES]
        places = {place: probe for place, (probe, _) in enumerate(mending)}
        code = watched(suspect.bug.code, places, stage.failure.failing if stage.failure else ())
        report = self.watch(changes_with(stage.kept, suspect, code))
        passing, samples = set(report.named("passed")), []
        for place, (probe, mended) in enumerate(mending):
            budget.check_time("building conditions")
            seen = [sighting for sighting in report.sightings if sighting.place == place]
            found = conditional_fixes(
                suspect.bug, suspect.name, suspect.target.file.text, probe, seen, set(mended), passing
            )
            samples += [(len(mended), sample) for sample in found]
        samples.sort(key=lambda pair: (-pair[0], -pair[1].score))
        yield from (Proposal(suspect, sample) for _, sample in samples[:count])
