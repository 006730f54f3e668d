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
# Two of these fail, and no likely change mends the second.
TWO_TESTS = """import unittest, calc

class Test(unittest.TestCase):
    def test_mean(self):
        self.assertEqual(calc.mean([2, 4]), 3)

    def test_spread(self):
        self.assertEqual(calc.spread([2, 4]), 7919)

    def test_zero(self):
        self.assertEqual(calc.mean([0]), 0)
"""
UNITTEST = f"{PYTHON} -m unittest"
