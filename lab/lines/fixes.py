"""Real fixes of one line. No test is run, and nothing here looks at what a model writes.

fixvote's own mining must take the commit for a fix, which leaves out changes of comments, type hints, wording
or layout. The commit must add lines to a file of tests. In all other code it must replace or insert one line,
within a function.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.precedents.history import find_clone, isolated_view
from fixvote.precedents.messages import claim_of, clean_message
from fixvote.precedents.mining import mine_batch
from fixvote.precedents.rules import MiningRules
from fixvote.search.suspect import Suspect
from fixvote.source.bug import Bug
from fixvote.source.files import SourceFile, decode_source
from fixvote.source.functions import functions_in, parse_file
from fixvote.source.indentation import indent_at
from fixvote.source.keys import vote_key
from fixvote.source.languages import language_of
from fixvote.source.matching import diff
from fixvote.source.roles import is_test_path
from fixvote.source.targets import Target
from fixvote.source.tokens import lex_without_prose, parses
from fixvote.support.git import git
from fixvote.voting.method import FIXVOTE
from lab.examples import git_text

LANGUAGES = {"python": "Python", "typescript": "TypeScript", "tsx": "TypeScript", "javascript": "JavaScript"}
_MOST_CHANGED_LINES = 20  # comments included; this spares parsing most commits
_MOST_TEST_LINES = 20
_TYPES = ("type", "type_annotation", "type_arguments", "type_parameters")
_BEGINS_A_TEST = re.compile(r"\s*(?:(?:async )?def test|(?:it|test)\b[\w.]*\()")


@dataclass(frozen=True)
class OneLineFix:
    commit: str
    target: Target
    bug: Bug
    line: int  # within the function, from 1: the line that is replaced, or that the new one goes before
    fixed: str

    def is_right(self, code: str) -> bool:
        bug = self.bug
        return vote_key(code, bug.language, bug.code) == vote_key(self.fixed, bug.language, bug.code)


def one_line_fixes(repo: Path, head: str) -> Iterator[OneLineFix]:
    """In the order of their commits' hashes, so that the first few are a random sample."""
    log = git_text(
        repo, "log", "--no-merges", "--no-renames", "--name-only", "--format=%x01%H%x02%B%x02", head
    )
    entries = sorted(entry.split("\x02") for entry in log.split("\x01")[1:])
    seen = set()
    for commit, message, listing in entries:
        code, tests = _by_role(listing)
        is_claimed = len(code) == 1 and tests and claim_of(clean_message(message)) in ("fix", "symptom")
        if is_claimed and (fix := read_fix(repo, commit)) and fix.bug.code not in seen:
            seen.add(fix.bug.code)
            yield fix


def read_fix(repo: Path, commit: str) -> OneLineFix | None:
    """None unless the commit is a fix of one line."""
    code, tests = _by_role(git_text(repo, "show", "--format=", "--no-renames", "--name-only", commit))
    if len(code) != 1 or language_of(code[0]) not in LANGUAGES:
        return None
    counts = git_text(repo, "show", "--format=", "--numstat", commit, "--", *code).split()[:2]
    if sum(int(count) for count in counts if count.isdigit()) > _MOST_CHANGED_LINES:
        return None
    try:
        before, after = _versions(repo, commit, code[0])
        runs = diff(*(list(_code_lines(file.text, file.language).values()) for file in (before, after)))
        if len(runs) != 1 or len(runs[0][0]) > 1 or len(runs[0][1]) != 1:
            return None
        with isolated_view(find_clone(repo)) as view:
            pairs = mine_batch(view, MiningRules(), [commit])[commit].pairs
        test = _new_test(repo, commit, tests)
    except BadInput:  # a file that fixvote does not read
        return None
    # What does not parse today, as much of Python 2 does not, is no code that fixvote would be given.
    if len(pairs) != 1 or not test or not parses(pairs[0].fixed, pairs[0].language):
        return None
    if _without_types(before) == _without_types(after):
        return None
    (pair,) = pairs
    function = next((f for f in functions_in(before) if (f.name, f.code) == (pair.name, pair.buggy)), None)
    if not function or not (change := _one_line(pair.buggy, pair.fixed, pair.language)):
        return None
    suspect = Suspect.at(Target(before, function), FIXVOTE, "")
    fix = OneLineFix(commit, suspect.target, replace(suspect.bug, test=test), *change)
    # A string of several lines may have changed below its first.
    return fix if fix.is_right(pair.fixed) and not fix.is_right(pair.buggy) else None


