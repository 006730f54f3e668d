"""Small buggy projects for the tests of the harness."""

import os
import shutil

import pytest

from fixvote.source.patch import Change

CALC = "def mean(xs):\n    return sum(xs) / (len(xs) + 1)\n\n\ndef unused():\n    return 1\n"
SCRIPT = {"calc.py": CALC, "check.py": "from calc import mean\nassert mean([2, 4]) == 3\n"}
PYTEST = {
    "calc.py": CALC,
    "test_calc.py": "from calc import *\ndef test_mean():\n    assert mean([2, 4]) == 3\n",
}


def edit(repo, old, new, name="calc.py"):
    data = (repo.path / name).read_bytes()
    assert old.encode() in data
    return [Change(repo.path / name, data, data.replace(old.encode(), new.encode()))]


def fix(repo, name="calc.py"):
    return edit(repo, "+ 1)", "+ 0)", name)


def doing(repo, statement):
    """A candidate that runs a statement and then gives the right answer."""
    return edit(repo, "return sum(xs) / (len(xs) + 1)", f"{statement}\n    return sum(xs) / len(xs)")


def snapshot(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


_TOOLS_OF_CI = ("node", "npm", "jest", "mocha", "vitest", "go")


def needs(*programs):
    """In CI, a test whose tool should be there runs, and fails without it."""
    due = _TOOLS_OF_CI if os.environ.get("CI") == "true" else ()
    missing = [program for program in programs if program not in due and not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")
