"""With tests: asking the embedded model for one new line at a time, at the likeliest lines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fixvote.models.protocol import Filler
from fixvote.proposals.known_names import KnownNames
from fixvote.proposals.line_proposer import LineProposer
from fixvote.proposals.model_proposer import ModelProposer
from fixvote.search.budget import Budget
from fixvote.search.state import State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.search.wave import Wave
from fixvote.support.progress import Progress

WAVE = 24
_LEAST_CHARGE = 8  # a step counts as this many candidates even if it finds fewer, which bounds the time
_TRIAL_SECONDS, _FEWEST = 4.0, 3  # for the candidates of one step
_SECONDS_FOR_EDITS = 15.0
_SLOW_SHARE = 0.1  # of the candidates, where the tests are slow


@dataclass(frozen=True)
class FillLines:
    """Short steps, each for the suspect whose next lines are likeliest, until `candidates` are spent."""

    model: ModelProposer
    candidates: int
    progress: Progress
    name: str = "fill lines"
    only_edited: bool = False
    seconds: float = math.inf
    _proposers: dict[Suspect, LineProposer] = field(default_factory=dict)

    def for_edited_lines(self) -> "FillLines":
        """The passes share what they have searched, so the later one goes on where this one ends."""
        return replace(self, name="fill your lines", only_edited=True, seconds=_SECONDS_FOR_EDITS)

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        left = int(self.candidates * (_SLOW_SHARE if stage.is_slow else 1))
        left -= sum(max(step.gain, _LEAST_CHARGE) for step in stage.steps(self.name))
        suspects = [s for s in stage.suspects if not s.too_long and (s.edited or not self.only_edited)]
        spent = sum(step.seconds for step in stage.steps(self.name))
        if state.model_stop or left <= 0 or spent > self.seconds or not suspects:
            return None
        if not (
            isinstance(filler := self.model.model, Filler) and self.model.can_explore and filler.can_fill()
        ):
            return None
        affordable = max(_FEWEST, int(_TRIAL_SECONDS / max(stage.trial_seconds, 0.001)))
        # The suspect of rank n counts as n * n times less likely than the first; n times if it is edited.
        costs = {
            s: self._proposer(filler, s).next_cost + (1 if s.edited else 2) * math.log(n)
            for n, s in enumerate(suspects, 1)
        }
        suspect, size = min(costs, key=costs.__getitem__), min(WAVE, left, affordable)
        if costs[suspect] == math.inf:
            return None

        def start(budget: Budget) -> Wave:
            return Wave(self._proposer(filler, suspect), suspect, size, budget, self.progress)

        return Step(self.name, Cost(size, size), start, suspect)

    def work_ahead(self, state: State) -> Iterator[None] | None:
        """The search for the next step's lines. It starts only once some pass has needed the model."""
        if not any(step.samples for step in state.stage.history) or not (step := self.plan(state)):
            return None
        assert step.suspect
        return self._proposers[step.suspect].search()

    def _proposer(self, filler: Filler, suspect: Suspect) -> LineProposer:
        if suspect not in self._proposers:
            bug, target = suspect.bug, suspect.target
            names = KnownNames(bug.language, target.file.text, target.function.start_line, bug.test)
            self._proposers[suspect] = LineProposer(
                filler,
                bug,
                names,
                suspect.lines,
                lambda code: not suspect.tally.has_seen(code),
                self.model.spend,
            )
        return self._proposers[suspect]