def _by_role(listing: str) -> tuple[list[str], list[str]]:
    """The listed files of code, and those of tests."""
    paths = list(filter(language_of, listing.splitlines()))
    return [path for path in paths if not is_test_path(path)], list(filter(is_test_path, paths))


def _versions(repo: Path, commit: str, path: str) -> Iterator[SourceFile]:
    return (decode_source(git(repo, "show", f"{at}:{path}") or b"", path) for at in (f"{commit}^", commit))


def _code_lines(code: str, language: str) -> dict[int, tuple[object, ...]]:
    """Each line's indentation and tokens, by its number from 0."""
    lines: dict[int, tuple[object, ...]] = {}
    number = position = 0
    for token in lex_without_prose(code, language):
        number, position = number + code.count("\n", position, token.start), token.start
        lines[number] = (*lines.get(number, [position - code.rfind("\n", 0, position)]), token.text)
    return lines


def _one_line(buggy: str, fixed: str, language: str) -> tuple[int, str] | None:
    """The line, and the function with the maintainer's line but with none of the new comments."""
    old, new = _code_lines(buggy, language), _code_lines(fixed, language)
    runs, lines = diff(list(old.values()), list(new.values())), buggy.split("\n")
    if len(runs) != 1:
        return None
    ((gone, come),) = runs
    start = [*old, len(lines)][gone.start]
    written = [fixed.split("\n")[list(new)[place]] for place in come]
    return min(start + 1, len(lines)), "\n".join([*lines[:start], *written, *lines[start + len(gone) :]])


def _without_types(file: SourceFile) -> list[tuple[object, ...]]:
    """Mining takes some changes of type hints for fixes."""
    syntax, text = parse_file(file), file.text
    nodes = [syntax.root]
    while nodes:  # from the end of the file, so that a cut moves nothing that is still to be cut
        if (node := nodes.pop()).is_named and node.type in _TYPES:
            text = text[: syntax.offset(node.start_byte)] + text[syntax.offset(node.end_byte) :]
        else:
            nodes += node.children
    return list(_code_lines(text, file.language).values())


def _new_test(repo: Path, commit: str, paths: Sequence[str]) -> str:
    """A file's first new test, or else its first that gains a line. Of a long one, the head and new lines.

    Where no test gains one, as when a table of cases grows, the new lines stand for the test.
    """
    outside = []
    for before, after in (_versions(repo, commit, path) for path in paths):
        lines, code_rows = after.text.split("\n"), list(_code_lines(after.text, after.language))
        runs = diff(before.text.split("\n"), lines)
        added = {row for _, come in runs for row in come if lines[row].strip()}
        changed = []
        for head in (row for row in code_rows if _BEGINS_A_TEST.match(lines[row])):
            rows = _rows_of_test(lines, code_rows, head)
            if new := added.intersection(rows):
                shown = rows if len(rows) <= _MOST_TEST_LINES else sorted({head, *new})
                text = "\n".join(lines[row].removeprefix(indent_at(lines[head])).rstrip() for row in shown)
                # A diff may count the last lines of the test before a new one as added.
                if head in added:
                    return text
                changed.append(text)
        if changed:
            return changed[0]
        outside += [lines[row].rstrip() for row in sorted(added)]
    return textwrap.dedent("\n".join(outside))


def _rows_of_test(lines: Sequence[str], code_rows: Sequence[int], head: int) -> range:
    """By indentation, since a runner's callback is no named function. Decorators belong to the test."""
    depth, place = len(indent_at(lines[head])), code_rows.index(head)
    is_beside = re.compile(rf"\s{{0,{depth}}}[\w@]").match
    first = last = head
    for row in filter(lambda row: is_beside(lines[row]), reversed(code_rows[:place])):
        if not lines[row].lstrip().startswith("@"):
            break
        first = row
    for row in takewhile(lambda row: not is_beside(lines[row]), code_rows[place + 1 :]):
        last = row if len(indent_at(lines[row])) >= depth else last
    return range(first, last + 1)
