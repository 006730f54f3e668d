"""Fixtures for tests that run a project's own tests."""

import contextlib
import os
import sys
import time
from pathlib import Path

import pytest

from fixvote.runners.harness import Harness
from fixvote.sandbox.policy import Access


@pytest.fixture(autouse=True)
def quick_pytest(monkeypatch):
    """`python` and `pytest` are this environment's, without the plugins that slow their start."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def start(repo):
    """Write files to the repository and open a harness on it."""
    with contextlib.ExitStack() as stack:

        def start(command, files=None, *, cwd=".", seconds=300, **options):
            repo.write(files or {})
            granted = os.environ.get("FIXVOTE_ALLOW_WRITE")
            options.setdefault("access", Access(write=[granted] if granted else []))
            deadline = time.monotonic() + seconds
            return stack.enter_context(
                Harness(repo.path, repo.path / cwd, command, deadline=deadline, **options)
            )

        yield start
