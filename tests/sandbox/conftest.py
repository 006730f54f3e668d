"""A yard: a temporary folder with a home, a project and precious files, used by an unprivileged user.

Whatever these tests try to damage lies in the yard, or is a server or process that they started. So a fault
in the sandbox costs nothing.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.harness import quick_pytest, start
from tests.support.repos import Repo

__all__ = ["quick_pytest", "start"]

AS_USER = Path(__file__).parent.parent / "support/as_user.py"
NOBODY = 65534


class Yard:
    def __init__(self, top, way):
        self.top, self.way, self.home = top, way, top / "home"
        self.home.mkdir()
        self.repo = Repo.create(top / "project")
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "YARD": str(top),
        }

    def write(self, files):
        Repo(self.top).write(files)

    def command(self, *args):
        if os.geteuid() == 0:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.top], check=True)
        return [sys.executable, AS_USER, self.way, sys.executable, "-m", "fixvote", *map(str, args)]

    def run(self, *args, stdin=""):
        command = self.command(*args, "--json")
        done = subprocess.run(
            command, cwd=self.repo.path, env=self.env, input=stdin, capture_output=True, text=True
        )
        assert done.stdout, done.stderr
        return json.loads(done.stdout) | {"exit": done.returncode}

    def fix(self, *args):
        return self.run("fix", "--model", "none", "--max-time", "100", *args)


@pytest.fixture
def yard(request):
    """Give the way as its parameter. It is not in `tmp_path`, which only this user can enter."""
    way = getattr(request, "param", "landlock")
    if sys.platform != "linux":
        pytest.skip("these are the ways of Linux")
    if way != "landlock" and not shutil.which("bwrap") and not os.environ.get("CI"):
        pytest.skip("needs bwrap")
    with tempfile.TemporaryDirectory(prefix="yard-") as top:
        yield Yard(Path(top).resolve(), way)
