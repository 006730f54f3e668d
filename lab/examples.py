"""Bugs whose fix is known, as the templates see them. Making one runs no test."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.proposals.templates.neighbours import nearest_first, within_limit
from fixvote.proposals.templates.work import Work
from fixvote.source.bug import Bug
from fixvote.source.files import decode_source
from fixvote.source.functions import find_functions, functions_in
from fixvote.source.keys import plain_tokens
from fixvote.source.languages import language_of
from fixvote.source.matching import diff
from fixvote.source.revision import counterpart
from fixvote.source.roles import is_test_path
from fixvote.source.statements import innermost, statements_in
from fixvote.support.git import git
from lab import bugs

_MOST_LINES = 5
_SPARE = re.compile(r"""(?:^|\s)(?:#|//) .*|[\s"'(),;\\]+?""")
_LANGUAGES = ("python", "typescript", "javascript", "java", "rust")
_HUMANEVAL = {
    "python": "python",
    "js": "javascript",
    "java": "java",
    "go": "go",
    "rust": "rust",
    "cpp": "cpp",
}


@dataclass(frozen=True)
class Example:
    name: str
    project: str
    kind: str  # "fix", "slip" or "exercise"
    bug: Bug
    fixed: str
    file_text: str
    repo: Path | None = None
    commit: str = ""  # that has the other files as the bug's user had them
    path: str = ""
    earlier: Sequence[Precedent] = ()
    edited: Sequence[int] = ()  # the lines that the user has just written
    work: Work | None = None

    @cached_property
    def lines(self) -> list[int]:
        """Those that the fix changes."""
        return _changed_lines(self.bug.code, self.fixed)[0]

    def project_text(self) -> str:
        if not self.repo:
            return ""
        entries = (
            line.split(None, 4) for line in git_text(self.repo, "ls-tree", "-rl", self.commit).splitlines()
        )
        blobs = {name: (blob, int(size)) for _, _, blob, size, name in entries if size.isdigit()}
        near = within_limit({name: blobs[name][1] for name in nearest_first(self.path, list(blobs))})
        return git_text(self.repo, "show", *(blobs[name][0] for name in near)) if near else ""

    def is_right(self, code: str) -> bool:
        """The same tokens, apart from comments, docstrings, quotes and spare brackets."""
        language = self.bug.language
        return letters(code) == letters(self.fixed) and (
            plain_tokens(code, language) == plain_tokens(self.fixed, language)
        )


@lru_cache(maxsize=256)
def letters(code: str) -> str:
    """For a quick first comparison. It leaves out comments, and what may be spelled in another way."""
    return _SPARE.sub("", code)


def mined_fixes(repo: Path) -> Iterator[Example]:
    """The fixes of one function that change at most five lines, newest first."""
    pool = Pool.open(repo)
    for fixes in map(pool.precedents, _LANGUAGES):
        functions = Counter(past.commit for past in fixes)
        for place, past in enumerate(fixes):
            if functions[past.commit] == 1 and _changed_lines(past.buggy, past.fixed)[1] <= _MOST_LINES:
                path, parent = past.id.partition(":")[2].partition("::")[0], f"{past.commit}^"
                owner = past.id.partition("::")[2].rpartition(".")[0]
                yield Example(
                    *(past.id, repo.name, "fix"),
                    Bug(past.language, past.buggy, test=_new_test_lines(repo, str(past.commit)), owner=owner),
                    *(past.fixed, git_text(repo, "show", f"{parent}:{path}"), repo, parent, path),
                    [other for other in fixes[place + 1 : place + 401] if other.buggy != past.buggy],
                )


def slips(repo: Path, project: bugs.Project) -> Iterator[Example]:
    """One for each function or statement that a slip lies in."""
    for slip in project.bugs:
        for path in filter(language_of, dict.fromkeys(edit.path for edit in slip.slip)):
            right = data = git(repo, "show", f"{slip.commit}:{path}") or b""
            for edit in sorted((e for e in slip.slip if e.path == path), key=lambda edit: -edit.start):
                data = data[: edit.start] + edit.text.encode() + data[edit.end :]
            versions = (git(repo, "show", f"{slip.commit}^:{path}") or b"", data, right)
            old, file, mended = (decode_source(version, repo / path) for version in versions)
            was, now, then = ([*functions_in(each), *statements_in(each)] for each in (old, file, mended))
            written = _changed_lines(file.text, old.text)[0]
            places = (innermost(now, line) for line in _changed_lines(file.text, mended.text)[0])
            for place in filter(None, dict.fromkeys(places)):
                if (fixed := counterpart(place, then)) and fixed.code != place.code:
                    before, test = counterpart(place, was), _new_test_lines(repo, slip.commit)
                    first, last = place.start_line, place.end_line
                    yield Example(
                        *(slip.name, project.name, "slip"),
                        Bug(
                            file.language,
                            place.code,
                            "",
                            test,
                            owner=place.owner,
                            before=before.code if before else "",
                        ),
                        *(fixed.code, file.text, repo, slip.commit, path),
                        edited=sorted({line - first + 1 for line in written if first <= line <= last}),
                        work=Work.between(
                            [(old.text, file.text), *_other_versions(repo, slip.commit, path)], old.text
                        ),
                    )


def _other_versions(repo: Path, commit: str, path: str) -> Iterator[tuple[str, str]]:
    for name in git_text(repo, "show", "--format=", "--name-only", commit).splitlines():
        if name != path and language_of(name) and not is_test_path(name):
            yield git_text(repo, "show", f"{commit}^:{name}"), git_text(repo, "show", f"{commit}:{name}")


def exercises(folder: Path) -> Iterator[Example]:
    """HumanEvalFix, which has mistakes that no one commits. Every fourth row is kept for reporting."""
    for name, language in _HUMANEVAL.items():
        for index, line in enumerate((folder / f"{name}.jsonl").read_text().splitlines()):
            if index % 4:
                row = json.loads(line)
                buggy, fixed = (row["declaration"] + row[f"{key}_solution"] for key in ("buggy", "canonical"))
                pairs = zip(find_functions(buggy, language), find_functions(fixed, language), strict=False)
                changed = [(old.code, new.code) for old, new in pairs if old.code != new.code]
                old, new = changed[0] if changed else (buggy, fixed)
                bug = Bug(language, old, test=row["test"])
                yield Example(f"{name}/{index}", "HumanEvalFix", "exercise", bug, new, buggy)


def _changed_lines(before: str, after: str) -> tuple[list[int], int]:
    """The lines of `before` at which it changes, and the size of the change."""
    lines, size = [], 0
    for gone, come in diff(before.split("\n"), after.split("\n")):
        lines += [row + 1 for row in gone] or (gone.start + 1, gone.start)
        size += max(len(gone), len(come))
    return lines, size


def _new_test_lines(repo: Path, commit: str) -> str:
    lines, is_test = [], False
    for line in git_text(repo, "show", "--format=", "-U0", commit).split("\n"):
        if line.startswith("+++ "):
            is_test = is_test_path(line.removeprefix("+++ b/"))
        elif is_test and line.startswith("+"):
            lines.append(line[1:])
    return "\n".join(lines)


def git_text(repo: Path, *words: str) -> str:
    return (git(repo, *words) or b"").decode(errors="replace")
