"""How long `fixvote --help` takes, beside an empty Python program."""

import statistics
import subprocess
import sys
import time
from pathlib import Path


def median_seconds(command):
    times = []
    for _ in range(21):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


if __name__ == "__main__":
    empty = median_seconds([sys.executable, "-c", ""])
    ours = median_seconds([Path(sys.executable).with_name("fixvote"), "--help"])
    print(f"fixvote --help {ours:.3f} s, empty Python {empty:.3f} s, ratio {ours / empty:.1f}")
