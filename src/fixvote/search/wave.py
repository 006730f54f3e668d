"""Drawing a wave of samples in the background, so that the time limit holds."""

from collections.abc import Iterator
from dataclasses import replace

from fixvote.proposals.model_proposer import FunctionTooLong
from fixvote.proposals.proposer import Proposer
from fixvote.search.budget import Budget
from fixvote.search.state import Proposal, Stage
from fixvote.search.suspect import Suspect
from fixvote.source.bug import Attempt
from fixvote.support.background import Background
from fixvote.support.progress import Progress

ROUNDS_OF_REQUESTS = 3


def requests_in(stage: Stage) -> tuple[str, ...]:
    """What the model has asked to see. Only the first few replies that ask for something new are heeded."""
    names: dict[str, None] = {}
    rounds = 0
    for suspect in stage.suspects:
        for sample in sorted(suspect.tally.samples, key=lambda sample: sample.index):
            if rounds < ROUNDS_OF_REQUESTS and not names.keys() >= set(sample.requests):
                names, rounds = names | dict.fromkeys(sample.requests), rounds + 1
    return tuple(names)


class Wave:
    """Starts at once, with as many of `size` samples as the budget allows. Iterate to get them."""

    def __init__(
        self,
        proposer: Proposer,
        suspect: Suspect,
        size: int,
        budget: Budget,
        progress: Progress,
        *,
        votes_in_all: int | None = None,
        attempts: tuple[Attempt, ...] = (),
        requests: tuple[str, ...] = (),
    ) -> None:
        """The samples are votes if `votes_in_all` is given. `attempts` are shown to the model as feedback."""
        self._suspect, self._progress, self._total, self._attempts = suspect, progress, votes_in_all, attempts
        bug = replace(suspect.bug, attempts=attempts, requests=requests)
        size = budget.affordable(size, proposer.usage(bug))
        indices = range(suspect.next_index, suspect.next_index + size)
        suspect.next_index += size
        suspect.votes_asked += size if votes_in_all else 0
        # An embedded model must finish its computation before Python exits. A service need not be waited for.
        self._samples = Background(proposer.propose(bug, indices), budget.deadline, daemon=proposer.served)

    def __iter__(self) -> Iterator[Proposal]:
        suspect = self._suspect
        self._show_progress()
        try:
            for sample in self._samples:
                yield Proposal(suspect, sample)
                self._show_progress()
        except FunctionTooLong as error:
            if self._attempts:
                self._progress.note("the function and its failures are too long for the model")
                return
            # The votes that it did not get are left to the other suspects.
            suspect.too_long, suspect.votes_asked = error, suspect.tally.count("vote")
            self._progress.note(f"{suspect.name} is too long for the model, and is left out")

    def _show_progress(self) -> None:
        tally = self._suspect.tally
        if self._total:
            votes = "-".join(map(str, tally.votes()[:6]))
            self._progress.step("sampling", tally.count("vote"), self._total, votes and f"votes {votes}")
        else:
            label = "sampling with feedback" if self._attempts else "exploring"
            self._progress.step(label, tally.count("explored"))
