"""Accuracy against the number of samples, as SVG."""

import math
from collections.abc import Sequence
from html import escape

from fixvote.study.methods import TABLE_SAMPLES
from fixvote.study.results import Score

_WIDTH, _HEIGHT = 860, 380
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 600, 18, 332
_LABEL_HEIGHT = 16
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_GREY = "#7c8590"


def accuracy_plot(scores: Sequence[Score]) -> str | None:
    """A method that does not vote is a dashed horizontal line. None if no method has a curve."""
    samples = max((len(score.curve) for score in scores), default=0)
    if samples < 2:
        return None
    lines = {score.method: score.curve or (score.accuracy.rate,) for score in scores if score.accuracy}
    highest = max(0.05, *(max(line) for line in lines.values())) * 100
    step = _step(highest)
    top = math.ceil(highest / step - 1e-9) * step

    def x(count: float) -> float:
        return round(_LEFT + (count - 1) / (samples - 1) * (_RIGHT - _LEFT), 1)

    def y(share: float) -> float:
        return round(_BOTTOM - 100 * share / top * (_BOTTOM - _TOP), 1)

    parts = []
    for tick in range(0, top + 1, step):
        parts.append(_line([(_LEFT, y(tick / 100)), (_RIGHT, y(tick / 100))], _GREY, 'opacity=".25"'))
        parts.append(_text(_LEFT - 8, y(tick / 100) + 4, f"{tick}%", anchor="end"))
    for count in sorted({1, *range(_step(samples), samples + 1, _step(samples))}):
        parts.append(_text(x(count), _BOTTOM + 20, str(count), anchor="middle"))
    parts.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, "samples", anchor="middle"))
    if samples > TABLE_SAMPLES:
        parts.append(_line([(x(TABLE_SAMPLES), _TOP), (x(TABLE_SAMPLES), _BOTTOM)], _GREY, 'opacity=".4"'))
        parts.append(_text(x(TABLE_SAMPLES), _TOP - 6, "the tables", anchor="middle"))

    curves = [score.method for score in scores if score.curve]
    bugs = {score.method: score.accuracy.total for score in scores if score.accuracy}
    names = sorted(lines, key=lambda name: -lines[name][-1])
    for name, height in zip(names, _spread([y(lines[name][-1]) for name in names]), strict=True):
        line, end = lines[name], y(lines[name][-1])
        colour = _COLOURS[curves.index(name) % len(_COLOURS)] if name in curves else _GREY
        if name in curves:
            points = [(x(count), y(share)) for count, share in enumerate(line, 1)]
            parts.append(_line(points, colour, 'stroke-width="2.2" stroke-linejoin="round"'))
        else:
            parts.append(_line([(_LEFT, end), (_RIGHT, end)], colour, 'stroke-dasharray="5 4"'))
        parts.append(_line([(_RIGHT + 3, end), (_RIGHT + 16, height)], colour, 'opacity=".6"'))
        fewer = f" of {bugs[name]:,} bugs" if bugs[name] < max(bugs.values()) else ""
        parts.append(_text(_RIGHT + 20, height + 4, f"{name} {100 * line[-1]:.1f}%{fewer}", colour))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        'font-family="system-ui, sans-serif" font-size="13">'
        f"<title>Exact match against the number of samples</title>{''.join(parts)}</svg>\n"
    )


def _step(highest: float) -> int:
    return next(step for step in (1, 2, 5, 10, 20, 50, 100, 200) if highest <= 7 * step)


def _spread(heights: list[float]) -> list[float]:
    """Move labels apart, downwards while there is room."""
    for number in range(1, len(heights)):
        heights[number] = max(heights[number], heights[number - 1] + _LABEL_HEIGHT)
    return [
        min(height, _BOTTOM - (len(heights) - 1 - number) * _LABEL_HEIGHT)
        for number, height in enumerate(heights)
    ]


def _line(points: Sequence[tuple[float, float]], colour: str, style: str) -> str:
    path = " ".join(f"{x:g},{y:g}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>'


def _text(x: float, y: float, text: str, colour: str = _GREY, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" fill="{colour}" text-anchor="{anchor}">{escape(text)}</text>'
