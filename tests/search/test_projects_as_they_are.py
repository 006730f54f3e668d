"""Old failures, slow suites and large changes, with a bare `fixvote fix`."""

import json
import os
import signal
import subprocess
import sys
from unittest.mock import Mock

import pytest

from fixvote.runners import thresholds
from fixvote.runners.verdict import Verdict
from fixvote.search.candidate import Trial
from fixvote.search.partial import fewest_errors
from fixvote.voting.sample import Group
from tests.support.harness import quick_pytest  # noqa: F401
from tests.support.shop import CHECK, RIGHT, SLIP, is_mended, slipped, suite

OLD = "def test_old():\n    assert object() is None\n"
IGNORED = {".gitignore": "__pycache__\n.pytest_cache\n", "pytest.ini": ""}


@pytest.fixture
def fix(repo, cli, monkeypatch):
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("FIXVOTE_MODEL", "none")

    def run(*args):
        status, out, err = cli("fix", "--json", "--max-time", "60", *args)
        return json.loads(out) | {"exit": status, "log": err}

    return run


@pytest.fixture
def slow(monkeypatch):
    """Every suite that outlasts a nap counts as slow."""
    monkeypatch.setattr(thresholds, "SLOW", 0.2)
    return {"test_tired.py": "import time\ndef test_nap(): time.sleep(1.5)\n"}


def counting(granted, top=""):
    return f"{top}\ndef test_counted(): open('{granted}/runs', 'a').write('.')\n"


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"test_old.py": OLD}, "test_old.py::test_old"),
        ({"test_old.py": OLD, "pytest.ini": "[pytest]\naddopts = -x\n"}, "test_old.py::test_old"),
        ({"test_old.py": "import not_installed\n"}, "test_old.py"),
    ],
)
def test_an_old_failure_is_set_aside(repo, fix, files, name):
    slipped(repo, suite(total=CHECK), IGNORED | files)
    result = fix()
    assert is_mended(result) and result["exit"] == 0, result
    assert result["evidence"]["set_aside"] == [name] and result["patch"].count("diff --git") == 1


def test_a_named_command_has_to_pass(repo, fix):
    slipped(repo, suite(total=CHECK), IGNORED | {"test_old.py": OLD})
    result = fix("--test", "python -m pytest")
    assert (result["reason"], result["exit"]) == ("partial", 1) and "price * count" in result["patch"]
    assert result["evidence"]["still_failing"] == ["test_old.py::test_old"]


def test_a_committed_bug_is_searched_beside_harmless_work(repo, fix):
    repo.commit(
        "Start", IGNORED | {"shop.py": SLIP, "test_shop.py": suite(total=CHECK), "other.py": "A = 1\n"}
    )
    repo.write({"other.py": "A = 2\n"})
    result = fix()
    assert is_mended(result) and not result["evidence"]["set_aside"]


