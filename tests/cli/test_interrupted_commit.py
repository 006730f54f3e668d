"""--commit is all or nothing, wherever a signal comes and whatever the user does before the next run."""

import os
import shutil
import signal
import sys
from contextlib import suppress
from itertools import count

import psutil
import pytest

from fixvote.cli import main
from tests.cli.test_applying import FIX, FIXED, changed_lines, hook
from tests.support.fixing import BUGGY, CALC, RIGHT, WRONG
from tests.support.models import reply

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

# The job's process leads its group, and its number is in $JOB.
SIGNALS = {
    "Ctrl-C": "kill -s INT -- -$JOB",
    "terminated": "kill -s TERM $JOB",
    "killed": "kill -s KILL $JOB",
    "all killed": "kill -s KILL -- -$JOB",
}
STAGED = ["-# Averages.", "+# Staged."]
UNSTAGED = ["+# unstaged"]


@pytest.fixture
def project(project, answers, cli):
    """A verified result, with staged and unstaged work in its file."""
    project.git("config", "user.name", "User")
    project.git("config", "user.email", "user@example.invalid")
    project.write({"calc.py": CALC.replace("Averages", "Staged")})
    project.git("add", ".")
    append(project, "# unstaged\n")
    answers([reply(RIGHT)])
    assert cli(*FIX)[0] == 0
    return project


def append(project, text):
    with (project.path / "calc.py").open("a") as file:
        file.write(text)


def commit(**variables):
    """Run `fixvote apply --commit` in a session of its own, and return its exit status."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        os.setsid()
        os.environ.update(variables, JOB=str(os.getpid()))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.argv = ["fixvote", "apply", "--commit"]
        main()
    except SystemExit as end:
        os._exit(end.code)
    finally:
        os._exit(1)


def next_run(cli):
    status, _, err = cli("index")
    assert status == 0, err
    return err


def is_committed(project, staged=STAGED, unstaged=UNSTAGED):
    """Checks that nothing but the user's work tells the files, the index and the branch apart."""
    assert (changed_lines(project, "diff", "--cached"), changed_lines(project, "diff")) == (staged, unstaged)
    assert [path for name in ("*.lock", "*fixvote*") for path in project.path.rglob(name)] == []
    return RIGHT in project.git("show", "HEAD:calc.py")


@pytest.mark.parametrize("how", SIGNALS)
def test_a_signal_at_each_git_command(project, cli, tmp_path, how):
    wrapper, calls, saved = tmp_path / "bin/git", tmp_path / "calls", tmp_path / "saved"
    wrapper.parent.mkdir()
    # Commands that only read are counted from the first one that writes, to keep the test short.
    wrapper.write_text(
        f'#!/bin/sh\nif [ "$1" = read-tree ] || [ -s {calls} ]; then echo >> {calls}; fi\n'
        f'if [ $(wc -l < {calls}) = $STEP ]; then {SIGNALS[how]}; fi\nexec {shutil.which("git")} "$@"\n'
    )
    wrapper.chmod(0o755)
    shutil.copytree(project.path, saved)
    outcomes = set()
    for step in count(1):
        calls.write_text("")
        status = commit(PATH=f"{wrapper.parent}:{os.environ['PATH']}", STEP=str(step))
        if len(calls.read_text()) < step:
            break
        assert status in (130, -signal.SIGKILL) or is_committed(project)
        if "killed" in how:
            next_run(cli)
        outcomes.add(is_committed(project))
        for path in project.path.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(saved, project.path, dirs_exist_ok=True)
    assert (status, outcomes) == (0, {False, True})


@pytest.mark.parametrize("how", SIGNALS)
@pytest.mark.parametrize("name", ["pre-commit", "commit-msg", "post-commit"])
def test_a_signal_in_a_hook_that_goes_on(project, cli, tmp_path, name, how):
    hook(project, name, f"echo $$ > {tmp_path}/hook; {SIGNALS[how]}; exec sleep 60")
    commit()
    append(project, "# later\n")
    if "killed" in how:
        assert "--commit was interrupted" in next_run(cli)
    assert is_committed(project, unstaged=[*UNSTAGED, "+# later"]) == (name == "post-commit")
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int((tmp_path / "hook").read_text())).status() == psutil.STATUS_ZOMBIE


def test_a_kill_while_git_holds_the_branch(project, cli):
    hook(project, "reference-transaction", f'[ "$1" != prepared ] || {SIGNALS["all killed"]}')
    commit()
    next_run(cli)
    assert not is_committed(project)


def test_a_commit_that_a_hook_added_to_is_dropped_after_a_kill(project, cli):
    hook(project, "pre-commit", "git add calc.py")
    hook(project, "post-commit", SIGNALS["all killed"])
    commit()
    next_run(cli)
    assert not is_committed(project)


@pytest.mark.parametrize("name", ["pre-commit", "post-commit"])
def test_the_users_own_commit_after_a_kill_stays_and_never_brings_the_bug_back(project, cli, name):
    hook(project, name, f'rm "$0"; {SIGNALS["all killed"]}')
    commit()
    project.git("commit", "-m", "Mine")
    next_run(cli)
    assert is_committed(project, staged=[])
    assert project.git("log", "-1", "--format=%s") == "Mine"


def test_work_that_is_staged_after_a_kill_stays_staged(project, cli):
    hook(project, "pre-commit", f'rm "$0"; {SIGNALS["all killed"]}')
    commit()
    project.git("add", "calc.py")
    next_run(cli)
    assert not is_committed(project, staged=STAGED + UNSTAGED, unstaged=[])
    assert cli("apply", "--commit")[0] == 0
    assert project.git("show", "HEAD:calc.py") == FIXED.strip()


def test_an_edit_to_the_patch_after_a_kill_is_kept(project, cli):
    hook(project, "pre-commit", SIGNALS["all killed"])
    commit()
    project.write({"calc.py": (mine := CALC.replace(BUGGY, WRONG))})
    assert "stays in your files" in next_run(cli)
    assert ((project.path / "calc.py").read_text(), changed_lines(project, "diff", "--cached")) == (
        mine,
        STAGED,
    )


def test_undo_after_a_kill_takes_back_that_apply_alone(project, cli):
    hook(project, "pre-commit", SIGNALS["all killed"])
    commit()
    assert (cli("undo")[0], is_committed(project)) == (0, False)


def test_a_lock_of_the_users_is_left_alone_and_the_run_after_it_recovers(project, cli):
    hook(project, "pre-commit", SIGNALS["all killed"])
    commit()
    project.write({".git/index.lock": ""})
    assert "half done" in cli("index")[2]
    project.write({".git/index.lock": None})
    next_run(cli)
    assert not is_committed(project)


def test_a_hook_may_run_fixvote(project):
    hook(project, "pre-commit", f"{sys.executable} -m fixvote index")
    assert (commit(), is_committed(project)) == (0, True)
