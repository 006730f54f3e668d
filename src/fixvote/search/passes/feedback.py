"""One more wave, which shows the model what failed and how."""

from dataclasses import dataclass

from fixvote.proposals.proposer import Proposer
from fixvote.search.budget import Budget
from fixvote.search.ranking import failed
from fixvote.search.state import State, Trial
from fixvote.search.step import Cost, Step
from fixvote.search.wave import Wave
from fixvote.source.bug import Attempt
from fixvote.support.progress import Progress

_FAILURES_SHOWN = 2


@dataclass(frozen=True)
class Feedback:
    model: Proposer
    size: int
    progress: Progress
    name = "feedback"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        failures = [(part, trial) for part, trial in failed(stage) if not part.suspect.too_long]
        failures = [(p, t) for p, t in failures if not p.suspect.tally.is_only_template(p.candidate.key)]
        if stage.steps(self.name) or not failures or not stage.failure:
            return None
        suspect = min((part.suspect for part, _ in failures), key=lambda suspect: suspect.is_cleared)
        at_first = stage.failure.failing

        def distance(trial: Trial) -> tuple[bool, int]:
            return trial.verdict.outcome == "timeout", len(trial.verdict.failing or at_first)

        # The failures that left the fewest tests failing come first, and among them those with most votes.
        own = sorted((pair for pair in failures if pair[0].suspect is suspect), key=lambda p: distance(p[1]))
        attempts = tuple(Attempt(part.candidate.code, t.verdict.output) for part, t in own[:_FAILURES_SHOWN])

        def start(budget: Budget) -> Wave:
            self.progress.note(
                f"no candidate passed; drawing {self.size} more with the best failures as feedback"
            )
            return Wave(self.model, suspect, self.size, budget, self.progress, attempts=attempts)

        return Step(self.name, Cost(self.size, self.size), start, suspect)
