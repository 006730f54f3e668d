"""The shapes that plots are drawn from."""

from collections.abc import Iterable, Sequence
from html import escape

WIDTH, HEIGHT = 860, 380
LEFT, RIGHT, TOP, BOTTOM = 56, 600, 18, 332  # the axes; labels stand to their right
# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
GREY = "#7c8590"
_LABEL_HEIGHT = 16


def picture(title: str, shapes: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" '
        'font-family="system-ui, sans-serif" font-size="13">'
        f"<title>{escape(title)}</title>{''.join(shapes)}</svg>\n"
    )


def polyline(points: Sequence[tuple[float, float]], colour: str, style: str) -> str:
    path = " ".join(f"{x:g},{y:g}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" {style}/>'


def label(x: float, y: float, text: str, colour: str = GREY, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" fill="{colour}" text-anchor="{anchor}">{escape(text)}</text>'


def spread(heights: list[float]) -> list[float]:
    """Move labels apart, downwards while there is room."""
    for number in range(1, len(heights)):
        heights[number] = max(heights[number], heights[number - 1] + _LABEL_HEIGHT)
    return [
        min(height, BOTTOM - (len(heights) - 1 - number) * _LABEL_HEIGHT)
        for number, height in enumerate(heights)
    ]
