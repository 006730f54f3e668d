"""The start of a warm server. Like the probe, this folder runs in the user's Python (3.8 or later).

The user's command runs as usual up to a fork point, and then forks for each trial. The point is either just
before the first test, or just before one of the files that candidates change is imported.
"""

from __future__ import annotations

import sys
from importlib.machinery import SourceFileLoader

from fixvote_calls import CALLS, project_file
from fixvote_forks import SERVER, claim, serve
from fixvote_sharing import watch_sharing
from fixvote_trial import TRIAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def start(after_import: dict[str, Any]) -> None:
    """`after_import` is the probe's table of functions to call once a module is loaded."""
    after_import["_pytest.config"] = _add_pytest_plugin
    after_import["unittest.runner"] = _take_over_unittest
    # Without bytecode, each fork would compile every file that it imports. This folder is fixvote's own.
    sys.pycache_prefix, sys.dont_write_bytecode = SERVER["bytecode"], False
    get_code = SourceFileLoader.get_code

    def fork_and_get_code(loader: Any, name: str) -> Any:
        path = not TRIAL.has_begun and project_file(loader.path)
        if path:
            CALLS.start_once()
            if path in SERVER["before"] and claim():
                serve(swaps_code=False)
        return get_code(loader, name)

    SourceFileLoader.get_code = fork_and_get_code  # type: ignore[assignment]
    watch_sharing()


def _add_pytest_plugin(config: Any) -> None:
    config.default_plugins = (*config.default_plugins, "fixvote_warm_pytest")


def _take_over_unittest(runner: Any) -> None:
    from fixvote_warm_unittest import take_over

    take_over(runner)
