"""From the start of a process to the first token's score, with the model downloaded and prepared.

Each argument is PYTHON=MODEL: an interpreter that has some version of fixvote, and the model for it to load.
The interpreters take turns. A first round, which is not counted, warms the caches.
"""

import statistics
import subprocess
import sys
import time

ROUNDS = 3
PROGRAM = """
import os, sys
try:
    from fixvote.models.embedded import EmbeddedModel
except ImportError:  # release 1dc3d10
    from fixvote.models.local import LocalModel as EmbeddedModel
from fixvote.models.protocol import Message
EmbeddedModel(sys.argv[1], offline=True).score([Message("user", "Hello")], ["Hi"])
os._exit(0)
"""


def seconds(argument):
    python, _, model = argument.partition("=")
    start = time.perf_counter()
    subprocess.run([python, "-c", PROGRAM, model], check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    rounds = [list(map(seconds, sys.argv[1:])) for _ in range(ROUNDS + 1)]
    for argument, times in zip(sys.argv[1:], zip(*rounds[1:], strict=True), strict=True):
        print(f"{argument}: {statistics.median(times):.2f} s")
