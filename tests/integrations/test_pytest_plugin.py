"""`pytest --fixvote`, from the main wheel and from the package pytest-fixvote."""

import json
import os
import sys
from importlib.metadata import distributions

import pytest

from tests.support.fixing import BUGGY, CALC, RIGHT

PATCHED = "+    return sum(values) / len(values)"


def section(done):
    return done.stdout.partition("= fixvote =")[2]


# xdist reports a stop at the first failure as an interruption, with status 2.
@pytest.mark.parametrize(("flags", "status"), [([], 1), (["-n2", "-x"], 2)], ids=["plain", "xdist"])
def test_a_failing_run_keeps_its_status_and_shows_a_patch(project, shell, monkeypatch, flags, status):
    project.commit("Add settings", {"pytest.ini": "", "docs/index.md": ""})
    monkeypatch.chdir("docs")
    done = shell("pytest", "--fixvote", "../test_calc.py", *flags)
    assert (done.returncode, done.stdout.count("= fixvote =")) == (status, 1)
    assert all(text in section(done) for text in ("Verified: mends test_calc.py::test_mean", PATCHED))
    assert " ../test_calc.py::test_mean` passes" in section(done)
    assert project.git("status", "--porcelain") == ""
    assert shell("fixvote", "apply").returncode == 0
    assert (project.path / "calc.py").read_text() == CALC.replace(BUGGY, RIGHT)


@pytest.mark.parametrize("test", ["pytest", "python -E -m pytest"], ids=["probed", "without the probe"])
def test_it_does_not_start_itself_in_a_trial(project, shell, granted, test):
    project.write({"pytest.ini": "[pytest]\naddopts = --fixvote\n"})
    # If a search did start, this setting would end it at once.
    shell("fixvote", "locate", "--test", f"FIXVOTE_SAMPLES=0 {test} >> {granted}/log")
    log = (granted / "log").read_text()
    assert "1 failed" in log and "= fixvote =" not in log


def test_a_test_that_fails_only_after_another_is_repaired_with_the_whole_command(project, shell):
    tests = "import calc\nseen = []\n\ndef test_a():\n    seen.append(4)\n\ndef test_b():\n"
    project.write({"test_calc.py": tests + "    assert not seen or calc.mean(seen) == 4\n"})
    assert PATCHED in section(shell("python", "-m", "pytest", "--fixvote"))


def test_a_passing_or_interrupted_run_starts_no_search(project, shell):
    passing = shell("pytest", "--fixvote", "-k", "spread")
    project.write({"test_last.py": "def test_stop():\n    raise KeyboardInterrupt\n"})
    stopped = shell("pytest", "--fixvote")
    assert (passing.returncode, stopped.returncode, section(passing), section(stopped)) == (0, 2, "", "")


def test_without_the_flag_nothing_more_is_imported(project, shell):
    listing = "def pytest_unconfigure():\n    print(*(m for m in sys.modules if m.startswith('fixvote')))\n"
    project.write({"conftest.py": f"import sys\n\n{listing}"})
    done = shell("pytest")
    loaded = {"fixvote", "fixvote.errors", "fixvote.integrations", "fixvote.integrations.pytest_plugin"}
    assert (done.returncode, section(done), set(done.stdout.splitlines()[-1].split())) == (1, "", loaded)


def test_bad_input_gets_the_error_of_the_command_line(shell):
    error = shell("fixvote", "fix", FIXVOTE_SAMPLES="0").stderr
    done = shell("pytest", "--fixvote", FIXVOTE_SAMPLES="0")
    assert (done.returncode, "FIXVOTE_SAMPLES" in error, error in section(done)) == (1, True, True)


def test_the_small_package_uses_the_fixvote_on_path(shell, plugin_python):
    done = shell(plugin_python, "-m", "pytest", "--fixvote")
    assert done.returncode == 1
    assert all(text in section(done) for text in ("Verified", "1 other test still passes", PATCHED))


def test_the_small_package_is_one_file_of_its_own_that_needs_only_pytest(plugin_files):
    (package,) = distributions(path=[str(plugin_files)])
    assert [str(file) for file in package.files if ".dist-info" not in str(file)] == ["pytest_fixvote.py"]
    assert [requirement.partition(">")[0] for requirement in package.requires] == ["pytest"]


def test_both_packages_can_be_installed_together(shell, plugin_files):
    done = shell("pytest", "--fixvote", PYTHONPATH=str(plugin_files), FIXVOTE_SAMPLES="0")
    assert (done.returncode, done.stdout.count("= fixvote ="), done.stderr) == (1, 1, "")
    assert "FIXVOTE_SAMPLES" in section(done)


@pytest.mark.parametrize(
    ("program", "said"),
    [("", "neither in this environment nor on PATH"), ("./gone", "No such file"), ("false", "status 1")],
)
def test_a_missing_or_broken_fixvote_is_named_and_the_status_stays(shell, plugin_python, program, said):
    path = os.defpath if program else str(plugin_python.parent)
    done = shell(plugin_python, "-m", "pytest", "--fixvote", PATH=path, FIXVOTE_PROGRAM=program)
    assert (done.returncode, section(done).count(said), done.stderr) == (1, 1, "")


def test_ctrl_c_shows_the_best_so_far_and_the_patch_cannot_drive_the_terminal(shell, tmp_path):
    result = json.dumps({"reason": "interrupted", "patch": "+\tx = 1\x1b[2J\u202e\r\n"})
    program = tmp_path / "stand-in"
    program.write_text(
        f"#!{sys.executable}\nimport os, signal, time\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])\n"
        "time.sleep(1)\n"
        "os.kill(os.getppid(), signal.SIGINT)\n"
        f"signal.sigwait([signal.SIGTERM])\nprint({result!r})\n"
    )
    program.chmod(0o755)
    done = shell("pytest", "--fixvote", FIXVOTE_PROGRAM=str(program))
    assert (done.returncode, "+\tx = 1\\x1b[2J\\u202e\n" in section(done)) == (1, True)
