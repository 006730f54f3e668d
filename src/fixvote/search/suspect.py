"""A suspect, with all that has been proposed for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from fixvote.locating.probing import Mutant, outranks, reweighed
from fixvote.locating.ranking import RankedSuspect
from fixvote.proposals.model.proposer import FunctionTooLong
from fixvote.runners.failures import Failure
from fixvote.source.bug import Bug
from fixvote.source.context import nearby_definitions
from fixvote.source.targets import Target
from fixvote.voting.method import Method
from fixvote.voting.sample import Sample
from fixvote.voting.tally import Tally


@dataclass(eq=False)
class Suspect:
    target: Target
    bug: Bug
    tally: Tally  # of the model's replies
    lines: Sequence[int] = ()  # within its code, from 1, likeliest first; empty if nothing is known
    edited: Sequence[int] = ()  # those of them that the user has changed since the project worked
    located: RankedSuspect | None = None  # how the failure ranked it and its lines, before any probe
    with_leads_first: Callable[[Sequence[int]], Sequence[int]] = list  # such as the lines that were edited
    mutants: list[Mutant] = field(default_factory=list)  # the probes and candidates that mended a test
    proposed: set[int] = field(default_factory=set)  # hashes of the code of its candidates
    next_index: int = 0  # of the model's next sample
    samples_drawn: int = 0  # from the model, votes or not
    too_long: FunctionTooLong | None = None
    replays: Sequence[Sample] = ()  # without tests only, best first; they are weighed against the votes

    @classmethod
    def at(cls, target: Target, method: Method, hint: str, failure: Failure | None = None) -> Self:
        function, context = target.function, nearby_definitions(target)
        bug = Bug(target.file.language, function.code, hint, context=context, owner=function.owner)
        if failure:
            bug = replace(bug, test=failure.test_source, failure=failure.output)
        return cls(target, bug, Tally(bug, method))

    def learn(self, *mutants: Mutant) -> None:
        """Put the lines in order, by the failure and by all the mutants so far."""
        self.mutants += mutants
        ranked = reweighed(self.located, self.mutants).lines if self.located else ()
        self.lines = self.with_leads_first([line.number for line in ranked])

    def outranks(self, other: "Suspect") -> bool:
        if not self.located or not other.located:
            return False
        return outranks(self.located, self.mutants, other.located, other.mutants)

    @property
    def name(self) -> str:
        return self.target.function.name

    @property
    def votes_drawn(self) -> int:
        return self.tally.count("vote")

    @property
    def is_cleared(self) -> bool:
        """Whether the model was asked for votes, and gave the code back unchanged every time."""
        return {sample.rejection for sample in self.tally.samples if sample.origin == "vote"} == {"unchanged"}
