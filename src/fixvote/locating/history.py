"""What git knows about recent changes."""

import re
from collections import Counter
from functools import cache, cached_property

from fixvote.errors import BadInput
from fixvote.locating.project import Project
from fixvote.source.files import decode_source
from fixvote.source.functions import functions_of, parse_file
from fixvote.source.statements import statements_of
from fixvote.source.targets import Target
from fixvote.support.git import git

_COMMITS_SEARCHED = 150
_RECENT_COMMITS = 3
_NAMES_ONLY = ("--name-only", "--no-renames", "--relative", "-z")


class History:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._changed_since = cache(self._read_changed)
        self._code_at = cache(self._read_code)

    def age(self, target: Target) -> int | None:
        """0 for an uncommitted change, 1 for a change in the last commit, and None for an old one."""
        if self.is_new(target):
            return 0
        path, function = self._project.path_of(target), target.function
        for age in range(_RECENT_COMMITS + 1):
            if path in self._changed_since(age):
                old = self._code_at(age, path, function.is_statement)
                if old is not None and function.code not in old:
                    return age
        return None

    def is_new(self, target: Target) -> bool:
        """Whether the target's file has never been committed."""
        return self._project.path_of(target) in self._new_paths

    def commits_with_test(self, target: Target) -> int:
        """How many recent commits changed both the target's file and the failing test's."""
        return self._changed_with_test[self._project.path_of(target)]

    @cached_property
    def _new_paths(self) -> set[str]:
        untracked = self._paths("ls-files", "--others", "--exclude-standard", "-z")
        # Unlike a comparison with HEAD, this works before the first commit.
        return untracked | self._paths("diff", "--cached", "--diff-filter=A", *_NAMES_ONLY)

    @cached_property
    def _changed_with_test(self) -> Counter[str]:
        log = self._git("log", f"-{_COMMITS_SEARCHED}", "--no-merges", "--format=%x01", *_NAMES_ONLY)
        commits = [re.findall(r"[^\0\n]+", entry) for entry in log.decode(errors="replace").split("\x01")]
        return Counter(path for paths in commits if self._project.test_path in paths for path in paths)

    def _read_changed(self, age: int) -> set[str]:
        return self._paths("diff", *_NAMES_ONLY, f"HEAD~{age}", "--")

    def _read_code(self, age: int, path: str, of_statements: bool) -> set[str] | None:
        try:
            file = decode_source(self._git("show", f"HEAD~{age}:./{path}"), path)
            return {
                part.code for part in (statements_of if of_statements else functions_of)(parse_file(file))
            }
        except BadInput:
            return None

    def _paths(self, *arguments: str) -> set[str]:
        return set(self._git(*arguments).decode(errors="replace").split("\0"))

    def _git(self, *arguments: str) -> bytes:
        return git(self._project.root, *arguments) or b""
