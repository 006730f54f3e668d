"""With --siblings, trying the leading patch with the copies of its mistake that it still leaves."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from fixvote.search.actions.trying import Try
from fixvote.search.candidate import Candidate, Trial
from fixvote.search.contenders import contenders
from fixvote.search.offer import Offer
from fixvote.search.state import Finding, Stage


@dataclass(frozen=True)
class AddSiblings:
    """A drawn candidate has its siblings from the start. An exact or a joined one gets them here."""

    trying: Try
    _done: set[Candidate] = field(default_factory=set)
    name = "add siblings"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        for leader in contenders(stage)[:1] if stage.siblings else ():
            if leader not in self._done and not leader.part.siblings:
                yield Offer(self.name, partial(self._run, stage, leader), other_chance=1)

    def _run(self, stage: Stage, leader: Candidate) -> Iterator[Finding]:
        self._done.add(leader)
        whole = replace(leader.with_siblings(), proposer=leader.proposer, features=leader.features)
        if whole.part.siblings and whole.changes:
            yield whole
            if not (known := stage.candidates[whole.edits]).has_run:
                yield self.trying.judged(stage, known, Trial(self.trying.trials.run(known.changes)))
