"""Doubts about a diff that changes the tests, or how they run. No candidate of fixvote's own does."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from fixvote.proof.doubts.doubt import Doubt
from fixvote.runners.adapters.registry import is_settings_file
from fixvote.source.matching import common_ends
from fixvote.source.patch import Change
from fixvote.source.revision import revisions_of
from fixvote.source.roles import without_tests

_SCRIPT = re.compile(r"(?:^|[;&|(]|\b(?:python[\d.]*|sh|bash|node|ruby|php) )\s*([\w./-]{1,200})")


def meddling(
    changes: Sequence[Change], tests: Collection[Change], root: Path, cwd: Path, command: str
) -> tuple[Doubt, ...]:
    """`tests` are those of the changes that are to test files."""
    named = {(cwd / word).resolve() for word in _SCRIPT.findall(command)}
    doubts = []
    for change in changes:
        line = common_ends(change.before.splitlines(), change.after.splitlines())[0] + 1
        path = change.path.relative_to(root).as_posix()
        if change in tests:
            verb = "adds" if change.creates else "deletes" if change.deletes else "edits"
            doubts.append(Doubt("edits_a_test", path, line, f"the patch {verb} this test file"))
        elif inline := _edited_tests(change):
            # A test among a file's own code, as in Rust, cannot be held as it was.
            doubts.append(Doubt("passes_by_editing_a_test", path, line, f"it edits the test {inline[0]}"))
        elif change.path in named or is_settings_file(change.path):
            detail = "this file may decide what the command checks"
            doubts.append(Doubt("changes_the_test_setup", path, line, detail))
    return tuple(doubts)


def _edited_tests(change: Change) -> list[str]:
    return [
        was.name
        for revision in revisions_of([change])
        for was, _ in revision.functions
        if not without_tests([was], revision.before)
    ]
