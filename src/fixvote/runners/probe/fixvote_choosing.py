"""Changing which tests pytest runs, for the guard and for runs that must reach their end."""

from __future__ import annotations

import glob
import os
from typing import Any

from fixvote_records import SETTINGS, read_bytes, record

# These options run only the tests that failed last time, or that a plugin takes to be affected.
_REMEMBERING = ("lf", "stepwise", "stepwise_skip", "testmon")


def choose_tests(config: Any) -> None:
    """Filters by marker, `--ignore` and `--deselect` always stay, since they may keep harmful tests out."""
    option, default = config.option, _default_paths(config)
    given = [os.path.abspath(path) for path in config.args]
    is_narrowed = any(getattr(option, name, False) for name in (*_REMEMBERING, "keyword", "maxfail"))
    record(narrowed=bool(is_narrowed or not all(_is_under(path, given) for path in default)))
    if SETTINGS["keep_going"]:
        option.maxfail, option.continue_on_collection_errors = 0, True
        vars(option).update({name: False for name in _REMEMBERING if hasattr(option, name)})
    if SETTINGS["widen"] and not option.pyargs:
        files = dict.fromkeys(path.partition("::")[0] for path in given)
        option.keyword = ""
        config.args = [*default, *(path for path in files if not _is_under(path, default))]


def is_collected(name: str) -> bool:
    """Whether pytest needs to look into this file, class or function. Collecting can take seconds."""
    only, inner = SETTINGS["only"], (f"{name}::", f"{name}[")
    if name in SETTINGS["without"]:
        return False
    return not only or any(test == name or test.startswith(inner) for test in only)


def order_tests(items: list[Any]) -> None:
    if SETTINGS["without"]:
        items[:] = [item for item in items if item.nodeid not in SETTINGS["without"]]
    record(collected=len(items))
    if SETTINGS["only"]:
        only = set(SETTINGS["only"])
        items[:] = [item for item in items if item.nodeid in only]
    if SETTINGS["first"]:
        # Whole files move, and the sort is stable, so the tests of one file keep their order.
        ranks = {path: _rank(path) for path in {str(item.fspath) for item in items}}
        items.sort(key=lambda item: ranks[str(item.fspath)])


def _default_paths(config: Any) -> list[str]:
    here = os.getcwd()
    patterns = config.getini("testpaths") if str(config.rootdir) == here else ()
    found = [path for pattern in patterns for path in sorted(glob.glob(pattern, recursive=True))]
    return [os.path.abspath(path) for path in found] or [here]


def _is_under(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(folder.rstrip("/") + "/") for folder in folders)


def _rank(path: str) -> list[bool]:
    text = read_bytes(path) if os.path.isfile(path) else b""
    return [not any(word.encode() in text for word in words) for words in SETTINGS["first"]]
