"""The functions being repaired, and the ranking of candidates across them."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from fixvote.errors import BadInput
from fixvote.poll import Poll
from fixvote.source.patch import Change, changes_of
from fixvote.source.splice import Edit, splice
from fixvote.source.targets import Target
from fixvote.values import Candidate


@dataclass(frozen=True, eq=False)
class Case:
    """A function in the user's tree, and the poll about it."""

    target: Target
    poll: Poll


@dataclass(frozen=True)
class Entry:
    """A candidate for one case."""

    case: Case
    candidate: Candidate

    def edits(self) -> tuple[Edit, ...]:
        return splice(self.case.target, self.candidate.code, self.candidate.imports)

    def changes(self) -> tuple[Change, ...]:
        """Empty if the code cannot go into the file, as when its encoding lacks a character."""
        try:
            return changes_of(self.edits())
        except BadInput:
            return ()


def ranked(cases: Sequence[Case]) -> list[Entry]:
    """Each case's own order is kept. Between cases most votes go first, and equals take turns."""
    orders = [
        list(enumerate(Entry(case, candidate) for candidate in case.poll.candidates())) for case in cases
    ]
    return [entry for _, entry in heapq.merge(*orders, key=lambda pair: (-pair[1].candidate.votes, pair[0]))]
