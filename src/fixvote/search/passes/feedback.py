"""Showing the model what its attempts mended and broke."""

from dataclasses import dataclass

from fixvote.proposals.proposer import Proposer
from fixvote.search.budget import Budget
from fixvote.search.patches import Part
from fixvote.search.ranking import failed
from fixvote.search.state import Stage, State, Trial
from fixvote.search.step import Cost, Step
from fixvote.search.wave import Wave, requests_in
from fixvote.source.bug import Attempt
from fixvote.source.patch import unified_diff
from fixvote.support.progress import Progress

_SHOWN_TO_EMBEDDED = 2
_SHOWN_TO_SERVICE = 8
_SHORT_CODE = 12  # lines; a longer attempt is shown to a service as a diff
_BARREN_ROUNDS = 2


@dataclass(frozen=True)
class Feedback:
    """The embedded model gets one wave. A service gets one sample a round, and sees each result."""

    model: Proposer
    size: int  # samples in all
    progress: Progress
    name = "feedback"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        failures = [(part, trial) for part, trial in failed(stage) if not part.suspect.too_long]
        failures = [(p, t) for p, t in failures if not p.suspect.tally.is_only_template(p.candidate.key)]
        if not failures or not stage.failure:
            return None
        at_first = stage.failure.failing

        def distance(pair: tuple[Part, Trial]) -> tuple[bool, bool, int]:
            verdict = pair[1].verdict
            return verdict.outcome == "timeout", not pair[1].passed_once, len(verdict.failing or at_first)

        # The failures that left the fewest tests failing come first, and among them those with most votes.
        nearest = sorted(failures, key=distance)
        if self.model.served:
            nearest = [pair for pair in nearest if pair[0].candidate.votes or pair[0].candidate.explored]
            if not nearest or not self._has_news(stage):
                return None
            suspect, size, nearest = nearest[0][0].suspect, 1, nearest[:_SHOWN_TO_SERVICE]
        elif stage.steps(self.name):
            return None
        else:
            suspect, size = min((part.suspect for part, _ in failures), key=lambda s: s.is_cleared), self.size
            nearest = [pair for pair in nearest if pair[0].suspect is suspect][:_SHOWN_TO_EMBEDDED]

        def start(budget: Budget) -> Wave:
            self.progress.note("no candidate passed; showing the model what its best attempts did")
            attempts = tuple(_attempt(part, trial, part.suspect is suspect) for part, trial in nearest)
            requests = requests_in(stage)
            return Wave(
                self.model, suspect, size, budget, self.progress, attempts=attempts, requests=requests
            )

        return Step(self.name, Cost(size, size), start, suspect)

    def _has_news(self, stage: Stage) -> bool:
        """Whether the model has made a new attempt since its last rounds, so that the prompt is new."""
        rounds = [place for place, step in enumerate(stage.history) if step.name == self.name]
        since = stage.history[rounds[-_BARREN_ROUNDS] :] if len(rounds) >= _BARREN_ROUNDS else stage.history
        return len(rounds) < self.size and any(step.gain and step.samples for step in since)


def _attempt(part: Part, trial: Trial, is_asked_about: bool) -> Attempt:
    candidate, briefing, verdict = (
        part.candidate,
        part.suspect.bug.briefing,
        trial.comparison or trial.verdict,
    )
    is_plain = is_asked_about and not candidate.others and not candidate.imports
    diff = ""
    if briefing and not (is_plain and candidate.code.count("\n") < _SHORT_CODE):
        lines = unified_diff(trial.changes, briefing.definitions.root).decode(errors="replace").splitlines()
        diff = "\n".join(line for line in lines if not line.startswith(("diff --git ", "--- a/")))
    return Attempt(
        candidate.code, trial.verdict.output or verdict.output, verdict.mended, verdict.broken, diff
    )
