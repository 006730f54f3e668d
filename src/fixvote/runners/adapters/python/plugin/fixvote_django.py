"""Keeping Django's test runner from asking a question that nobody can answer."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def never_prompt(module: Any) -> None:
    """As `--noinput` does, under any command: a stopped trial leaves its test database behind."""
    set_up = module.DiscoverRunner.setup_databases

    def setup_databases(runner: Any, **options: Any) -> Any:
        runner.interactive = False
        return set_up(runner, **options)

    module.DiscoverRunner.setup_databases = setup_databases
