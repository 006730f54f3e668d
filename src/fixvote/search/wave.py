"""Drawing a wave of samples in the background, so that the time limit holds."""

from collections.abc import Iterator
from dataclasses import dataclass

from fixvote.proposals.model.proposer import FunctionTooLong
from fixvote.proposals.model.sampling import Sampler
from fixvote.search.budget import Budget
from fixvote.search.suspect import Suspect
from fixvote.source.bug import Bug
from fixvote.support.background import Background
from fixvote.support.progress import Progress
from fixvote.voting.sample import Sample


@dataclass(frozen=True)
class Waves:
    budget: Budget
    progress: Progress

    def draw(self, model: Sampler, suspect: Suspect, bug: Bug, size: int) -> Iterator[Sample]:
        """As many of `size` samples as the budget allows. `bug` is the suspect's, perhaps with more."""
        size = self.budget.affordable(size, model.usage(bug))
        indices = range(suspect.next_index, suspect.next_index + size)
        suspect.next_index += size
        try:
            # An embedded model must finish its computation before Python exits. A service need not.
            for sample in Background(model.propose(bug, indices), self.budget.deadline, daemon=model.served):
                suspect.samples_drawn += 1
                yield sample
        except FunctionTooLong as error:
            if bug.attempts:
                self.progress.note("the function and its failures are too long for the model")
            else:
                suspect.too_long = error
                self.progress.note(f"{suspect.name} is too long for the model, and is left out")

    def show_votes(self, suspect: Suspect, total: int) -> None:
        votes = "-".join(map(str, suspect.tally.votes()[:6]))
        self.progress.step("sampling", suspect.votes_drawn, total, votes and f"votes {votes}")
