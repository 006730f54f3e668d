"""Which code makes each test, before a diff and after it, and which new test each old one has become."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.runners.reports import function_name
from fixvote.runners.workbench import Run
from fixvote.source.files import decode_source
from fixvote.source.languages import language_named, language_of
from fixvote.source.patch import Change
from fixvote.support.text import decode
from fixvote.verification.cases import Case, cases_in
from fixvote.verification.names import inline_tests
from fixvote.verification.shortfalls import likeness, marks_of
from fixvote.verification.sides import Sides

_SAME_TEST = 0.85  # the share of its tokens that a test keeps when it is renamed and touched up
_RELATED = 0.5


class Lineage:
    def __init__(self, sides: Sides, before: Run, after: Run) -> None:
        self._sides = sides
        # The tests that really ran, with their outcomes.
        self.was, self.now = (
            {
                test: its
                for test, its in run.outcomes.items()
                if test not in run.report.modules and its != "skipped"
            }
            for run in (before, after)
        )
        inline = [change for change in sides.code if _may_hold_tests(change)]
        self._new_path = {each.path: each.new_path for each in sides.successors}
        self.old_cases = [case for each in sides.successors for case in cases_in(each.path, each.old)]
        self.old_cases += [
            case
            for change in inline
            for case in _inline_cases(change.path, sides.carried_over(change, change))
        ]
        self._new_cases = [case for change in sides.tests for case in cases_in(change.path, change.after)]
        self._new_cases += [case for change in inline for case in _inline_cases(change.path, change.after)]
        self.inline = {change.path for change in inline}
        self.old_case = self._cases_of(list(self.was), before, self.old_cases)
        self.new_case = self._cases_of(list(self.now), after, self._new_cases)
        skipped = [test for test in after.report.named("skipped") if test not in before.outcomes]
        self.skipped_from_the_start = self._cases_of(skipped, after, self._new_cases)
        # The code of these never ran, so nothing that it loses is missed.
        self.idle = set(self._cases_of(before.report.named("skipped"), before, self.old_cases).values())
        self.idle -= set(self.old_case.values())

    def successor(self, case: Case) -> Case | None:
        return self._successors.get(case)

    @cached_property
    def _successors(self) -> dict[Case, Case]:
        """The same test in the new files: in its place, else moved, else renamed."""
        found: dict[Case, Case] = {}
        free = dict.fromkeys(self._new_cases)
        in_place: dict[object, list[Case]] = defaultdict(list)
        for new in self._new_cases:
            in_place[new.path, new.key].append(new)
        for is_exact in (True, False):  # tests may share a title, so those that are unchanged pair first
            for case in self.old_cases:
                same = (
                    new for new in in_place[self._new_path.get(case.path, case.path), case.key] if new in free
                )
                match = next((new for new in same if not is_exact or new.words == case.words), None)
                if match and case not in found:
                    found[case] = match
                    del free[match]
        running = set(self.new_case.values())
        unchanged = {new.words: new for new in free if new in running}
        for case in self.old_cases:  # a whole file may have moved, and to compare every pair takes long
            if case not in found and (match := unchanged.pop(case.words, None)):
                found[case] = match
                del free[match]
        for case in (case for case in self.old_cases if case not in found and case.name):
            scores = {
                new: score
                for new in free
                if new.name and (new in running or not self.now or case not in self.old_case.values())
                if (score := likeness(case.words, new.words)) >= _RELATED
                if score >= _SAME_TEST or new.name == case.name or _keeps_the_checks(case, new)
            }
            if scores:
                found[case] = best = max(scores, key=scores.__getitem__)
                del free[best]
        return found

    def lives_on(self, case: Case) -> bool:
        """Whether all that it checked is now in other tests, as when several are merged into one table."""
        marks = marks_of(token for check in case.checks for token in check.tokens) - {case.name}
        own = set(re.findall(r"([\w$]+) *=(?![=>])", case.code))
        return bool(marks - own) and marks - own <= self._in_changed_tests

    @cached_property
    def _changed_cases(self) -> list[tuple[Case | None, Case]]:
        """Each new or edited piece of the tests that takes part in a run, with what it was."""
        earlier = {new: case for case, new in self._successors.items()}
        running = set(self.new_case.values())
        files, used = {case.path for case in running}, {word for case in running for word in case.words}
        return [
            (was, new)
            for new in self._new_cases
            if not ((was := earlier.get(new)) and was.words == new.words)
            if not self.now or new in running or new.name in used or (not new.name and new.path in files)
        ]

    @cached_property
    def added(self) -> set[str]:
        words = {word for was, new in self._changed_cases for word in self._own_words(new, was)}
        data = (decode(change.after)[0] for change in self._sides.tests if not language_of(change.path))
        return words.union(*({each, f'"{each}"'} for text in data for each in re.findall(r"[\w.-]+", text)))

    @cached_property
    def _in_changed_tests(self) -> set[str]:
        return self.added.union(*(new.words for _, new in self._changed_cases if new.name))

    def _own_words(self, new: Case, was: Case | None) -> Iterator[str]:
        """The words on its new lines. The rest of a file does not have those of the file's functions."""
        inner = [] if new.name else [case for case in self._new_cases if case.path == new.path and case.name]
        hidden = {line for case in inner for line in range(case.line, case.line + case.code.count("\n") + 1)}
        known, lines = {line.strip() for line in was.code.split("\n")} if was else set(), new.code.split("\n")
        line = position = 0
        for token in new.tokens:
            line, position = line + new.code.count("\n", position, token.start), token.start
            if new.line + line not in hidden and lines[line].strip() not in known:
                yield token.text

    def _cases_of(self, tests: Sequence[str], run: Run, cases: Sequence[Case]) -> dict[str, Case]:
        """The code of each test, if it stands in a file of the diff."""
        fixed: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            fixed[case.name if case.has_fixed_name else ""].append(case)
        found = {}
        for test in tests:
            title, file = title_of(test, run), _file(test, run)
            titles = (title, function_name(test), title.partition("(")[0])
            named = [case for each in dict.fromkeys(titles) if each for case in fixed.get(each, ())]
            named += [case for case in fixed.get("", ()) if case.name and case.title.fullmatch(title)]
            here = [case for case in named if not file or case.path.as_posix().endswith(f"/{file}")]
            if here:
                number = int(match[1]) - 1 if (match := re.search(r" \((\d+)\)$", test)) else 0
                best = max(_fit(case, test) for case in here)
                same = [case for case in here if _fit(case, test) == best]
                found[test] = same[min(number, len(same) - 1)]
        return found


