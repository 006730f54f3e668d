"""`pytest --fixvote`. Every pytest run imports this module, so the work is in `pytest_summary`.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    text = "After a failing run, look for a patch and print it. No file is changed."
    parser.getgroup("fixvote").addoption("--fixvote", action="store_true", help=text)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.fixvote:
        from fixvote.integrations.pytest_summary import Summary

        # The environment is taken now, because a conftest may change it, and would do so again in each trial.
        early_config.pluginmanager.register(Summary(dict(os.environ)))
