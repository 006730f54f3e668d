"""The functions being repaired, and the ranking of candidates across them."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.poll import Poll
from fixvote.proposals.siblings import SiblingEdit, sibling_edits
from fixvote.source.patch import Change, changes_of
from fixvote.source.splice import splice
from fixvote.source.targets import Target
from fixvote.voting.sample import Candidate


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
    siblings: tuple[SiblingEdit, ...] = ()  # other functions that it makes the same edit in

    def with_siblings(self) -> "Entry":
        """The same, made in every function that it fits."""
        candidate = self.candidate
        found = () if self.siblings else sibling_edits(self.case.target, candidate.code, candidate.imports)
        # It is other code than the candidate alone, so it has a key, and with that a trial, of its own.
        return Entry(self.case, replace(candidate, key=f"{candidate.key} ..."), found) if found else self


def siblings_in(entries: Sequence[Entry]) -> list[SiblingEdit]:
    """The sibling edits of one patch. A function's own candidate comes before another's edit."""
    taken, found = [entry.case.target for entry in entries], []
    for sibling in (sibling for entry in entries for sibling in entry.siblings):
        if not any(map(sibling.target.overlaps, taken)):
            taken.append(sibling.target)
            found.append(sibling)
    return found


def joined(entries: Sequence[Entry]) -> tuple[Change, ...]:
    """Their edits as changed files. Empty if they cannot be made, as when an encoding lacks a character."""
    try:
        own = [splice(entry.case.target, entry.candidate.code, new) for entry, new in _new_needs(entries)]
        others = [splice(sibling.target, sibling.code) for sibling in siblings_in(entries)]
        return changes_of(edit for edits in (*own, *others) for edit in edits)
    except BadInput:
        return ()


def _new_needs(entries: Sequence[Entry]) -> Iterator[tuple[Entry, list[str]]]:
    """A helper that two functions of one scope both bring is added once."""
    brought: dict[tuple[Path, str], set[str]] = {}
    for entry in entries:
        target, needs = entry.case.target, entry.candidate.imports
        known = brought.setdefault((target.file.path, target.function.owner), set())
        yield entry, [text for text in needs if text not in known]
        known.update(needs)


def ranked(cases: Sequence[Case]) -> list[Entry]:
    """Each case's own order is kept. Between cases most votes go first, and equals take turns."""
    orders = [list(enumerate(_entries(case))) for case in cases]
    return [entry for _, entry in heapq.merge(*orders, key=lambda pair: (-pair[1].candidate.votes, pair[0]))]


def _entries(case: Case) -> Iterator[Entry]:
    """Where siblings are wanted, a candidate comes with them first, since one test may cover them all."""
    for candidate in case.poll.candidates():
        alone = Entry(case, candidate)
        if case.poll.job.settings.siblings and (whole := alone.with_siblings()).siblings:
            yield whole
        yield alone
