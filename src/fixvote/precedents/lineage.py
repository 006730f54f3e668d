"""Choosing the mined fixes that count at HEAD: each fix once, and none that was reverted."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

NOT_IN_CLONE = "not in this clone"


@dataclass(frozen=True)
class Pair:
    """A function before and after a commit."""

    path: str
    name: str
    language: str
    buggy: str
    fixed: str
    edit: str  # a hash of the changed lines, which a cherry-pick shares
    undoes: str  # the `edit` of the opposite change


@dataclass(frozen=True)
class Mined:
    """The fixes in one commit. They depend on that commit alone, so each commit is mined once."""

    skipped: str = ""  # why it gives no precedent, for the counts
    message: str = ""
    pairs: tuple[Pair, ...] = ()
    reverts: tuple[str, ...] = ()  # the commits that its message says it reverts
    copy_of: tuple[str, ...] = ()  # the commits that its message says it was cherry-picked from


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def fixes_at_head(
    graph: Mapping[str, list[str]], mined: Mapping[str, Mined]
) -> tuple[list[tuple[str, Pair]], Counter[str]]:
    """Each fix with its commit, newest first, and how many were skipped for each reason."""
    order = list(_parents_first(graph))
    reverted = _reverted([commit for commit, _ in order], mined)
    standing: dict[str, tuple[str, Pair]] = {}
    last_fixed: dict[tuple[str, str], int] = {}
    skipped: Counter[str] = Counter()

    for position, (commit, merged_from) in enumerate(order):
        found = mined[commit]
        if found.skipped:
            skipped[found.skipped] += 1
        if commit in reverted:
            skipped["reverted"] += 0 if found.skipped else len(found.pairs)
            continue
        originals = {pair.name for other in found.copy_of if other in graph for pair in mined[other].pairs}
        for pair in found.pairs:
            if standing.pop(pair.undoes, None):
                skipped["reverted"] += 1
            if found.skipped:
                continue
            # A merge repeats its branch, whose own commits explain the change better.
            is_on_branch = last_fixed.get((pair.path, pair.name), -1) >= merged_from
            if is_on_branch or pair.edit in standing or pair.name in originals:
                skipped["duplicate"] += 1
            else:
                standing[pair.edit] = commit, pair
        if not found.skipped:
            last_fixed.update(((pair.path, pair.name), position) for pair in found.pairs)
    return list(reversed(standing.values())), +skipped


def _parents_first(graph: Mapping[str, list[str]]) -> Iterator[tuple[str, int]]:
    """Each commit after its ancestors, with the position at which the commits that it merges begin."""
    done: set[str] = set()
    stack = [(head, 0, 0) for head in list(graph)[:1]]
    while stack:
        commit, parents_done, merged_from = stack.pop()
        if parents_done <= 1:
            merged_from = len(done)
        if parents_done == len(graph[commit]):
            done.add(commit)
            yield commit, merged_from
            continue
        stack.append((commit, parents_done + 1, merged_from))
        if (parent := graph[commit][parents_done]) not in done:
            stack.append((parent, 0, 0))


def _reverted(order: list[str], mined: Mapping[str, Mined]) -> set[str]:
    """The commits that a later message names as reverted, unless that revert was reverted too."""
    reverted: set[str] = set()
    named: dict[str, list[str]] = {}  # abbreviated hashes, by their first seven digits
    for commit in reversed(order):
        if any(commit.startswith(name) for name in named.get(commit[:7], ())):
            reverted.add(commit)
        else:
            for name in mined[commit].reverts:
                named.setdefault(name[:7], []).append(name)
    return reverted
