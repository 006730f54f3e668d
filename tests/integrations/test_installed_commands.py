"""The command line, from the wheel."""

import os
import pty
import re
import subprocess
from contextlib import suppress

from tests.support.fixing import BUGGY, CALC, RIGHT


def test_a_commit_is_made_and_undone_with_history_kept(project, shell):
    assert shell("fixvote", "fix", "--test", "pytest -x", "--commit").returncode == 0
    assert project.git("show", "HEAD:calc.py") == CALC.replace(BUGGY, RIGHT).strip()
    head = project.git("rev-parse", "HEAD")
    assert shell("fixvote", "undo").returncode == 0
    assert ((project.path / "calc.py").read_text(), project.git("rev-parse", "HEAD")) == (CALC, head)


def test_the_edits_just_made_are_verified_from_standard_input(project, shell):
    project.write({"calc.py": CALC.replace(BUGGY, RIGHT)})
    done = shell("fixvote", "verify", "-", "--test", "pytest", stdin=project.git("diff"))
    assert (done.returncode, "Verified" in done.stderr, "fixvote apply" in done.stderr) == (0, True, False)


def test_a_terminal_shows_how_the_search_stands_and_ends_with_the_command_that_applies(project, shell):
    ours, theirs = pty.openpty()
    env, shown = os.environ | {"TERM": "xterm", "COLUMNS": "120"}, b""
    command = ["fixvote", "fix", "calc.py::mean", "--test", "python -m pytest -x"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with suppress(OSError):  # Linux reports the end of a terminal as an error
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert re.search(r"\(mean, \d+ trials?, \d+:\d\d left\)", text)
    assert shell(*text.rpartition(": ")[2].split()).returncode == 0
    assert RIGHT in (project.path / "calc.py").read_text()
