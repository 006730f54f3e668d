"""Bugs fixed against seconds spent, from a folder that end_to_end.py wrote.

python benchmarks/end_to_end_plot.py FOLDER > plot.svg
"""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from end_to_end_summary import Row

from fixvote.study import svg

_PERCENT_STEP, _SECONDS_STEP = 10, 20


def shapes(rows: Sequence[Row]) -> Iterator[str]:
    sound = [row for row in rows if row["sound"]]
    curves = {
        "a sound patch has passed once": [row["seconds"] - row["seconds_after"] for row in sound],
        "it is proven, and the run has ended": [row["seconds"] for row in sound],
        "and it is the maintainer's code": [row["seconds"] for row in sound if row["matches"]],
    }
    last = math.ceil(max(row["seconds"] for row in sound or rows) / _SECONDS_STEP) * _SECONDS_STEP
    top = max(1, math.ceil(100 * len(sound) / len(rows) / _PERCENT_STEP)) * _PERCENT_STEP

    def x(seconds: float) -> float:
        return round(svg.LEFT + seconds / last * (svg.RIGHT - svg.LEFT), 1)

    def y(bugs: float) -> float:
        return round(svg.BOTTOM - 100 * bugs / len(rows) / top * (svg.BOTTOM - svg.TOP), 1)

    for percent in range(0, top + 1, _PERCENT_STEP):
        height = y(percent * len(rows) / 100)
        yield svg.polyline([(svg.LEFT, height), (svg.RIGHT, height)], svg.GREY, 'opacity=".25"')
        yield svg.label(svg.LEFT - 8, height + 4, f"{percent}%", anchor="end")
    for seconds in range(0, last + 1, _SECONDS_STEP):
        yield svg.label(x(seconds), svg.BOTTOM + 20, str(seconds), anchor="middle")
    yield svg.label(x(last / 2), svg.HEIGHT - 6, f"seconds, for each of {len(rows)} bugs", anchor="middle")
    heights = svg.spread([y(len(times)) for times in curves.values()])
    for (name, times), height, colour in zip(curves.items(), heights, svg.COLOURS, strict=False):
        steps = [(x(time), y(before + rise)) for before, time in enumerate(sorted(times)) for rise in (0, 1)]
        yield svg.polyline([(x(0), y(0)), *steps, (x(last), y(len(times)))], colour, 'stroke-width="2.2"')
        yield svg.label(svg.RIGHT + 10, height + 4, name, colour)


if __name__ == "__main__":
    lines = (Path(sys.argv[1]) / "rows.jsonl").read_text().splitlines()
    print(svg.picture("Bugs fixed against seconds spent", shapes(list(map(json.loads, lines)))), end="")
