"""When a leader is clear, and how many samples to draw next."""

from math import comb

FIRST_WAVE = 8
_SHORT_WAVE = 6
_LARGEST_WAVE = 32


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
