import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from fixvote.cli import run
from tests.support.fixing import CALC, CHECK
from tests.support.models import ScriptedModel
from tests.support.repos import Repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Downloaded models stay shared between tests, although each test has its own cache folder.
os.environ.setdefault(
    "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface").expanduser())
)
# `make test` installs Bun, Jest, Mocha, TypeScript and Vitest there.
os.environ["PATH"] = f"{Path(__file__).parent}/tools/node_modules/.bin{os.pathsep}{os.environ['PATH']}"
# With an empty cache, Go would compile its standard library in every test.
os.environ.setdefault(
    "GOCACHE", str(Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "go-build").expanduser())
)


@pytest.fixture(autouse=True)
def isolated_user(tmp_path_factory, monkeypatch):
    """No test sees the user's caches, settings, keys or git configuration."""
    home = tmp_path_factory.mktemp("user")
    for name in list(os.environ):
        if name.startswith(("FIXVOTE_", "OPENAI_", "ANTHROPIC_", "OLLAMA_", "AZURE_OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def granted(tmp_path, monkeypatch):
    """A folder outside the project that runs may write to, where a test can see what they did."""
    (folder := tmp_path.resolve() / "granted").mkdir()
    monkeypatch.setenv("FIXVOTE_ALLOW_WRITE", str(folder))
    return folder


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "project")


@pytest.fixture
def project(repo, monkeypatch):
    """A repository with one bug and a script that fails on it; the current folder."""
    repo.commit("Add calc", {"calc.py": CALC, "test_calc.py": CHECK})
    monkeypatch.chdir(repo.path)
    return repo


@pytest.fixture
def cli(capfd):
    def call(*args):
        status = run(args)
        return (status, *capfd.readouterr())

    return call


@pytest.fixture
def answers(monkeypatch):
    """Makes every run use a scripted model. Replays and templates are off, unless a test asks."""

    def install(script):
        model = ScriptedModel(script)
        monkeypatch.setattr("fixvote.search.resources.open_model", lambda *_: model)
        monkeypatch.setenv("FIXVOTE_REPLAY", "false")
        monkeypatch.setenv("FIXVOTE_TEMPLATES", "false")
        return model

    return install
