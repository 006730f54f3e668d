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


def has_plugin_for(path: Path) -> bool:
    """Whether the code in this file can be recorded as it runs, and tried in a warm process."""
    return any(path.suffix in runner.plugin_for for runner in RUNNERS)
