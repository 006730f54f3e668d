"""Aligning two sequences that differ little."""

from collections.abc import Hashable, Sequence
from difflib import Match, SequenceMatcher
from itertools import compress, count
from operator import ne

_EXACT_UP_TO = 2000  # longer sequences use difflib's heuristic for frequent items, to bound the time


def common_ends(a: Sequence[object], b: Sequence[object]) -> tuple[int, int]:
    """How many items are equal at the start, and how many of the rest at the end."""
    most = min(len(a), len(b))
    head = next(compress(count(), map(ne, a, b)), most)
    return head, next(compress(range(most - head), map(ne, reversed(a), reversed(b))), most - head)


class Matcher(SequenceMatcher[Hashable]):
    """Matches the common ends first: that is quick, and repeated lines cannot pull them out of place."""

    def __init__(self, a: Sequence[Hashable], b: Sequence[Hashable]) -> None:
        super().__init__(None, (), ())
        head, tail = common_ends(a, b)
        old, new = a[head : len(a) - tail], b[head : len(b) - tail]
        middle = SequenceMatcher(None, old, new, autojunk=len(new) > _EXACT_UP_TO).get_matching_blocks()
        blocks = [
            Match(0, 0, head),
            *(Match(head + i, head + j, size) for i, j, size in middle),
            Match(len(a) - tail, len(b) - tail, tail),
        ]
        self._blocks = [*(block for block in blocks if block.size), Match(len(a), len(b), 0)]

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks
