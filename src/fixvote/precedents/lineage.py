"""Which of the mined fixes stand at HEAD: once each, and not if they were reverted."""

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
    edit: str  # names the changed lines, so it is the same in a cherry-pick
    undoes: str  # the `edit` that this one is the reverse of


@dataclass(frozen=True)
class Mined:
    """What one commit holds. It depends on nothing but the commit, so it is worked out once."""

    skipped: str = ""  # why it gives no precedent, for the counts
    message: str = ""
    pairs: tuple[Pair, ...] = ()
    reverts: tuple[str, ...] = ()
    copy_of: tuple[str, ...] = ()


def standing_fixes(
    graph: Mapping[str, list[str]], mined: Mapping[str, Mined], skipped: dict[str, int]
) -> list[tuple[str, Pair]]:
    """Commits and their fixes, newest first. Those left out are counted in `skipped`."""
    order = list(_parents_first(graph))
    reverted = _reverted([commit for commit, _ in order], mined)
    standing: dict[str, tuple[str, Pair]] = {}
    last_fixed: dict[tuple[str, str], int] = {}

    def skip(reason: str) -> None:
        skipped[reason] = skipped.get(reason, 0) + 1

    for position, (commit, merged_from) in enumerate(order):
        found = mined[commit]
        if found.skipped:
            skip(found.skipped)
        if commit in reverted:
            for _ in () if found.skipped else found.pairs:
                skip("reverted")
            continue
        originals = {pair.name for other in found.copy_of if other in graph for pair in mined[other].pairs}
        for pair in found.pairs:
            if standing.pop(pair.undoes, None):
                skip("reverted")
            if found.skipped:
                continue
            # A merge repeats its branch, whose own commits explain the change better.
            told = last_fixed.get((pair.path, pair.name), -1) >= merged_from
            if told or pair.edit in standing or pair.name in originals:
                skip("duplicate")
            else:
                standing[pair.edit] = commit, pair
        if not found.skipped:
            last_fixed.update(((pair.path, pair.name), position) for pair in found.pairs)
    return list(reversed(standing.values()))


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
    named: dict[str, list[str]] = {}  # by the shortest form of a hash
    for commit in reversed(order):
        if any(commit.startswith(name) for name in named.get(commit[:7], ())):
            reverted.add(commit)
        else:
            for name in mined[commit].reverts:
                named.setdefault(name[:7], []).append(name)
    return reverted
