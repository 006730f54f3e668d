import shutil
import subprocess
import sys
import time

import psutil
import pytest

from fixvote.locating.ranking import locate
from fixvote.runners import thresholds
from fixvote.runners.workbench import OutOfTime
from fixvote.support.progress import SILENT, NoteKeeper
from fixvote.support.storage import cache_folder
from tests.support.testing import CALC, PYTEST, SCRIPT, doing, edit, snapshot

LOOP = "def mean(xs):\n    while True: pass\n"


def wait_for(condition):
    until = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < until
        time.sleep(0.02)


def test_unruly_candidates_fail(repo, start):
    harness = start("python check.py", SCRIPT, memory_mb=150)
    assert harness.run(doing(repo, "while True: pass")).outcome == "timeout"
    for statement, told in [
        ("xs = b'x' * 300_000_000; __import__('time').sleep(60)", "memory"),
        ("while True: print('x' * 1_000_000)", "printing"),
        ("input()", "EOFError"),
    ]:
        verdict = harness.run(doing(repo, statement), patient=True)
        assert verdict.outcome == "failed" and told in verdict.output
    assert harness.run(doing(repo, "import mmap; m = mmap.mmap(-1, 2**30)")).outcome == "passed"


@pytest.mark.skipif(sys.platform != "linux", reason="orphans are inherited only on Linux")
def test_a_daemon_does_not_outlive_its_run(repo, start, granted):
    harness = start("python check.py", SCRIPT)
    daemon = "__import__('subprocess').Popen(['/bin/sleep', '60'], start_new_session=True, env={})"
    harness.run(doing(repo, f"open('{granted}/pid', 'w').write(str({daemon}.pid))"))
    assert not psutil.pid_exists(int((granted / "pid").read_text()))


def test_a_hang_is_the_failure_and_is_located(repo, start, monkeypatch):
    harness = start("pytest", PYTEST | {"calc.py": LOOP}, timeout=3)
    failure = harness.reproduce()
    assert failure.timed_out and failure.failing == ("test_calc.py::test_mean",)
    assert failure.output.startswith("assert mean([2, 4]) == 3\nThe test did not finish")
    assert "in the stack trace" in locate(harness, failure)[0].reasons


def test_the_deadline_is_no_verdict(repo, start):
    harness = start("sleep 60", seconds=0.5, timeout=30)
    with pytest.raises(OutOfTime):
        harness.reproduce()


def test_kill_9_leaves_no_process_and_the_copy_is_removed_later(repo, start, granted):
    repo.write(SCRIPT)
    before, pid = snapshot(repo.path), granted / "pid"
    command = f"rm calc.py; echo $$ > {pid}; exec sleep 60"
    with subprocess.Popen(
        [sys.executable, "-m", "fixvote", "locate", "--test", command], cwd=repo.path
    ) as fixvote:
        wait_for(lambda: pid.exists() and pid.read_text())
        fixvote.kill()
    wait_for(lambda: not psutil.pid_exists(int(pid.read_text())))
    assert snapshot(repo.path) == before
    (abandoned,) = cache_folder("scratch").glob("run-*/")
    temporary = (abandoned / "tmp").resolve(strict=True)
    start("true")
    start("true")
    assert not abandoned.exists() and not temporary.exists()
    assert len(list(cache_folder("scratch").glob("run-*/"))) == 2


def test_service_keys_are_kept_out(start, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("PROJECT_SETTING", "kept")
    assert start("echo [$OPENAI_API_KEY] [$PROJECT_SETTING]; false").reproduce().output == "[] [kept]"


def test_a_build_is_not_taken_for_a_hang(start, monkeypatch, tmp_path):
    monkeypatch.setattr(thresholds, "FIRST_SILENCE", 0.2)
    (tmp_path / "rustc").symlink_to(shutil.which("sleep"))
    notes = NoteKeeper(SILENT)
    start(f"{tmp_path}/rustc 1.5; exit 1", progress=notes).reproduce()
    assert not notes.notes
    assert not start("sleep 1.5; exit 1", progress=notes).reproduce().timed_out
    assert "is slow or hangs, so it gets more time" in notes.notes[0]


def test_when_the_bug_is_a_hang_a_long_shot_is_given_up_on_sooner(repo, start, monkeypatch):
    monkeypatch.setattr(thresholds, "FIRST_SILENCE", 0.3)
    monkeypatch.setattr(thresholds, "SHORTEST_LIMIT", 30)
    repo.commit("Start", SCRIPT | {"calc.py": "def mean(xs):\n    return 3\n"})
    harness = start("python check.py", {"calc.py": LOOP})
    assert harness.run(edit(repo, "while True: pass", "return 0")).outcome == "failed"
    slow = edit(
        repo, "while True: pass", "from time import process_time as t\n    while t() < 2: pass\n    return 3"
    )
    assert harness.run(slow, long_shot=True).outcome == "timeout"
    assert harness.run(slow).outcome == "passed"


MANY = {
    "pytest": "import pytest, calc\n"
    "@pytest.mark.parametrize('n', range(20))\n"
    "def test_zero(n):\n    assert calc.mean([0]) == 0\n"
    "@pytest.mark.parametrize('n', range(1, 9))\n"
    "def test_mean(n):\n    assert calc.mean([n]) == n\n",
    "python -m unittest": "import unittest, calc\nclass T(unittest.TestCase):\n"
    + "".join(f"    def test_a{n}(self): self.assertEqual(calc.mean([0]), 0)\n" for n in range(20))
    + "".join(f"    def test_b{n}(self): self.assertEqual(calc.mean([{n}]), {n})\n" for n in range(1, 9)),
}


@pytest.mark.parametrize("command", MANY)
def test_a_candidate_that_breaks_many_tests_is_given_up_on_but_a_partial_fix_is_not(repo, start, command):
    harness = start(command, {"calc.py": CALC, "test_calc.py": MANY[command]})
    assert len(harness.reproduce().failing) == 8
    verdict = harness.run(doing(repo, "raise KeyError"))
    assert (verdict.outcome, len(verdict.failing)) == ("failed", 13)
    assert "KeyError" in verdict.output
    partial = harness.run(doing(repo, "if xs != [8]: return 0"))
    assert (len(partial.failing), len(partial.mended), partial.broken) == (7, 1, ())
