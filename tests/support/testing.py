"""Small buggy projects for the tests of the harness."""

import os
import re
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


def skipped_if(is_missing, reason):
    """CI installs every tool. A test runs there even if one is missing, and so fails."""
    return pytest.mark.skipif(is_missing and os.environ.get("CI") != "true", reason=reason)


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return skipped_if(bool(missing), f"needs {', '.join(missing)}")


def slip_versions(code):
    """`«a→b»` is `a` in the buggy code, and `b` in the fixed one."""
    return tuple(re.sub(r"(?s)«(.*?)→(.*?)»", side, code) for side in (r"\1", r"\2"))
