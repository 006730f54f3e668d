"""A patch is verified only for the files that the tests ran on."""

import json
import shlex
import shutil
import subprocess
import sys

import pytest

import fixvote
from tests.support.fixing import BUGGY, CALC, RIGHT, TEST
from tests.support.models import reply
from tests.support.repos import Repo

FIXED = CALC.replace(BUGGY, RIGHT)
FIX = ("fix", "calc.py::mean", "--test", TEST, "--samples", "1")
# What the user does meanwhile, and the file that must be named for it.
MEANWHILE = {
    "echo 2 > rates.py": "rates.py",
    "echo 2 > draft.py": "draft.py",
    "mkdir lib; echo > lib/new.py": "lib/new.py",
    "rm rates.py": "rates.py",
    "rm draft.py": "draft.py",
    "chmod +x rates.py": "rates.py",
    "echo 2 > .env": ".env",
    "echo 2 > inner/part.py": "inner/part.py",
    "echo 2 > rates.py; git commit -qam Rates": "rates.py",
    "git checkout -q HEAD~": ".gitignore, rates.py",
    "git update-index --assume-unchanged rates.py; echo 2 > rates.py": "rates.py",
    "touch -d 2001-01-01 *.py .env": None,
    "git add draft.py; git commit -qm Draft": None,
    "mkdir -p .pytest_cache out __pycache__; touch .pytest_cache/a out/a.py __pycache__/b .calc.py.swp": None,
}


@pytest.fixture
def project(project, answers):
    project.git("config", "user.name", "User")
    project.git("config", "user.email", "user@example.invalid")
    project.commit("Add rates", {"rates.py": "1\n", ".gitignore": ".env\nout\n"})
    project.write({"draft.py": "1\n", ".env": "1\n"})
    answers([reply(RIGHT)])
    return project


@pytest.fixture
def during_the_search(answers):
    def install(command):
        def script(*_):
            subprocess.run(command, shell=True, check=True)
            return reply(RIGHT)

        answers(script)

    return install


@pytest.mark.parametrize(("command", "name"), MEANWHILE.items(), ids=list(MEANWHILE))
def test_only_a_change_of_content_keeps_a_patch_from_being_committed(
    project, during_the_search, cli, command, name
):
    Repo.create(project.path / "inner").commit("Start", {"part.py": "1\n"})
    during_the_search(command)
    status, out, _ = cli(*FIX, "--commit", "--json")
    result = json.loads(out)
    assert (status, result["status"]) == ((2, "unverified") if name else (0, "verified"))
    assert (project.path / "calc.py").read_text() == (CALC if name else FIXED)
    assert result["patch"] and (not name or result["detail"].startswith(f"{name} changed"))


def test_outside_git_the_patch_is_kept_for_plain_apply(project, during_the_search, cli):
    shutil.rmtree(project.path / ".git")
    during_the_search("echo 2 > rates.py; touch draft.py")
    status, _, err = cli(*FIX, "--apply")
    assert (status, "fixvote: rates.py changed" in err, (project.path / "calc.py").read_text()) == (
        2,
        True,
        CALC,
    )
    status, out, err = cli("apply", "--json")
    assert (status, json.loads(out)["verified"], "Warning: rates.py changed" in err) == (0, False, True)
    assert (project.path / "calc.py").read_text() == FIXED


def test_a_project_in_a_folder_that_git_ignores(project, during_the_search, cli, monkeypatch):
    project.write({"out/calc.py": CALC, "out/test_calc.py": (project.path / "test_calc.py").read_text()})
    monkeypatch.chdir(project.path / "out")
    during_the_search("echo >> test_calc.py")
    assert "test_calc.py changed" in cli(*FIX, "--apply")[2]


@pytest.fixture
def verify(project, tmp_path):
    project.write({"calc.py": FIXED})
    (tmp_path / "patch").write_text(project.git("diff") + "\n")
    project.write({"calc.py": CALC})
    return "verify", str(tmp_path / "patch"), "--test", TEST


@pytest.mark.parametrize("first", ["fix", "verify"])
def test_a_saved_patch_is_committed_only_while_the_files_are_the_same(project, cli, verify, first):
    assert cli(*(FIX if first == "fix" else verify))[0] == 0
    project.write({"rates.py": "2\n"})
    status, _, err = cli("apply", "--commit")
    assert (status, "rates.py changed" in err, (project.path / "calc.py").read_text()) == (2, True, CALC)
    project.write({"rates.py": "1\n"})
    assert json.loads(cli("apply", "--commit", "--json")[1])["verified"]


def test_the_files_that_take_our_output_do_not_count(project, verify):
    project.write({"draft.py": None})
    command = shlex.join([sys.executable, "-m", "fixvote"])
    script = (
        f"{command} {shlex.join(verify)} --json 2> errors.txt | tee result.json; "
        f"{command} apply --commit > applied.txt"
    )
    subprocess.run(script, shell=True, check=True, start_new_session=True)
    assert project.git("show", "HEAD:calc.py") == FIXED.strip()
    assert "uncommitted work" not in project.git("log", "-1")


def test_the_library_writes_a_stale_patch_only_by_force(project):
    repair = fixvote.fix("calc.py::mean", test=TEST, samples=1)
    project.write({"rates.py": "2\n"})
    with pytest.raises(fixvote.BadInput, match=r"rates\.py changed"):
        repair.apply()
    repair.apply(force=True)
    assert (project.path / "calc.py").read_text() == FIXED
