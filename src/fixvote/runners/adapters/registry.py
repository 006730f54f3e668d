"""Every adapter, and what all of them together know."""

import re
from pathlib import Path

from fixvote.runners.adapters import cargo, go, gradle, maven, shell
from fixvote.runners.adapters.javascript import jest, mocha, node, vitest
from fixvote.runners.adapters.python import django, pytest, unittest
from fixvote.runners.adapters.runner import Runner

RUNNERS: tuple[Runner, ...] = (
    pytest.Pytest(),
    unittest.Unittest(),
    django.Django(),
    jest.Jest(),
    mocha.Mocha(),
    node.Node(),
    vitest.Vitest(),
    cargo.Cargo(),
    go.Go(),
    maven.Maven(),
    gradle.Gradle(),
    shell.Shell(),  # its guess, a Makefile, usually wraps one of the others, so it comes last
)
TELLTALES = "|".join(runner.telltales for runner in RUNNERS if runner.telltales)


def is_settings_file(path: Path) -> bool:
    return any(re.fullmatch(runner.settings, path.name) for runner in RUNNERS)


def variable_for_callers(path: str) -> str:
    return next(filter(None, (runner.for_callers(path) for runner in RUNNERS)), "")
