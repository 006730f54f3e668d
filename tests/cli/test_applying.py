"""--commit, undo, and what a run does about an apply that was killed."""

import json
import re
import shutil

import pytest

from fixvote.source.patch import Change, apply_changes
from tests.source.test_journal import killed
from tests.support.fixing import BUGGY, CALC, RIGHT, TEST, WRONG
from tests.support.models import reply

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

FIXED = CALC.replace(BUGGY, RIGHT)
FIX = ("fix", "calc.py::mean", "--test", TEST, "--samples", "1")


@pytest.fixture
def project(project, answers):
    project.git("config", "user.name", "User")
    project.git("config", "user.email", "user@example.invalid")
    answers([reply(RIGHT, "Divide by the count")])
    return project


def hook(project, name, script):
    project.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (project.path / ".git/hooks" / name).chmod(0o755)


def state(project):
    return [project.git(*args) for args in (["rev-parse", "HEAD"], ["diff"], ["diff", "--cached"])]


def changed_lines(project, *args):
    return re.findall(r"(?m)^[-+](?![-+]).*", project.git(*args))


def test_a_commit_holds_the_patch_alone_and_other_work_stays_as_it_was(project, cli):
    hook(project, "commit-msg", 'echo "Hooked: yes" >> "$1"')
    project.write({"calc.py": CALC.replace("Averages", "Staged"), "staged.txt": "new\n"})
    project.git("add", ".")
    project.write({"calc.py": CALC.replace("Averages", "Staged") + "# unstaged\n", "untracked.txt": ""})
    work = [changed_lines(project, "diff"), changed_lines(project, "diff", "--cached")]
    status, _, err = cli(*FIX, "--commit")
    assert (status, "uncommitted work" in err) == (0, True)
    assert project.git("show", "HEAD:calc.py") == FIXED.strip()
    assert project.git("show", "--name-only", "--format=%an %s") == "User Divide by the count\n\ncalc.py"
    assert re.search("(?s)ran with uncommitted work.*Hooked: yes", project.git("log", "-1"))
    assert [changed_lines(project, "diff"), changed_lines(project, "diff", "--cached")] == work


def test_line_ends_and_the_mode_are_committed_as_git_would(project, cli):
    (project.path / "calc.py").chmod(0o755)
    project.commit("CRLF", {".gitattributes": "*.py text eol=crlf\n", "calc.py": CALC.replace("\n", "\r\n")})
    assert cli(*FIX, "--commit")[0] == 0
    assert project.git("show", "HEAD:calc.py") == FIXED.strip()
    assert project.git("status", "--porcelain") == project.git("show", "--summary", "--format=") == ""


@pytest.mark.parametrize("kind", ["unstaged", "staged", "untracked"])
def test_a_patch_that_cannot_be_parted_from_other_work_is_not_committed(project, cli, kind):
    project.commit("Other", {"calc.py": None if kind == "untracked" else CALC.replace(BUGGY, WRONG)})
    project.write({"calc.py": CALC})
    if kind == "staged":
        project.git("add", ".")
    before = state(project)
    status, out, err = cli(*FIX, "--commit")
    assert (status, "+    return" in out, "cannot be parted" in err) == (2, True, True)
    assert (state(project), (project.path / "calc.py").read_text()) == (before, CALC)
    assert cli("apply")[0] == 0


@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo too long; exit 1", "too long"), ("git add calc.py", "more than the verified")],
)
def test_a_hook_that_refuses_or_adds_to_the_commit_leaves_all_as_it_was(project, cli, script, cause):
    hook(project, "pre-commit", script)
    project.write({"calc.py": CALC + "# unstaged\n"})
    before = state(project)
    status, out, _ = cli(*FIX, "--commit", "--json")
    assert (status, cause in json.loads(out)["detail"], state(project)) == (2, True, before)


def test_a_formatter_that_refuses_leaves_all_as_it_was_and_its_version_is_kept(project, cli):
    hook(project, "pre-commit", "echo formatted > calc.py; exit 1")
    before = state(project)
    status, _, err = cli(*FIX, "--commit")
    assert (status, state(project)) == (2, before)
    assert project.git("show", re.search(r"`git show (\w+)`", err)[1]) == "formatted"


def test_a_hook_that_resets_and_refuses_costs_no_commit(project, cli):
    project.commit("Mine", {})
    hook(project, "pre-commit", "git reset --soft HEAD; git stash -q; git stash pop -q; exit 1")
    before = state(project)
    assert (cli(*FIX, "--commit")[0], state(project)) == (2, before)


def test_a_repository_needs_no_reflog(project, cli):
    project.git("config", "core.logAllRefUpdates", "false")
    shutil.rmtree(project.path / ".git/logs")
    before = state(project)
    for script in ("exit 1", "echo > more; git add more; rm more"):
        hook(project, "pre-commit", script)
        status, _, err = cli(*FIX, "--commit")
        assert (status, state(project), "nothing was committed" in err) == (2, before, True)


def test_what_rules_out_a_commit_is_said_before_the_search(project, answers, cli):
    model = answers([reply(RIGHT)])
    assert "needs --test" in cli("fix", "calc.py::mean", "--commit")[2]
    project.write({".git/MERGE_HEAD": project.git("rev-parse", "HEAD")})
    assert "during a merge" in cli(*FIX, "--commit")[2]
    project.write({".git/MERGE_HEAD": None})
    project.git("config", "user.name", "")
    assert "user.name" in cli(*FIX, "--commit")[2]
    assert model.requests == []


def test_only_a_verified_result_is_committed_later(project, cli):
    cli("fix", "calc.py::mean")
    assert "only a verified patch" in cli("apply", "--commit")[2]
    assert cli(*FIX)[2].endswith(": fixvote apply\n")
    assert cli("apply", "--commit")[0] == 0
    assert (project.git("show", "HEAD:calc.py"), project.git("status", "--short")) == (FIXED.strip(), "")


def test_undo_refuses_only_an_edit_to_the_patched_lines(project, cli):
    assert "nothing to undo" in cli("undo")[2]
    cli("fix", "calc.py::mean", "--apply")
    project.write({"calc.py": CALC.replace(BUGGY, WRONG)})
    assert (cli("undo")[0], (project.path / "calc.py").read_text()) == (2, CALC.replace(BUGGY, WRONG))
    project.write({"calc.py": "import math\n" + FIXED})
    assert (cli("undo")[0], (project.path / "calc.py").read_text()) == (0, "import math\n" + CALC)


@pytest.mark.parametrize(
    "args", [FIX, ("locate", "--test", TEST), ("apply",), ("precedents", "calc.py::mean")], ids=lambda a: a[0]
)
def test_a_killed_apply_is_rolled_back_before_any_source_is_read(project, cli, args):
    project.commit("Add other", {"other.py": ""})
    cli("fix", "calc.py::mean")
    calc = project.path / "calc.py"
    changes = [Change(calc, CALC.encode(), b"half = 1\n"), Change(project.path / "other.py", b"", b"x")]
    assert killed(lambda: apply_changes(changes), lambda _: calc.read_text() != CALC)
    status, _, err = cli(*args)
    assert (status, "it is rolled back" in err) == (0, True)


def test_progress_tells_the_suspect_the_trials_and_the_time_left(project, answers, cli):
    answers([reply(WRONG), reply(WRONG), reply(RIGHT)])
    err = cli(*FIX, "--samples", "3", "--max-time", "3600")[2]
    assert re.search(r"\(mean, 2 trials, 5\d:\d\d left\)", err)
