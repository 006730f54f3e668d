"""Where a suite takes a while, questions about a few tests do not run all of it."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from fixvote.proof.guard.suites import Suites
from fixvote.runners import thresholds
from fixvote.runners.sifting import Entry
from fixvote.support.progress import SILENT, NoteKeeper
from tests.support.testing import CALC, edit, fix

FAILING = "import calc\ndef test_pair(): assert calc.mean([2, 4]) == 3\n"


@pytest.fixture
def log(granted, monkeypatch):
    monkeypatch.setattr(thresholds, "BRIEF", 0)
    monkeypatch.setattr(thresholds, "COLD_AT_FIRST", 0)
    (path := granted / "runs").touch()
    return path


def counted(log):
    return f"import calc\ndef test_counted():\n    calc.seen = True\n    open({str(log)!r}, 'a').write('.')\n"


def test_the_failure_is_repeated_without_the_other_tests(start, log):
    harness = start("pytest", {"calc.py": CALC, "test_a.py": counted(log), "test_b.py": FAILING})
    assert harness.reproduce().failing == ("test_b.py::test_pair",)
    assert not harness.run_sample(()).passed
    assert log.read_text() == "."


def test_a_failure_that_needs_other_tests_is_repeated_with_them(start, log):
    test = "import calc\ndef test_later(): assert not hasattr(calc, 'seen')\n"
    harness = start("pytest", {"calc.py": CALC, "test_a.py": counted(log), "test_b.py": test})
    assert harness.reproduce().failing == ("test_b.py::test_later",)
    assert not harness.run_sample(()).passed
    assert log.read_text() == "..."


def test_a_test_that_a_short_warm_trial_misses_still_stops_the_candidate(repo, start, log, monkeypatch):
    monkeypatch.setattr(thresholds, "WARM_PATIENCE", -1)
    other = "import calc\ndef test_old(): assert calc.mean([6]) == 3\n"
    harness = start("pytest", {"calc.py": CALC, "test_a.py": other, "test_b.py": FAILING})
    harness.reproduce()
    harness.warm_up()
    assert [verdict.outcome for verdict in harness.sift([Entry(fix(repo))], confirm=False)] == ["passed"]
    assert [verdict.is_unconfirmed for verdict in harness.sift([Entry(fix(repo))])] == [True]
    assert harness.confirm(fix(repo)).broken == ("test_a.py::test_old",)


@pytest.mark.parametrize("can_fork", [False, True])
def test_a_long_shot_that_hangs_never_gets_the_whole_command(repo, start, log, monkeypatch, can_fork):
    monkeypatch.setattr("fixvote.runners.trials.baseline.Baseline.can_fork", can_fork)
    harness = start("pytest", {"calc.py": CALC, "test_a.py": counted(log), "test_b.py": FAILING})
    harness.reproduce()
    harness.run = lambda *_, **__: pytest.fail("the whole command ran")
    hang = Entry(edit(repo, "+ 1)", "+ sum(iter(int, 1)))"), long_shot=True)
    assert [verdict.outcome for verdict in harness.sift([hang])] == ["timeout"]


def test_a_test_that_one_patch_broke_screens_the_next(repo, start, log):
    other = counted(log) + "def test_old(): assert calc.mean([6]) == 3\n"
    harness = start("pytest test_b.py", {"calc.py": CALC, "test_a.py": other, "test_b.py": FAILING})
    harness.reproduce()
    suites = Suites(harness, SILENT, guard=True)
    assert suites.test(fix(repo), None).broken == ("test_a.py::test_old",)
    runs = log.read_text()
    assert suites.screen(edit(repo, "+ 1)", "+ 0)")).broken == ("test_a.py::test_old",)
    assert not suites.screen(edit(repo, "+ 1)", "+ 2 - 1)")).broken
    assert log.read_text() == runs


def test_trials_are_warm_in_an_environment_inside_the_project(repo, start, log):
    venv.create(repo.path / ".venv", symlinks=True)
    site = next(repo.path.glob(".venv/lib/*/site-packages"))
    for name in ("_pytest", "pytest"):
        (site / name).symlink_to(Path(pytest.__file__).parent.with_name(name))
    (site / "others.pth").write_text(str(Path(pytest.__file__).parents[1]))
    progress = NoteKeeper(SILENT)
    files = {"calc.py": CALC, "test_b.py": FAILING, ".gitignore": ".venv\n"}
    harness = start(".venv/bin/python -m pytest", files, progress=progress)
    harness.reproduce()
    harness.run = lambda *_, **__: pytest.fail(f"a trial ran cold: {progress.notes}")
    assert [verdict.outcome for verdict in harness.sift([Entry(fix(repo))], confirm=False)] == ["passed"]


def test_the_users_bytecode_is_read_and_its_frames_point_into_the_copy(repo, start, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    repo.write({"calc.py": CALC, "test_b.py": FAILING, ".gitignore": "__pycache__\n.pytest_cache\n"})
    subprocess.run([sys.executable, "-m", "pytest"], cwd=repo.path, env=os.environ, capture_output=True)
    harness = start("pytest")
    assert harness.reproduce().traces[0][0] == ("test_b.py", 2)
    assert not list(harness.bench.scratch.bytecode.rglob("test_b.*"))


def test_a_cold_trial_runs_the_whole_command_only_if_it_mends_a_test(repo, start, log):
    harness = start("pytest", {"calc.py": CALC, "test_a.py": counted(log), "test_b.py": FAILING})
    harness.reproduce()
    entries = [Entry(changes, is_likely=True) for changes in (edit(repo, "+ 1)", "+ 2)"), fix(repo))]
    assert [verdict.outcome for verdict in harness.sift(entries)] == ["failed", "passed"]
    assert log.read_text() == ".."
