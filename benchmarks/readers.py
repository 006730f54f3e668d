"""Whether the readers of untrusted text take time linear in its length. Exits with 1 if one does not."""

import argparse
import random
import sys
import time
from functools import partial
from pathlib import Path

from fixvote.runners import output
from fixvote.source.keys import vote_key

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.outputs import SAMPLES, read_as_output

GROWTH = 4
# Linear work grows by GROWTH and quadratic work by its square. Shorter times than this are noise.
MOST_GROWTH, SHORTEST = 2 * GROWTH, 0.02


def repetitive_texts(size):
    """A piece of a real format many times over, alone or after the beginning of its line."""
    chance, lines = random.Random(0), "".join(SAMPLES).splitlines(keepends=True)
    yield from (unit * size for unit in ("/a", "\n", " ", "1", "a.", "_", "sh: ", "at ", "(", "#"))
    for line in lines:
        start = chance.randrange(len(line))
        unit = line[start : start + chance.choice([1, 2, 5, 30])]
        yield line[: chance.choice([0, start])] + unit * (size // len(unit))


def repetitive_functions(size):
    """Replies of a model that is stuck in a loop."""
    shapes = (("", "    b = a\n"), ("    b = 1\n", "\n"), ("    b = ", "b, "), ("    b = ", "b + "))
    yield from (f"def f(a):\n{start}{unit * (size // len(unit))}    b\n" for start, unit in shapes)


def seconds(read, text) -> float:
    start = time.process_time()
    read(text)
    return time.process_time() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=15_000, help="the characters in the shorter text")
    size = parser.parse_args().size
    output._MAX_LINE_READ = None  # cutting long lines would hide a slow pattern
    key = partial(vote_key, language="python", buggy="def f(a): pass")
    too_slow = 0
    for name, read, texts in (
        ("output", read_as_output, repetitive_texts),
        ("key", key, repetitive_functions),
    ):
        pairs = zip(texts(size), texts(GROWTH * size), strict=True)
        rows = [(seconds(read, short), seconds(read, long), long) for short, long in pairs]
        print(f"{name}: {len(rows)} texts, the slowest in {max(row[1] for row in rows):.2f} s")
        for short, long, text in rows:
            if long > MOST_GROWTH * max(short, SHORTEST):
                too_slow += 1
                print(f"  {short:.2f} s, then {long:.2f} s: {text[:60]!r}")
    return int(too_slow > 0)


if __name__ == "__main__":
    sys.exit(main())
