"""The script in docs/ci.md, run as it stands."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.fixing import CALC, CHECK, TEST
from tests.support.repos import Repo
from tests.support.testing import needs

PAGE = (Path(__file__).parent.parent / "docs/ci.md").read_text()
SCRIPT = re.search(r"(?s)```sh\n(#!/bin/sh.*?)```", PAGE)[1]
PAST = "def average(items):\n    return sum(items) / (len(items) + 1)\n"

pytestmark = needs("jq", "sh")


@pytest.fixture
def clone(repo, tmp_path):
    repo.commit("Add average", {"stats.py": PAST})
    repo.commit("Fix average's divisor", {"stats.py": PAST.replace("(len(items) + 1)", "len(items)")})
    repo.commit("Add calc", {"calc.py": CALC, "test_calc.py": CHECK})

    def clone(*flags):
        repo.git("clone", "-q", *flags, repo.path.as_uri(), tmp_path / "clone")
        return Repo(tmp_path / "clone")

    return clone


def run(clone, *args):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["sh", "-c", SCRIPT, "fixvote.sh", *args, "--model", "none"]
    done = subprocess.run(command, cwd=clone.path, env=os.environ | {"PATH": path}, capture_output=True)
    return done.returncode, json.loads((clone.path / "fixvote-result/result.json").read_text())


@pytest.mark.parametrize("flags", [[], ["--depth=1"]], ids=["full", "shallow"])
def test_the_history_gives_a_patch_that_applies(clone, flags):
    clone = clone(*flags)
    status, result = run(clone, TEST)
    assert (status, result["status"]) == (0, "verified")
    assert clone.git("rev-parse", "HEAD~") in result["parts"][0]["replayed_from"]
    clone.git("apply", "fixvote-result/fix.patch")
    assert subprocess.run(TEST, shell=True, cwd=clone.path).returncode == 0


@pytest.mark.parametrize(
    ("args", "status", "reason"),
    [(["true"], 0, "already_passing"), ([TEST, "--samples", "0"], 2, "bad_input")],
)
def test_only_a_fault_of_the_set_up_fails_the_step(clone, args, status, reason):
    clone = clone()
    found, result = run(clone, *args)
    assert (found, result["reason"]) == (status, reason)
    assert not (clone.path / "fixvote-result/fix.patch").exists()


def test_a_models_words_stay_text_in_the_log_and_the_summary(repo, tmp_path):
    words = "Fix it\n::error::a\r::add-mask::b\u2028::c ###[error]d ##vso[e]\n\n<img src=f> \x1b[2J [g](h)"
    (tmp_path / "words").write_text(words)
    (tmp_path / "result").write_text(json.dumps({"status": "verified", "message": words, "patch": ""}))
    scripted = f"fixvote() {{ cat '{tmp_path}/result'; cat '{tmp_path}/words' >&2; }}\n"
    command = ["sh", "-c", scripted + SCRIPT, "fixvote.sh", "false"]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, check=True)
    for text in (done.stdout.decode(), done.stderr.decode()):
        assert all(line.startswith("    fixvote: ") and line.isprintable() for line in text.splitlines())
        assert "##" not in text and "::add-mask::b" in text and "<img src=f>" in text
