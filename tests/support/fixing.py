"""A small buggy project, and ways to run fixvote on it."""

import shlex
import sys

BUGGY = "def mean(values):\n    return sum(values) / (len(values) + 1)"
RIGHT = "def mean(values):\n    return sum(values) / len(values)"
WRONG = "def mean(values):\n    return sum(values) / (len(values) - 1)"
OTHER = "def mean(values):\n    return sum(values) // (len(values) + 1)"
CALC = f"# Averages.\n\n\n{BUGGY}\n\n\ndef spread(values):\n    return max(values) - min(values)\n"
CHECK = "from calc import mean\n\nassert mean([2, 4, 6]) == 4\n"
PYTHON = shlex.quote(sys.executable)
TEST = f"{PYTHON} test_calc.py"
