"""The one diff: where two sequences differ, and whether two words differ only by a slip."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import compress, count, pairwise, product
from operator import ne
from typing import NamedTuple

_EXACT_UP_TO = 2000  # longer sequences use difflib's heuristic for frequent items, to bound the time
_ALIKE = 0.5  # the share of tokens that a line and its altered version have in common
_MOST_PAIRS = 2500  # of lines to compare in one difference
_SHORTEST = 3  # letters of a word that can be misspelt


class Difference(NamedTuple):
    """The positions of some old items, and of the new ones in their place. One of the two may be empty."""

    old: range
    new: range


def common_ends(a: Sequence[object], b: Sequence[object]) -> tuple[int, int]:
    """How many items are equal at the start, and how many of the rest at the end."""
    most = min(len(a), len(b))
    head = next(compress(count(), map(ne, a, b)), most)
    return head, next(compress(range(most - head), map(ne, reversed(a), reversed(b))), most - head)


def matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Match]:
    """The equal runs. The common ends go first: that is quick, and repeated lines cannot displace them."""
    head, tail = common_ends(old, new)
    a, b = old[head : len(old) - tail], new[head : len(new) - tail]
    middle = (
        SequenceMatcher(None, a, b, autojunk=len(b) > _EXACT_UP_TO).get_matching_blocks() if a and b else []
    )
    found = [
        Match(0, 0, head),
        *(Match(head + i, head + j, size) for i, j, size in middle),
        Match(len(old) - tail, len(new) - tail, tail),
    ]
    return [match for match in found if match.size]


def shared(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    """How many of the items are in equal runs."""
    return sum(match.size for match in matches(old, new))


def diff(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Difference]:
    """The runs that differ, in order."""
    equal = [Match(0, 0, 0), *matches(old, new), Match(len(old), len(new), 0)]
    gaps = (Difference(range(x.a + x.size, y.a), range(x.b + x.size, y.b)) for x, y in pairwise(equal))
    return list(filter(any, gaps))


def line_diff(old: Sequence[str], new: Sequence[str]) -> Iterator[Difference]:
    """Like `diff`, but a line and its altered version are a difference of their own."""
    for gone, come in diff(old, new):
        i, j = gone.start, come.start
        for a, b in _altered_lines(old, new, gone, come):
            yield from filter(any, [Difference(range(i, a), range(j, b))])
            yield Difference(range(a, a + 1), range(b, b + 1))
            i, j = a + 1, b + 1
        gone, come = range(i, gone.stop), range(j, come.stop)
        if len(gone) == len(come):
            yield from (Difference(range(a, a + 1), range(b, b + 1)) for a, b in zip(gone, come, strict=True))
        else:
            yield Difference(gone, come)


def _altered_lines(old: Sequence[str], new: Sequence[str], gone: range, come: range) -> list[tuple[int, int]]:
    """Pairs the two lines that are most alike, and then those above and below them."""
    pairs = product(gone, come) if 1 < len(gone) * len(come) <= _MOST_PAIRS else ()
    likeness = {(a, b): _likeness(old[a], new[b]) for a, b in pairs}
    chosen: list[tuple[int, int]] = []
    for a, b in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[a, b] >= _ALIKE and all((a - c) * (b - d) > 0 for c, d in chosen):
            chosen.append((a, b))
    return sorted(chosen)


def _likeness(a: str, b: str) -> float:
    first, second = (re.findall(r"\w+|\S", line)[:100] for line in (a, b))
    return SequenceMatcher(None, first, second).ratio()


def is_misspelling(written: str, meant: str) -> bool:
    """One letter added, lost or changed, two neighbours swapped, or only case and underscores differ."""
    if written == meant or max(len(written), len(meant)) < _SHORTEST:
        return False
    head, tail = common_ends(written, meant)
    a, b = written[head : len(written) - tail], meant[head : len(meant) - tail]
    is_slip = max(len(a), len(b)) == 1 or (len(a) == 2 and a == b[::-1])
    return is_slip or written.lower().replace("_", "") == meant.lower().replace("_", "")


def spellings(written: str, words: Iterable[str]) -> list[str]:
    """The words that may have been meant, in their order."""
    return [word for word in dict.fromkeys(words) if is_misspelling(written, word)]