ROWS = "import pytest\n@pytest.mark.parametrize('n', ROWS, ids=['a'])\ndef test_old(n): assert n == 0\n"
SUBTESTS = """import unittest, other
class Test(unittest.TestCase):
    def test_old(self):
        for n in (1, other.A):
            with self.subTest(n):
                assert n == 0
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (OLD, {"test_old.py": OLD + "    assert 1\n"}),
        ("ROWS = [1]\n" + ROWS, {"test_old.py": "ROWS = [2]\n" + ROWS}),
        (SUBTESTS, {"other.py": "A = 1\n"}),
        ("import other\ndef test_old(): assert other.B == 2\n", {"other.py": "A = 0\nB = 1\n"}),
    ],
    ids=["edited", "a row is edited", "another subtest fails", "it gets further"],
)
def test_an_old_failure_that_the_change_touches_is_not_set_aside(repo, start, before, after):
    slipped(repo, suite(total=CHECK), IGNORED | {"test_old.py": before, "other.py": "A = 0\n"})
    harness = start("python -m pytest", after)
    harness.look_for_older_failures(None)
    assert len(harness.reproduce().failing) == 2 and not harness.set_aside


def test_a_test_that_the_change_mended_and_a_patch_breaks_again_is_not_set_aside(repo, fix):
    code, test = "def big(n):\n    return n > 10\n", "from shop import big\ndef test_it(): assert {}big(10)\n"
    files = {"shop.py": code, "test_a.py": test.format("not "), "test_b.py": test.format("")}
    repo.commit("Start", IGNORED | files | {"pytest.ini": "[pytest]\naddopts = -x\n"})
    repo.write({"shop.py": code.replace(">", ">=")})
    result = fix("--max-time", "10")
    assert result["status"] != "verified" and not result["evidence"]["set_aside"]


def test_a_slow_chain_of_commands_runs_whole(repo, fix, slow):
    slipped(repo, suite(total=CHECK), IGNORED | slow | {"test_z.py": "def test_z(): pass\n"})
    result = fix("--no-guard", "--test", "pytest test_shop.py test_tired.py && pytest test_z.py")
    assert is_mended(result) and not result["evidence"]["is_selection"], result


def test_a_remedy_is_not_made_on_top_of_a_blind_edit(repo, opened):
    code = "def total(price, count):\n    if count:\n        return math.prod([price, count])\n"
    code += "    return Decimal(0)\n"
    tests = suite(some="assert total(3, 4) == 12", none="assert total(3, 0) == 0")
    stage = opened("python -m pytest", {"shop.py": code, "test_shop.py": tests})[0].stage
    [blind] = stage.propose(
        stage.suspects[0], Group(code.replace("if count", "if 1").strip()), "templates", {}
    )
    blind.trial = Trial(Verdict("failed", errors=stage.failure.errors[:1]))
    stage.candidates[blind.edits] = blind
    assert len(stage.failure.errors) == 2 and fewest_errors(stage) is None


def test_a_slip_takes_two_runs_of_the_whole_command(repo, fix):
    slipped(repo, suite(total=CHECK), IGNORED | {"test_other.py": "def test_other(): pass\n"})
    repo.write({"shop.py": SLIP + "\nNEW = 1\n", "test_shop.py": suite(new=CHECK)})
    result = fix("-v")
    assert is_mended(result) and result["log"].count("ms  run of 4 tests") == 2, result["log"]
    assert result["log"].index("is not yet proved") < result["log"].rindex("ms  run of 4 tests")


def test_a_fix_that_fails_only_in_a_fork_is_still_found(repo, fix):
    slipped(repo, suite("PID = os.getpid()", total=f"{CHECK}\nassert os.getpid() == PID"), IGNORED)
    repo.commit("Keep the slip", {})
    assert is_mended(fix())


def test_a_fix_that_needs_a_slow_start_of_its_own_is_put_off_and_still_found(repo, fix, monkeypatch):
    monkeypatch.setattr(thresholds, "BRIEF", 0)
    monkeypatch.setattr(thresholds, "COLD_AT_FIRST", 0)
    code = "def total(price, count=2):\n    return price * count\n"
    repo.commit("Start", IGNORED | {"shop.py": code, "test_shop.py": suite(old=CHECK)})
    repo.write({"test_shop.py": suite(old=CHECK, new="assert total(7) == 7 and total(9) == 9")})
    result = fix("-v")
    assert result["status"] == "verified" and "count=1" in result["patch"] and ": not_run," in result["log"]


def test_a_slow_suite_runs_only_what_the_change_may_reach(repo, fix, slow):
    never = {"test_tired.py": "import time\ndef test_nap(): time.sleep(600)\n"}
    slipped(repo, suite(total=CHECK), IGNORED | never)
    result = fix()
    assert is_mended(result) and result["evidence"]["is_selection"], result
    assert "1 test file, which the change cannot reach" in result["evidence"]["not_shown"]


def test_a_second_job_spares_what_the_first_has_mapped(repo, fix, slow, granted):
    slipped(repo, suite(total=CHECK), IGNORED | slow | {"test_z.py": counting(granted, "import shop")})
    assert is_mended(fix()) and (granted / "runs").read_text()
    (granted / "runs").write_text("")
    repo.write({"shop.py": SLIP.replace("    return", "    # A comment\n    return")})
    assert is_mended(fix()) and not (granted / "runs").read_text()


def test_a_slow_test_that_the_patch_breaks_stops_it(repo, fix, slow):
    far = {
        "quotes.py": "from shop import total\n",
        "test_z.py": "import quotes\ndef test_z(): assert quotes.total(3, 4) == 7\n",
    }
    repo.commit("Start", IGNORED | slow | far | {"shop.py": SLIP})
    repo.write({"test_shop.py": suite(total=CHECK)})
    result = fix("--max-time", "12")
    assert result["status"] != "verified" and "broke test_z.py::test_z" in result["log"]


ENDLESS = {"test_tired.py": "import shop, time\ndef test_nap(): time.sleep(50)\n"}


def test_a_proof_that_does_not_finish_verifies_nothing(repo, fix, slow):
    slipped(repo, suite(total=CHECK), IGNORED | ENDLESS)
    result = fix("--max-time", "10")
    assert (result["status"], result["reason"]) == ("unverified", "budget"), result
    assert "price * count" in result["patch"]


def test_ctrl_c_keeps_the_patch_that_is_shown(repo):
    slipped(repo, suite(total=CHECK), IGNORED | ENDLESS)
    fixvote = [sys.executable, "-m", "fixvote"]
    options = {"cwd": repo.path, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*fixvote, "fix", "--model", "none"], **options) as job:
        assert any("is not yet proved" in line for line in job.stderr)
        os.kill(job.pid, signal.SIGTERM)  # a test run in the background would ignore SIGINT
        assert "Not yet proved" in job.stderr.read()
    assert (repo.path / "shop.py").read_text() == SLIP
    subprocess.run([*fixvote, "apply"], check=True, **options)
    assert (repo.path / "shop.py").read_text() == RIGHT


def test_ten_times_the_change_takes_no_more_runs_to_narrow(repo, opened):
    def functions(count, name, slip=None):
        body = "def f{0}(n):\n    {1} = n + {0}\n    {1} *= 2\n    return {1} {2} 1\n\n\n"
        return "".join(body.format(n, name, "-" if n == slip else "+") for n in range(count))

    runs = []
    for count in (100, 1000):
        tests = suite(many="assert all(globals()[f'f{n}'](1) == 2 * n + 3 for n in range(50, 60))")
        repo.commit("Start", IGNORED | {"shop.py": functions(count, "a"), "test_shop.py": tests})
        repo.write({"shop.py": functions(count, "b", slip=57)})
        recent, steps = opened("python -m pytest")[0].stage.leads.recent, Mock()
        recent.narrow(steps)
        assert recent.where == "shop.py:346" and [edit.text for edit in recent.culprit.edits] == ["+"]
        runs.append(steps.step.call_count)
    assert 0 < runs[1] <= runs[0]
