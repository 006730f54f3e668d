"""A suspect, with all that has been proposed for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from fixvote.locating.ranking import RankedSuspect
from fixvote.proposals.model_proposer import FunctionTooLong
from fixvote.source.bug import Bug
from fixvote.source.context import nearby_definitions
from fixvote.source.targets import Target
from fixvote.testing.failures import Failure
from fixvote.voting.method import Method
from fixvote.voting.sample import Sample
from fixvote.voting.tally import Tally


@dataclass(eq=False)
class Suspect:
    target: Target
    bug: Bug
    tally: Tally
    lines: Sequence[int] = ()  # within its code, from 1, likeliest first; empty if nothing is known
    located: RankedSuspect | None = None  # how the failure ranked it and its lines, before any probe
    votes_asked: int = 0  # whether or not they are in yet
    next_index: int = 0  # of the model's next sample
    too_long: FunctionTooLong | None = None
    scored_replays: Sequence[Sample] = ()  # best first; without tests, they are weighed against the votes

    @classmethod
    def at(cls, target: Target, method: Method, hint: str, failure: Failure | None = None) -> Self:
        function, context = target.function, nearby_definitions(target)
        bug = Bug(target.file.language, function.code, hint, context=context, owner=function.owner)
        if failure:
            bug = replace(bug, test=failure.test_source, failure=failure.output)
        return cls(target, bug, Tally(bug, method))

    @property
    def name(self) -> str:
        return self.target.function.name

    @property
    def is_cleared(self) -> bool:
        """Whether the model was asked for votes, and gave the code back unchanged every time."""
        return {sample.rejection for sample in self.tally.samples if sample.origin == "vote"} == {"unchanged"}
