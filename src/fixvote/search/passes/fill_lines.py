"""With tests: asking the embedded model for one new line at a time, at the likeliest lines."""

import math
from dataclasses import dataclass, field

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
_SLOW_SHARE = 0.1  # of the candidates, where the tests are slow


@dataclass(frozen=True)
class FillLines:
    """Short steps, each for the suspect whose next lines are likeliest, until `candidates` are spent."""

    model: ModelProposer
    candidates: int
    progress: Progress
    _proposers: dict[Suspect, LineProposer] = field(default_factory=dict)
    name = "fill lines"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        left = int(self.candidates * (_SLOW_SHARE if stage.is_slow else 1))
        left -= sum(max(step.gain, _LEAST_CHARGE) for step in stage.steps(self.name))
        if state.model_stop or left <= 0 or not stage.askable:
            return None
        if not (
            isinstance(filler := self.model.model, Filler) and self.model.can_explore and filler.can_fill()
        ):
            return None
        # The suspect of rank n is taken to be n * n times less likely than the first.
        costs = {
            s: self._proposer(filler, s).next_cost + 2 * math.log(n) for n, s in enumerate(stage.askable, 1)
        }
        suspect, size = min(costs, key=costs.__getitem__), min(WAVE, left)
        if costs[suspect] == math.inf:
            return None

        def start(budget: Budget) -> Wave:
            return Wave(self._proposer(filler, suspect), suspect, size, budget, self.progress)

        return Step(self.name, Cost(size, size), start, suspect)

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
