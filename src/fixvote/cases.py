"""The functions being repaired, and the ranking of candidates across them."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from fixvote.errors import BadInput
from fixvote.poll import Poll
from fixvote.source.patch import Change, changes_of
from fixvote.source.splice import splice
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


def joined(entries: Sequence[Entry]) -> tuple[Change, ...]:
    """Their edits as changed files. Empty if they cannot be made, as when an encoding lacks a character."""
    try:
        return changes_of(
            edit
            for entry in entries
            for edit in splice(entry.case.target, entry.candidate.code, entry.candidate.imports)
        )
    except BadInput:
        return ()


def ranked(cases: Sequence[Case]) -> list[Entry]:
    """Each case's own order is kept. Between cases most votes go first, and equals take turns."""
    orders = [
        list(enumerate(Entry(case, candidate) for candidate in case.poll.candidates())) for case in cases
    ]
    return [entry for _, entry in heapq.merge(*orders, key=lambda pair: (-pair[1].candidate.votes, pair[0]))]
