"""Real fixes of one line, from the history of Python projects.

A commit is taken if its message speaks of a fix, it changes a file of tests, and its other Python code
changes in one function alone. Apart from comments and docstrings, it must replace one line of that function
or insert one. The tests are not run: the lines that the commit adds to them stand for the failing test.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from fix_commits import FixCommit, _one_function, _text, fixes

from fixvote.source.bug import Bug
from fixvote.source.context import nearby_definitions
from fixvote.source.files import decode_source
from fixvote.source.functions import find_functions
from fixvote.source.targets import Target
from fixvote.source.tokens import docstrings, lex

MOST_CHANGED_LINES = 20  # comments included; this spares parsing most commits


@dataclass(frozen=True)
class OneLineFix:
    id: str
    bug: Bug
    file: str
    start_line: int  # of the function in the file
    line: int  # within the function, from 1: the line that is replaced, or that the new one goes before
    inserts: bool
    text: str  # the maintainer's line

    @property
    def fixed(self) -> str:
        lines = self.bug.code.split("\n")
        return "\n".join([*lines[: self.line - 1], self.text, *lines[self.line - self.inserts :]])


def one_line_fixes(repos: Sequence[Path]) -> Iterator[OneLineFix]:
    """In the order of their commits' hashes, so that the first few are a random sample."""
    commits = [fix for repo in repos for fix in fixes(repo)]
    for fix in sorted(commits, key=lambda fix: fix.commit):
        if len(fix.code_paths) == 1 and len(_changed_lines(fix, fix.code_paths)) <= MOST_CHANGED_LINES:
            yield from _read(fix)


def _read(fix: FixCommit) -> Iterator[OneLineFix]:
    before, after = fix.versions(fix.code_paths[0])
    if not (buggy := _one_function(before, after)):
        return
    fixed = find_functions(after, "python")[find_functions(before, "python").index(buggy)]
    old, new = _code_lines(buggy.code), _code_lines(fixed.code)
    matcher = SequenceMatcher(None, list(old.values()), list(new.values()), autojunk=False)
    (_, start, end, first, last), *more = [run for run in matcher.get_opcodes() if run[0] != "equal"] or [
        (0,) * 5
    ]
    if more or end - start > 1 or last - first != 1:
        return
    context = nearby_definitions(Target(decode_source(before.encode(), fix.code_paths[0]), buggy))
    test = "\n".join(line[1:] for line in _changed_lines(fix, fix.test_files) if line[0] == "+").strip("\n")
    found = OneLineFix(
        f"{fix.repo.resolve().name}@{fix.commit[:8]}",
        Bug("python", buggy.code, test=test, context=context, owner=buggy.owner),
        before,
        buggy.start_line,
        [*old, buggy.code.count("\n") + 1][start] + 1,
        start == end,
        fixed.code.split("\n")[list(new)[first]],
    )
    # A string of several lines may have changed below its first.
    if list(_code_lines(found.fixed).values()) == list(new.values()):
        yield found


def _code_lines(code: str) -> dict[int, tuple[object, ...]]:
    """Each line's indentation and tokens, by its number from 0."""
    tokens = lex(code, "python")
    prose, lines = docstrings(code, tokens, "python"), {}
    for token in tokens:
        if token.kind != "comment" and token not in prose:
            number, column = code.count("\n", 0, token.start), token.start - code.rfind("\n", 0, token.start)
            lines[number] = (*lines.get(number, [column]), token.text)
    return lines


def _changed_lines(fix: FixCommit, paths) -> list[str]:
    diff = _text(fix.repo, "show", "--format=", "--unified=0", fix.commit, "--", *paths)
    return [line for line in diff.splitlines() if line[:1] in "+-" and line[:4] not in ("", "+++ ", "--- ")]
