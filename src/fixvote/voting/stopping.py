"""When a leader is clear, and how many samples to draw next."""

from collections.abc import Sequence
from itertools import takewhile
from math import comb

FIRST_WAVE = 8
_SHORT_WAVE = 6
_LARGEST_WAVE = 32
_LARGEST_PURCHASE = 8
# Buying ends after this many samples in a row with nothing new, or fewer if there is just one candidate.
_REPEATS = 5
_REPEATS_OF_ONE = 3


def is_clear(leader: int, runner_up: int) -> bool:
    """The rule of Aggarwal et al. (Adaptive-Consistency): true at 4-0, 6-1, 8-2, 9-3."""
    n = leader + runner_up + 1
    return sum(comb(n, k) for k in range(leader + 1)) / (1 << n) >= 0.95


def next_wave(drawn: int, leader: int, runner_up: int) -> int:
    """Each wave costs a round trip, so a short one is drawn only where it is likely to settle the vote."""
    if drawn == 0:
        return FIRST_WAVE
    close = 2 * leader > drawn and is_clear(leader + _SHORT_WAVE // 2, runner_up)
    return _SHORT_WAVE if close else _LARGEST_WAVE


def next_purchase(waves: Sequence[tuple[int, int]]) -> int:
    """How many more answers to one prompt to buy from a service, when all so far have failed the tests.

    `waves` holds each earlier wave's size, and how many new candidates it brought. The total doubles with
    each wave, until the answers stop differing.
    """
    drawn = sum(size for size, _ in waves)
    since_new = sum(size for size, _ in takewhile(lambda wave: not wave[1], reversed(waves)))
    are_one = sum(new for _, new in waves) == 1
    return (
        0
        if since_new >= (_REPEATS_OF_ONE if are_one else _REPEATS)
        else min(max(1, drawn), _LARGEST_PURCHASE)
    )
