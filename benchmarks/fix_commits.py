"""Real bugs from a project's history: the parent's code with the fix commit's tests.

python benchmarks/fix_commits.py CLONES [NAME...]    prints the list of commits; CLONES holds the projects

The rule that picks them looks at no result of fixvote's. Newest first, a commit is taken if it is no merge,
its message speaks of a fix, and it changes both a file of tests and other code. Its changed test files must
fail before the fix and pass after it (`holds_up`). The list has, of each project in projects.py:

- the 6 newest small fixes, which add and remove up to 5 lines of that other code, counted together;
- the 3 newest larger fixes, of 6 to 40 lines.

Either kind ends early once 8 commits in a row do not hold up, as older tests rarely run with today's tools.
No commit of semver's meets the rule on messages, so that project is spared it.
"""

import ast
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from projects import PROJECTS, Project, project_of

from fixvote.source.functions import Function, find_functions
from fixvote.source.roles import is_test_path
from fixvote.support.git import git

FIX = re.compile(r"(?i)\b(fix|bug|regression|crash|correct|incorrect|wrong|handle|issue|clos(es|ing)\b)")
SMALL = range(1, 6)
TAKEN = {SMALL: 6, range(6, 41): 3}  # commits of each project, by their changed lines
MOST_REFUSED = 8
COMMITS = Path(__file__).with_name("end_to_end_commits.txt")


@dataclass(frozen=True)
class FixCommit:
    repo: Path
    commit: str
    code_paths: tuple[str, ...]  # the source files that it changes outside the tests
    test_paths: tuple[str, ...]  # everything that it changes among the tests

    @property
    def project(self) -> Project:
        return project_of(self.repo)

    @property
    def test_files(self) -> list[str]:
        return [path for path in self.test_paths if re.search(self.project.tools.test_file, path)]

    @property
    def changed_lines(self) -> int:
        return sum(int(count) for line in self.diff("--numstat").splitlines() for count in line.split()[:2])

    def diff(self, *options: str) -> str:
        """Of the code, without the tests."""
        return _text(
            self.repo, "show", "--no-renames", "--format=", *options, self.commit, "--", *self.code_paths
        )

    def versions(self, path: str) -> tuple[str, str]:
        """A file before and after the commit; empty where it does not exist."""
        before, after = (git(self.repo, "show", f"{self.commit}{at}:{path}") or b"" for at in ("^", ""))
        return before.decode(errors="replace"), after.decode(errors="replace")


def read_commit(repo: Path, commit: str) -> FixCommit:
    return next(_log(repo, "-1", commit))[0]


def listed(commits: Path, repos: Sequence[Path]) -> Iterator[FixCommit]:
    """The listed commits that these clones have. Each line is a project's address and a hash."""
    clones = {repo.name: repo for repo in repos}
    for line in commits.read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            address, commit = line.split()
            if repo := clones.get(address.rpartition("/")[2]):
                yield read_commit(repo, commit)


def fixes(repo: Path) -> Iterator[FixCommit]:
    """The commits that pass the rules that need no run."""
    for fix, message in _log(repo, "HEAD"):
        if (fix.project.any_message or FIX.search(message)) and fix.code_paths and fix.test_files:
            yield fix


def one_function_fixes(repo: Path) -> Iterator[tuple[FixCommit, Function]]:
    """Those that change one Python function, and at most the imports. Each with the function as it was."""
    for fix in fixes(repo):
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
    fix.project.install(folder)
    return fix.project.tools.command(folder, fix.test_files)


def set_code(fix: FixCommit, folder: Path, *, fixed: bool) -> None:
    source = fix.commit if fixed else f"{fix.commit}^"
    _text(folder, "restore", "--staged", "--worktree", "--source", source, "--", *fix.code_paths)


def holds_up(fix: FixCommit, folder: Path, command: str) -> bool:
    """Whether, here and today, the tests fail on the bug and pass on the maintainer's fix."""

    def passes_when(*, fixed: bool) -> bool:
        set_code(fix, folder, fixed=fixed)
        return passes(folder, command)

    return passes_when(fixed=True) and not passes_when(fixed=False)


def passes(folder: Path, command: str, seconds: float = 60) -> bool:
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_ADDOPTS": "-x -p no:cacheprovider"}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, shell=True, cwd=folder, env=env, start_new_session=True, **quiet) as run:
        try:
            return run.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)


def _holding_up(commits: Iterable[FixCommit]) -> Iterator[FixCommit]:
    refused = 0
    for fix in commits:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, fix.repo.name)
            refused = 0 if holds_up(fix, folder, prepare(fix, folder)) else refused + 1
        if not refused:
            yield fix
        elif refused == MOST_REFUSED:
            return


def _log(repo: Path, *revisions: str) -> Iterator[tuple[FixCommit, str]]:
    suffix = project_of(repo).tools.suffix
    options = ["--no-merges", "--no-renames", "--name-status", "--format=%x01%H%x02%B%x02"]
    for entry in _text(repo, "log", *options, *revisions).split("\x01")[1:]:
        commit, message, listing = entry.split("\x02")
        changed = [line.split("\t") for line in listing.splitlines() if line]
        tests = tuple(path for status, path in changed if is_test_path(path) and status != "D")
        code = tuple(path for _, path in changed if path.endswith(suffix) and not is_test_path(path))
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


def main() -> None:
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    for name in sys.argv[2:] or PROJECTS:
        repo = Path(sys.argv[1], name).resolve()
        print(
            f"# {name} ({PROJECTS[name].split}), up to {_text(repo, 'rev-parse', '--short', 'HEAD').strip()}"
        )
        for sizes, count in TAKEN.items():
            for fix in islice(_holding_up(f for f in fixes(repo) if f.changed_lines in sizes), count):
                print(f"https://github.com/{fix.project.address} {fix.commit}", flush=True)


if __name__ == "__main__":
    main()