def _fit(case: Case, test: str) -> tuple[bool, int, int]:
    fixed = [owner for owner in case.owners if "${" not in owner]
    is_inside = all(re.search(rf"(?<!\w){re.escape(owner)}(?!\w)", test) for owner in fixed)
    return is_inside, len(fixed), len(case.title.pattern.replace(".*", ""))


def _keeps_the_checks(case: Case, new: Case) -> bool:
    return bool(case.checks) and {check.words for check in case.checks} <= {
        check.words for check in new.checks
    }


def title_of(test: str, run: Run) -> str:
    """A test's own name, with that of its row."""
    result = run.report.results.get(test)
    if result and result.titles:
        return result.titles[-1].rpartition("::")[2]
    return function_name(test) + "".join(test.partition("[")[1:])


def _file(test: str, run: Run) -> str:
    """The end of its file's path, if the runner tells."""
    result = run.report.results.get(test)
    file = run.report.files.get(test) or (result.group if result else test.partition("::")[0])
    return re.sub(r"^(\.\./)+", "", file) if language_of(file) else ""


def family_of(test: str, run: Run) -> tuple[str, ...]:
    """What the rows of one table have in common."""
    result = run.report.results.get(test)
    if result:
        return (result.group, *result.titles[:-1])
    return (test.partition("[")[0],) if run.report.is_from_plugin else ()


def _may_hold_tests(change: Change) -> bool:
    return bool((language := language_of(change.path)) and language_named(language).inline_tests)


def _inline_cases(path: Path, data: bytes) -> list[Case]:
    names: set[str] = set()
    with suppress(BadInput):
        names = inline_tests(decode_source(data, path))
    return [case for case in cases_in(path, data) if case.name in names]
