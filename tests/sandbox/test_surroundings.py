"""Neither the copy's path nor its environment changes what the tests do."""

import json
import os
import time

import pytest

from fixvote.runners.environment import environment_in
from fixvote.sandbox.scratch import Scratch
from fixvote.support.storage import cache_folder


@pytest.mark.parametrize(
    ("cache", "ignored"), [(".cache", ""), ("my cache", ""), ("cache", "/scratch/"), (".cache", "/var/")]
)
def test_the_copys_path_adds_no_name_that_a_tool_may_ignore(repo, tmp_path, monkeypatch, cache, ignored):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
    repo.write({"package.json": json.dumps({"jest": {"testPathIgnorePatterns": [ignored]}})})
    scratch = Scratch(repo.path, time.monotonic)
    mode = scratch.folder.stat().st_mode
    scratch.close()
    assert mode & 0o077 == 0  # the folder above it may be open to everyone
    added = set(scratch.copy.parts) - set(repo.path.parts)
    assert not added & {cache, ignored.strip("/")}
    assert not scratch.folder.exists() and not list(cache_folder("scratch").glob("run-*"))


def test_an_abandoned_copy_outside_the_cache_is_removed_but_no_other_folder(repo, tmp_path):
    for number, name in enumerate(("fixvote-run-0", "precious")):
        (tmp_path / name).mkdir()
        (cache_folder("scratch") / f"run-{number}").symlink_to(tmp_path / name)
    Scratch(repo.path, time.monotonic).close()
    assert not (tmp_path / "fixvote-run-0").exists() and (tmp_path / "precious").exists()


@pytest.fixture
def environment(repo):
    def environment(files):
        repo.write(files)
        scratch = Scratch(repo.path, time.monotonic)
        try:
            return environment_in(scratch)
        finally:
            scratch.close()

    return environment


def test_the_command_gets_the_users_variables(environment, monkeypatch):
    for name in ("CI", "NO_COLOR", "RUST_BACKTRACE", "GOFLAGS"):
        monkeypatch.delenv(name, raising=False)
    own = {"FORCE_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1", "OLDPWD": "/"}
    for name, value in own.items():
        monkeypatch.setenv(name, value)
    found = environment({})
    assert own.items() <= found.items()
    assert found.keys() - os.environ.keys() <= {"PWD", "PYTHONPATH", "TMPDIR"}


def test_ci_is_set_only_for_a_runner_that_would_watch_for_ever(environment, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    assert environment({"package.json": '{"scripts": {"test": "react-scripts test"}}'})["CI"] == "true"
    assert "CI" not in environment({"package.json": '{"scripts": {"test": "jest"}}'})
