"""Whether the confidence is true: how often the patches that were given each were right."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from fixvote.search import policy
from fixvote.study.statistics import rate_of

_EDGES = sorted({0.0, 0.25, 0.5, policy.LEAST_CONFIDENCE, 0.9, 1.0})
_SIDE, _MARGIN = 300, 50


class Call(NamedTuple):
    """What was said of one bug's patch, and what was so."""

    confidence: float
    is_right: bool


def table(calls: Sequence[Call]) -> Iterator[str]:
    yield "| confidence | patches | their mean confidence | right |"
    yield "|" + " --- |" * 4
    for (low, high), own in _bands(calls):
        mean, right = fmean(call.confidence for call in own), sum(call.is_right for call in own)
        yield f"| {low:.0%} to {high:.0%} | {len(own)} | {mean:.0%} | {right} ({right / len(own):.0%}) |"


def plot(calls: Sequence[Call]) -> str:
    """As SVG. A true confidence puts each band on the diagonal."""

    def x(share: float) -> str:
        return f"{_MARGIN + share * _SIDE:.0f}"

    def y(share: float) -> str:
        return f"{_MARGIN / 2 + (1 - share) * _SIDE:.0f}"

    def line(x1: float, y1: float, x2: float, y2: float, style: str = 'stroke="#999"') -> str:
        return f'<line x1="{x(x1)}" y1="{y(y1)}" x2="{x(x2)}" y2="{y(y2)}" {style}/>'

    def text(left: float, up: float, words: str, anchor: str = "middle") -> str:
        return f'<text x="{x(left)}" y="{y(up)}" text-anchor="{anchor}">{words}</text>'

    least, size = policy.LEAST_CONFIDENCE, _SIDE + 2 * _MARGIN
    parts = [line(0, 0, 1, 0), line(0, 0, 0, 1), line(0, 0, 1, 1, 'stroke="#999" stroke-dasharray="4"')]
    parts += [line(least, 0, least, 1, 'stroke="#ddd"'), text(least + 0.02, 0.02, "verified", "start")]
    for tick in (0, 0.5, 1):
        parts += [text(tick, -0.06, f"{tick:.0%}"), text(-0.02, tick - 0.015, f"{tick:.0%}", "end")]
    parts += [text(0.5, -0.14, "confidence"), text(0, 1.04, "share that was right", "start")]
    for _, own in _bands(calls):
        mean, right = fmean(call.confidence for call in own), sum(call.is_right for call in own)
        rate = rate_of([call.is_right for call in own])
        assert rate
        parts.append(line(mean, rate.low, mean, rate.high, 'stroke="#1f77b4"'))
        parts.append(f'<circle cx="{x(mean)}" cy="{y(right / len(own))}" r="4" fill="#1f77b4"/>')
        parts.append(text(mean + 0.025, right / len(own) - 0.04, str(len(own)), "start"))
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size} {size}" width="{size}" {font}>'
    return "\n".join([head, f'<rect width="{size}" height="{size}" fill="white"/>', *parts, "</svg>\n"])


def _bands(calls: Sequence[Call]) -> Iterator[tuple[tuple[float, float], list[Call]]]:
    for low, high in pairwise(_EDGES):
        if own := [call for call in calls if low <= call.confidence < high or call.confidence == high == 1]:
            yield (low, high), own
