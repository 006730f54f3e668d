"""Real bugs from a Python project's history: the parent's code with the fix commit's tests.

The rules that pick them look at no result of fixvote's. Newest first, a commit is taken if it is no merge,
its message speaks of a fix, and it changes both a file of tests and other Python code. Its changed test files
must fail before the fix and pass after it (`holds_up`). Then one of two bounds applies to that other code:

- `small_fixes`: at most 40 lines are added and removed, in any files;
- `one_function_fixes`: one function changes, and at most the imports.

Commits whose hash ends in an even digit are for reporting, and the others for tuning.
"""

import ast
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fixvote.source.functions import Function, find_functions
from fixvote.source.roles import is_test_path
from fixvote.support.git import git

FIX = re.compile(r"(?i)\b(fix|bug|regression|crash|correct|incorrect|wrong|handle|issue|clos(es|ing)\b)")
MOST_LINES = 40


@dataclass(frozen=True)
class FixCommit:
    repo: Path
    commit: str
    code_paths: tuple[str, ...]  # the Python files that it changes outside the tests
    test_paths: tuple[str, ...]  # everything that it changes among the tests

    @property
    def test_files(self) -> list[str]:
        return [path for path in self.test_paths if re.search(r"(^|/)test_\w+\.py$", path)]

    def versions(self, path: str) -> tuple[str, str]:
        """A file before and after the commit; empty where it does not exist."""
        before, after = (git(self.repo, "show", f"{self.commit}{at}:{path}") or b"" for at in ("^", ""))
        return before.decode(errors="replace"), after.decode(errors="replace")


def read_commit(repo: Path, commit: str) -> FixCommit:
    return next(_log(repo, "-1", commit))[0]


def small_fixes(repo: Path, part: str) -> Iterator[FixCommit]:
    for fix in _fixes(repo, part):
        counts = _text(
            repo, "show", "--numstat", "--no-renames", "--format=", fix.commit, "--", *fix.code_paths
        )
        if sum(int(count) for line in counts.splitlines() for count in line.split()[:2]) <= MOST_LINES:
            yield fix


def one_function_fixes(repo: Path, part: str | None) -> Iterator[tuple[FixCommit, Function]]:
    """Each with the function as it was before."""
    for fix in _fixes(repo, part):
        if len(fix.code_paths) == 1 and (buggy := _one_function(*fix.versions(fix.code_paths[0]))):
            yield fix, buggy


def prepare(fix: FixCommit, folder: Path) -> str:
    """Check the bug out in a new folder, where no ref leads to later history. Returns the test command."""
    folder.mkdir(parents=True)
    _text(folder, "init", "-q", "-b", "main")
    objects = _text(fix.repo, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (folder / ".git/objects/info/alternates").write_text(objects)
    _text(folder, "reset", "-q", "--hard", f"{fix.commit}^")
    _text(folder, "restore", "--source", fix.commit, "--", *fix.test_paths)
    layout = "PYTHONPATH=src " if (folder / "src").is_dir() else ""
    return layout + shlex.join([sys.executable, "-m", "pytest", *fix.test_files])


def holds_up(fix: FixCommit, folder: Path, command: str) -> bool:
    """Whether, here and today, the tests fail on the bug and pass on the maintainer's fix."""

    def passes_at(commit: str) -> bool:
        _text(folder, "restore", "--staged", "--worktree", "--source", commit, "--", *fix.code_paths)
        return passes(folder, command)

    return passes_at(fix.commit) and not passes_at(f"{fix.commit}^")


def passes(folder: Path, command: str) -> bool:
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_ADDOPTS": "-x -p no:cacheprovider"}
    try:
        argv = ["sh", "-c", f"exec env {command}"]
        return subprocess.run(argv, cwd=folder, env=env, capture_output=True, timeout=60).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def _fixes(repo: Path, part: str | None) -> Iterator[FixCommit]:
    """The commits of one part ("report", "tune", or None for both) that pass the rules that need no run."""
    for fix, message in _log(repo, "HEAD"):
        in_part = not part or (int(fix.commit[-1], 16) % 2 == 0) == (part == "report")
        if in_part and FIX.search(message) and fix.code_paths and fix.test_files:
            yield fix


def _log(repo: Path, *revisions: str) -> Iterator[tuple[FixCommit, str]]:
    options = ["--no-merges", "--no-renames", "--name-status", "--format=%x01%H%x02%B%x02"]
    for entry in _text(repo, "log", *options, *revisions).split("\x01")[1:]:
        commit, message, listing = entry.split("\x02")
        changed = [line.split("\t") for line in listing.splitlines() if line]
        tests = tuple(path for status, path in changed if is_test_path(path) and status != "D")
        code = tuple(path for _, path in changed if path.endswith(".py") and not is_test_path(path))
        yield FixCommit(repo, commit, code, tests), message


def _one_function(before: str, after: str) -> Function | None:
    """The innermost function outside which the two versions differ only in imports, comments or layout."""
    old, new = find_functions(before, "python"), find_functions(after, "python")
    if [function.name for function in old] != [function.name for function in new]:
        return None
    try:
        for buggy, fixed in reversed(list(zip(old, new, strict=True))):
            patched = before[: buggy.start] + after[fixed.start : fixed.end] + before[buggy.end :]
            if buggy.code != fixed.code and _shape(before) != _shape(patched) == _shape(after):
                return buggy
    except SyntaxError:
        pass
    return None


def _shape(code: str) -> list[str]:
    return [
        ast.dump(node) for node in ast.parse(code).body if not isinstance(node, ast.Import | ast.ImportFrom)
    ]


def _text(repo: Path, *args: str) -> str:
    output = git(repo, *args)
    if output is None:
        raise SystemExit(f"git {' '.join(args)} failed in {repo}")
    return output.decode(errors="replace")
