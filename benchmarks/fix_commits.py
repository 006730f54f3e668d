"""Real bugs from a Python project's history: the parent's code with the fix commit's tests.

The rule that picks them looks at no result of fixvote's. Newest first, a commit is taken if it is no merge,
its message speaks of a fix, it changes a file of tests, and of the other Python code it changes one function
and at most the imports. Its changed test files must fail before the fix and pass after it (`holds_up`).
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

from fixvote.git import git
from fixvote.source.functions import Function, find_functions
from fixvote.source.roles import is_test_path

FIX = re.compile(r"(?i)\b(fix|bug|regression|crash|correct|incorrect|wrong|handle|issue|clos(es|ing)\b)")


@dataclass(frozen=True)
class FixCommit:
    repo: Path
    commit: str
    path: str
    buggy: Function
    fixed: Function
    test_paths: tuple[str, ...]  # everything that the commit changes among the tests

    @property
    def test_files(self) -> list[str]:
        return [path for path in self.test_paths if re.search(r"(^|/)test_\w+\.py$", path)]


def fix_commits(repo: Path, part: str, revision: str = "HEAD") -> Iterator[FixCommit]:
    """The commits of one part, "report" or "tune", that pass the rule as far as it needs no test run."""
    options = ["--no-merges", "--no-renames", "--name-status", "--format=%x01%H%x02%B%x02"]
    for entry in _text(repo, "log", *options, revision).split("\x01")[1:]:
        commit, message, listing = entry.split("\x02")
        if (int(commit[-1], 16) % 2 == 0) != (part == "report") or not FIX.search(message):
            continue
        changed = [line.split("\t") for line in listing.splitlines() if line]
        tests = tuple(path for status, path in changed if is_test_path(path) and status != "D")
        code = [(status, path) for status, path in changed if path.endswith(".py") and not is_test_path(path)]
        if tests and len(code) == 1 and code[0][0] == "M":
            path = code[0][1]
            pair = _one_function(*(_text(repo, "show", f"{at}:{path}") for at in (f"{commit}^", commit)))
            if pair and (fix := FixCommit(repo, commit, path, *pair, tests)).test_files:
                yield fix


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

    def status() -> int | None:
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_ADDOPTS": "-x -p no:cacheprovider"}
        try:
            argv = ["sh", "-c", f"exec env {command}"]
            return subprocess.run(argv, cwd=folder, env=env, capture_output=True, timeout=60).returncode
        except subprocess.TimeoutExpired:
            return None

    _text(folder, "restore", "--source", fix.commit, "--", fix.path)
    passes = status() == 0
    _text(folder, "restore", "--", fix.path)
    return passes and status() != 0


def _one_function(before: str, after: str) -> tuple[Function, Function] | None:
    """The innermost function outside which the two versions differ only in imports, comments or layout."""
    old, new = find_functions(before, "python"), find_functions(after, "python")
    if [function.name for function in old] != [function.name for function in new]:
        return None
    try:
        for buggy, fixed in reversed(list(zip(old, new, strict=True))):
            patched = before[: buggy.start] + after[fixed.start : fixed.end] + before[buggy.end :]
            if buggy.code != fixed.code and _shape(before) != _shape(patched) == _shape(after):
                return buggy, fixed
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
