"""Python projects as people have them: managed environments, worktrees, saved state, databases, LFS."""

import hashlib
import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from fixvote.errors import BadInput
from fixvote.source.roles import is_test_file
from fixvote.source.versions import last_working
from tests.support.testing import CALC, PYTEST, doing, edit, fix, needs, snapshot

SETTINGS = '[project]\nname = "calc"\nversion = "1"\n[tool.poetry]\npackage-mode = false\n'


def fixed(cli, *arguments):
    return json.loads(cli("fix", "--model", "none", "--json", *arguments)[1])


@needs("python3.14")
def test_a_slip_amid_newer_syntax_is_mended(repo, cli, monkeypatch):
    code = (
        "type Row[T] = list[T]\n\n\ndef last[T = int](row: Row[T], names) -> str:\n    try:\n"
        '        return f"{names["of"]}" + str(row[len(row) + 1])\n'
        '    except IndexError, KeyError:\n        return ""\n'
    )
    check = "from rows import last\n" + "".join(
        f"assert last({row}, {{'of': '#'}}) == '#{row[-1]}'\n" for row in ([4, 5, 6], [7], [1, 9])
    )
    repo.commit("Start", {"rows.py": code, "test_rows.py": check})
    monkeypatch.chdir(repo.path)
    result = fixed(cli, "--no-replay", "--test", "python3.14 test_rows.py")
    assert result["status"] == "verified" and "row[len(row) - 1]" in result["patch"]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="this Python takes the syntax")
def test_syntax_that_the_projects_python_lacks_stops_its_loading(start):
    code = "def mean(xs):\n    try: pass\n    except OSError, KeyError: pass\n"
    assert start("pytest", PYTEST | {"calc.py": code}).reproduce().is_early


@needs("poetry", "make")
@pytest.mark.parametrize("command", ["poetry -C app run python -m pytest", "make"])
def test_poetry_uses_the_users_environment_and_makes_no_other(repo, start, tmp_path, monkeypatch, command):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("POETRY_VIRTUALENVS_PATH", str(environments := tmp_path / "environments"))
    monkeypatch.setenv("POETRY_VIRTUALENVS_OPTIONS_NO_PIP", "true")
    files = {
        "pyproject.toml": SETTINGS,
        "poetry.lock": "",
        "Makefile": "all:\n\tpoetry run python -m pytest\n",
    }
    repo.write({f"app/{name}": text for name, text in (PYTEST | files).items()})
    subprocess.run(["poetry", "run", "true"], cwd=repo.path / "app", check=True)
    (packages,) = environments.glob("*/lib/*/site-packages")
    (packages / "tools.pth").write_text(sysconfig.get_path("purelib"))
    before = snapshot(environments)
    harness = start(command, cwd="app" if command == "make" else ".")
    assert harness.reproduce().failing == ("test_calc.py::test_mean",)
    assert harness.run(fix(repo, "app/calc.py")).outcome == "passed"
    assert snapshot(environments) == before


def test_hatch_is_refused_with_a_command_to_use_instead(repo, start):
    repo.write({"hatch": f"#!/bin/sh\necho {repo.path}/own", "own/pyvenv.cfg": ""})
    (repo.path / "hatch").chmod(0o755)
    with pytest.raises(BadInput, match=f"--test '{repo.path}/own/bin/python -m pytest'"):
        start("./hatch run pytest", PYTEST)


@pytest.mark.parametrize("way", ["path", "relative path", "link", "inner worktree"])
def test_another_checkout_that_supplies_the_code_is_named(repo, cli, tmp_path, monkeypatch, way):
    check = "from calc import mean\nassert mean([2, 4]) == 3\n"
    repo.commit("Start", {"src/calc/__init__.py": CALC, "test_calc.py": check, ".gitignore": ".trees\n"})
    other = repo.path / ".trees/other" if way == "inner worktree" else repo.path.with_name("other")
    repo.git("worktree", "add", "-q", str(other))
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "calc").symlink_to(other / "src/calc")
    path = {"link": packages, "relative path": "../other/src"}.get(way, other / "src")
    monkeypatch.chdir(repo.path)
    result = fixed(cli, "--test", f"PYTHONPATH={path} python test_calc.py")
    assert result["status"] != "verified"
    assert f"{other}/src/calc/__init__.py, from another checkout" in result["detail"]


