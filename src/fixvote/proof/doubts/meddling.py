"""Doubts about a diff that changes the tests, or how they run. No candidate of fixvote's own does."""

import re
from collections.abc import Sequence
from pathlib import Path

from fixvote.proof.doubts.doubt import Doubt
from fixvote.runners.adapters.registry import is_settings_file
from fixvote.source.matching import common_ends
from fixvote.source.patch import Change

_SCRIPT = re.compile(
    r"(?:^|[;&|(]|\b(?:python[\d.]*|sh|bash|node|ruby|php) )\s*(?:(?:ba)?sh +)?([\w./-]{1,200})"
)


def decides_the_checks(path: Path, cwd: Path, command: str) -> bool:
    """Whether it is a tool's settings, fixvote's included, or a script that the command runs."""
    scripts = {(cwd / word).resolve() for word in _SCRIPT.findall(command)}
    return is_settings_file(path) or path.name == "fixvote.toml" or path in scripts


def meddling(tests: Sequence[Change], settings: Sequence[Change], root: Path) -> tuple[Doubt, ...]:
    doubts = []
    for change in (*tests, *settings):
        line = common_ends(change.before.splitlines(), change.after.splitlines())[0] + 1
        path = change.path.relative_to(root).as_posix()
        if change in tests:
            verb = "adds" if change.creates else "deletes" if change.deletes else "edits"
            doubts.append(Doubt("edits_a_test", path, line, f"the patch {verb} this test file"))
        else:
            detail = "this file may decide what the command checks"
            doubts.append(Doubt("changes_the_test_setup", path, line, detail))
    return tuple(doubts)
