import sysconfig
import venv
from pathlib import Path

import pytest

from fixvote.errors import BadInput
from fixvote.sandbox import folders
from fixvote.source.targets import resolve_target
from tests.support.testing import CALC, SCRIPT, doing, edit, fix, snapshot

FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "calc" else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("install", ["pth", "finder", "wheel", "old wheel"])
def test_an_installed_project_runs_the_candidate_or_gets_no_verdict(repo, start, install):
    venv.create(repo.path / ".venv", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": ".venv"}))
    installed = {
        "pth": {"calc.pth": str(repo.path / "src")},
        "finder": {"calc.pth": "import finder", "finder.py": FINDER.format(str(repo.path / "src/calc.py"))},
        "wheel": {"calc.py": CALC},
        "old wheel": {"calc.py": CALC + "# other code"},
    }[install]
    repo.write({packages / name: text for name, text in installed.items()})
    repo.write({"src/calc.py": CALC, "check.py": SCRIPT["check.py"]})
    before = snapshot(repo.path)
    harness = start(".venv/bin/python check.py")
    works = install != "old wheel"
    assert harness.reaches(resolve_target("src/calc.py::mean", repo.path)) == works
    assert (harness.run(fix(repo, "src/calc.py")).outcome == "passed") == works
    assert snapshot(repo.path) == before


@pytest.mark.parametrize(
    "command",
    ["PYTHONPATH=.. python check.py", "cd {0} && PYTHONPATH={0} python {0}/sub/check.py", "sh ../../run.sh"],
)
def test_paths_in_the_command_lead_to_the_copy(repo, start, tmp_path, command):
    (tmp_path / "run.sh").write_text("PYTHONPATH=.. python check.py")
    harness = start(
        command.format(repo.path), {"calc.py": CALC, "sub/check.py": SCRIPT["check.py"]}, cwd="sub"
    )
    assert "assert mean([2, 4]) == 3" in harness.reproduce().output
    assert harness.run(fix(repo)).outcome == "passed"


def test_everything_is_there_and_nothing_of_the_users_changes(repo, start, monkeypatch):
    repo.commit("Start", {".gitignore": "node_modules\nbuild\n.env\n", "a": "old", "pkg/index.js": "js"})
    repo.write(
        {"a": "edited", "b": "untracked", ".env": "env", "build/o": "built", "node_modules/d/i": "dep"}
    )
    (repo.path / "node_modules/pkg").symlink_to("../pkg")
    (repo.path / "link").symlink_to(repo.path / "a")
    before = snapshot(repo.path)
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    command = (
        "cat a b .env node_modules/d/i; git log --format=%s --max-parents=0; "
        "echo x | tee link build/o node_modules/pkg/index.js node_modules/new >/dev/null; "
        "git -c user.name=T -c user.email=t@example.invalid commit -qam Test >/dev/null; false"
    )
    assert start(command).reproduce().output == "editeduntrackedenvdepStart"
    assert snapshot(repo.path) == before


def test_what_a_candidate_does_to_the_copy_is_undone(repo, start):
    check = (
        SCRIPT["check.py"]
        + "import os\nassert open('data').read() == 'ok' and not os.path.exists('litter')\n"
    )
    harness = start("python check.py", SCRIPT | {"check.py": check, "data": "ok"})
    vandal = "open('data', 'w'); open('litter', 'w'); __import__('os').remove('check.py')"
    assert harness.run(doing(repo, vandal)).outcome == "failed"
    assert harness.run(fix(repo)).outcome == "passed"


def test_large_ignored_data_is_linked_and_a_large_build_is_left_out(repo, start, monkeypatch):
    monkeypatch.setattr(folders, "MAX_FILES", 1)
    files = {".gitignore": "data\ntarget\n", "data/a.py": "1", "data/b": "", "target/a": "", "target/b": ""}
    harness = start("test -L data && test ! -e target && echo as documented; false", files)
    assert harness.reproduce().output == "as documented"
    with pytest.raises(BadInput, match="never patched"):
        harness.run(edit(repo, "1", "2", "data/a.py"))