SAVED = {
    "examples": (
        "import os, calc\nfrom hypothesis import Phase, given, settings, strategies as st\n"
        "from hypothesis.database import DirectoryBasedExampleDatabase as Saved\n"
        "phases = [Phase.reuse, Phase.generate][: 1 + ('SAVE' in os.environ)]\n"
        "@settings(phases=phases, derandomize=False, deadline=None, database=Saved('.hypothesis/examples'))\n"
        "@given(st.integers(1, 9))\ndef test_it(n):\n    assert calc.mean([n]) == n\n"
    ),
    "pytest's cache": (
        "import os, calc\ndef test_it(cache):\n    n = 5 if 'SAVE' in os.environ else cache.get('my/n', 0)\n"
        "    cache.set('my/n', n)\n    assert calc.mean([n]) == n\n    cache.set('my/n', 0)\n"
    ),
}


@pytest.mark.parametrize("state", SAVED)
def test_a_failure_from_saved_state_is_there_in_every_run(repo, start, state):
    repo.commit("Start", {"calc.py": CALC, "test_calc.py": SAVED[state]})
    assert subprocess.run("SAVE=1 pytest", shell=True, cwd=repo.path, capture_output=True).returncode == 1
    before = snapshot(repo.path)
    harness = start("pytest")
    assert harness.reproduce().failing == ("test_calc.py::test_it",)
    harness.run(fix(repo))  # a pass makes the tool forget the failure
    assert harness.run(edit(repo, "+ 1)", "+ 2)")).outcome == "failed"
    assert snapshot(repo.path) == before


def test_a_database_that_a_killed_trial_left_does_not_stop_the_next(repo, start, granted):
    database = {"ENGINE": "django.db.backends.sqlite3", "TEST": {"NAME": str(granted / "test.db")}}
    test = (
        "import calc, django.test\nclass T(django.test.TestCase):\n"
        "    def test_it(self):\n        assert calc.mean([2, 4]) == 3\n"
    )
    files = {"calc.py": CALC, "tests.py": test, "settings.py": f"DATABASES = {{'default': {database}}}\n"}
    harness = start("python -m django test --settings settings", files)
    harness.reproduce()
    harness.run(doing(repo, "__import__('os').abort()"))
    assert (granted / "test.db").exists()
    assert harness.run(fix(repo)).outcome == "passed"


def test_a_database_that_dotenv_names_is_the_copys(repo, start):
    test = (
        "import sqlite3, calc\ndef test_it():\n    path = open('.env').read().partition(':///')[2]\n"
        "    sqlite3.connect(path).execute('create table t (a)')\n    assert calc.mean([2, 4]) == 3\n"
    )
    repo.commit("Start", {"calc.py": CALC, "test_calc.py": test, ".gitignore": ".env\n*.db\n"})
    harness = start("pytest", {".env": f"DATABASE_URL=sqlite:///{repo.path}/own.db", "own.db": ""})
    assert harness.run(fix(repo)).outcome == "passed"
    assert not (repo.path / "own.db").read_bytes()


@pytest.mark.parametrize("is_stored", [True, False])
def test_an_earlier_version_never_gets_an_lfs_pointer(repo, is_stored):
    digest = hashlib.sha256(b"old").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 3\n"
    repo.commit("Start", {"data.bin": pointer, "calc.py": "1\n"})
    repo.write({"data.bin": "new", "calc.py": "2\n"})
    if is_stored:
        repo.write({f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}": "old"})
    version = last_working(repo.path, lambda _: True, lambda: True)
    files = {Path(change.path).name: change.after for change in version.changes}
    assert files == {"calc.py": b"1\n"} | ({"data.bin": b"old"} if is_stored else {})


CLIENT = 'class Client:\n    """For a test (of an app)."""\n    def get(self):\n        assert self\n'


@pytest.mark.parametrize(
    ("name", "code", "front", "is_test"),
    [
        ("web/test.py", CLIENT, "from .test import Client as Client", False),
        ("web/test_client.py", CLIENT, "from web import test_client", False),
        ("web/test.py", "class TestReply(Reply):\n\n    __test__ = False\n", "from . import test", False),
        ("web/test.py", "class TestReply(Checks):\n    pass\n", "from . import test", True),
        ("web/test.py", CLIENT, "", True),
        ("web/test.py", CLIENT, "from .test import *", True),
        ("web/test.py", CLIENT, "from other.test import Client", True),
        ("web/test.py", f"{CLIENT}def test_get(): pass\n", "from .test import Client", True),
        ("web/test.py", f"{CLIENT}assert Client().get()\n", "from .test import Client", True),
        ("web/test_helpers.py", CLIENT, "from .test_helpers import Client", True),
        ("tests/test.py", CLIENT, "from .test import Client", True),
    ],
)
def test_a_module_that_its_package_offers_is_no_test(repo, name, code, front, is_test):
    repo.write({name: code, Path(name).with_name("__init__.py"): front})
    assert is_test_file(repo.path, name) == is_test
