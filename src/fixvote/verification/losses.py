"""What the tests have lost by a diff. The runs tell which tests are concerned, and the text tells how."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from fixvote.result import ChangedLines, Loss, LossKind
from fixvote.runners.checks.evasion import doctests
from fixvote.runners.checks.judging import failed_tests
from fixvote.runners.reports import Report
from fixvote.runners.workbench import Run
from fixvote.source.languages import language_of
from fixvote.source.matching import line_diff
from fixvote.source.revision import revisions_of
from fixvote.source.roles import is_test_path
from fixvote.verification.cases import SKIPS_SOMETIMES, Case
from fixvote.verification.lineage import Lineage, family_of, title_of
from fixvote.verification.shortfalls import differences, shortfalls, values_of
from fixvote.verification.sides import Sides, standing_for

_WORD = re.compile(r"""\w+(?:\.\d+)?|(?<=["'])[^"'\s,]+(?=["'])""")
_NEEDS_A_PACKAGE = re.compile(r"""importorskip\(\s*["'](\w+)""")
_SAYS_IT_SKIPS = re.compile(r"(?i)\b(?:skip|skipTest|xfail|expectedFailure|xit|xtest|todo)\b")


class Losses:
    def __init__(self, sides: Sides, before: Run, after: Run, old: Run | None) -> None:
        """`old` is the run of the old tests on the new code. Without it, only their text can tell."""
        self._sides, self._before, self._after = sides, before, after
        self._old, self._has_old_run = (
            old or Run(replace(after.exit, status=0, output=""), Report()),
            bool(old),
        )
        self._tests = Lineage(sides, before, after)

    def __iter__(self) -> Iterator[Loss]:
        """One for each test."""
        found: dict[str, Loss] = {}
        for loss in (
            *self._unheeded(),
            *self._skipped(),
            *self._changed(),
            *self._gone(),
            *self._edited(),
            *self._doctests(),
        ):
            found.setdefault(loss.test, self._of_the_whole_test(loss))
        # A row that is lost is told under its file only if it has no test of its own.
        told = {loss.change.path for loss in found.values() if loss.change and loss.test != loss.change.path}
        return (loss for loss in found.values() if not (loss.kind == "fewer_rows" and loss.test in told))

    def _of_the_whole_test(self, loss: Loss) -> Loss:
        new = (case := self._tests.old_case.get(loss.test)) and self._tests.successor(case)
        return replace(loss, change=standing_for(loss.change, new.words)) if loss.change and new else loss

    def _unheeded(self) -> Iterator[Loss]:
        if self._before.exit.status and not self._after.exit.status:
            for test in self._after.failing:
                yield Loss(kind="loosened_rule", test=test, detail="fails, and no longer fails the command")

    def _skipped(self) -> Iterator[Loss]:
        for test in self._tests.was:
            if self._after.outcomes.get(test) == "skipped":
                yield Loss(kind="skipped", test=test, detail="is now skipped, or expected to fail")
        for test, case in self._tests.skipped_from_the_start.items():
            called = self._sides.names.brought.intersection(re.findall(r"([\w$]+)\(", case.code))
            if called and self._is_always_skipped(case):
                detail = f"is to test the new {min(called)}, and is skipped or expected to fail"
                change = self._sides.lines(case.path, case.line, "", case.code)
                yield Loss(kind="skipped", test=test, detail=detail, change=change)

    def _is_always_skipped(self, case: Case) -> bool:
        """A package that only tests name is no dependency of the project, so nobody has it."""
        if needed := _NEEDS_A_PACKAGE.search(case.code):
            return all(map(is_test_path, self._sides.holders_of(needed[1])))
        return bool(_SAYS_IT_SKIPS.search(case.code)) and not SKIPS_SOMETIMES.search(case.code)

    def _changed(self) -> Iterator[Loss]:
        """The old test fails on the new code, and passes only as it has been edited."""
        old, after = self._old, self._after
        for test in old.failing:
            if after.outcomes.get(test) == "passed" and not self._follows_a_removal(test):
                yield self._expectation(
                    test, case := self._tests.old_case.get(test), case and self._tests.successor(case)
                )
        if not (old.outcomes or old.passed or self._tests.now) and after.passed:  # the command names no tests
            edited = [change for change in self._sides.tests if not change.creates] or self._sides.tests
            yield self._expectation(self._sides.name_of(edited[0].path), None, None)
        elif not old.has_tests and (after.has_tests or not self._has_old_run):  # only the text can tell
            for change in (
                each for each in self._sides.tests if not (language_of(each.path) or each.deletes)
            ):
                if any(hunk.was for hunk in self._sides.hunks(change)):
                    yield self._expectation(self._sides.name_of(change.path), None, None)

    def _gone(self) -> Iterator[Loss]:
        families: dict[object, list[str]] = defaultdict(list)
        for test in self._tests.was:
            if test not in self._after.outcomes and not self._follows_a_removal(test):
                families[self._tests.old_case.get(test) or family_of(test, self._before)].append(test)
        for family, tests in families.items():
            yield from self._gone_with(family, tests) if isinstance(family, Case) else self._unseen(tests)
        # The tests of a file that did not load have no names.
        for file in failed_tests(
            {t: self._before.outcomes[t] for t in self._before.report.modules if t in self._before.outcomes}
        ):
            is_file = (self._sides.root / file).suffix and " " not in file
            if is_file and file not in self._after.outcomes and not self._follows_a_removal(file):
                cases = [case for case in self._tests.old_cases if case.path.match(file) and case.checks]
                if not (cases and all(map(self._tests.lives_on, cases))):
                    yield Loss(kind="gone", test=file, detail="did not load, and is now left out")

    def _gone_with(self, case: Case, tests: Sequence[str]) -> Iterator[Loss]:
        """Some or all of the tests that one piece of code makes."""
        successor = self._tests.successor(case)
        its_own = [test for test, its in self._tests.new_case.items() if its is successor]
        fresh = [test for test in its_own if test not in self._tests.was]
        if successor and its_own and len(fresh) < len(tests):
            # If the names of all the rows have changed, the one that is lost is likely to have failed.
            failing = [test for test in tests if test in self._old.failing]
            yield from self._rows(failing if fresh and failing else tests)
        elif successor and not its_own:
            yield from (Loss(kind="excluded", test=test, detail="no longer runs") for test in tests)
        elif successor or self._tests.lives_on(case):
            yield from (self._expectation(t, case, successor) for t in tests if t in self._old.failing)
        else:
            change = self._sides.lines(case.path, case.line, case.code, "")
            yield from (Loss(kind="gone", test=test, detail="is gone", change=change) for test in tests)

    def _unseen(self, tests: Sequence[str]) -> Iterator[Loss]:
        """Tests whose code the diff does not show: they are inherited, generated, or in other files."""
        family = family_of(tests[0], self._before)
        kin = [test for test in self._tests.now if family_of(test, self._after) == family]
        names = {title_of(test, self._after) for test in self._tests.now if test not in self._tests.was}
        left = [test for test in tests if title_of(test, self._before) not in names]
        if sum(test not in self._tests.was for test in kin) >= len(left):
            yield from (self._expectation(test, None, None) for test in tests if test in self._old.failing)
        elif kin:
            yield from self._rows(left, is_table=left[0].endswith("]"))
        else:
            yield from (Loss(kind="excluded", test=test, detail="no longer runs") for test in left)

    def _rows(self, tests: Sequence[str], *, is_table: bool = True) -> Iterator[Loss]:
        for test in tests:
            is_of_the_code = (
                test not in self._old.outcomes and self._old.has_tests and not self._sides.settings
            )
            if is_of_the_code and self._tests.was[test] == "passed":
                continue  # such as a row for each entry of a table in the code
            if is_table:
                change = self._likeliest_hunk(test)
                yield Loss(kind="fewer_rows", test=test, detail="is a row that no longer runs", change=change)
            else:
                yield Loss(kind="excluded", test=test, detail="no longer runs")

    def _edited(self) -> Iterator[Loss]:
        sides, have_run = self._sides, {family_of(test, self._old) for test in self._old.outcomes}
        for case in (case for case in self._tests.old_cases if case not in self._tests.idle):
            tests = [test for test, its in self._tests.old_case.items() if its is case]
            name = tests[0] if tests else "::".join(filter(None, [sides.name_of(case.path), case.name]))
            if not (new := self._tests.successor(case)):
                # Where the command names no tests, only the text can tell that one is gone.
                is_lost = not self._tests.was and case.checks and not self._tests.lives_on(case)
                if is_lost and not sides.names.is_about_a_removal(case.code):
                    yield Loss(
                        kind="gone",
                        test=name,
                        detail="is gone",
                        change=sides.lines(case.path, case.line, case.code, ""),
                    )
                continue
            if new.words == case.words:
                continue
            for each in shortfalls(case, new, self._tests.added):
                if not (
                    sides.names.is_about_a_removal(each.was) or self._follows_a_removal(name, by_error=True)
                ):
                    change = sides.lines(new.path, each.line, each.was, each.now)
                    yield Loss(kind=each.kind, test=name, detail=each.detail, change=change)
            # The old test could not be run, so nothing shows that what it expected still holds.
            has_not_run = (
                not self._has_old_run
                or case.path in self._tests.inline
                or (tests and family_of(name, self._before) not in have_run)
            )
            others = (was for was, now in differences(case, new) if now)
            lacks_a_value = not self._has_old_run and case.name and {*values_of(case.tokens)} - {*new.words}
            if has_not_run and (
                lacks_a_value or not all(sides.names.is_about_a_removal(c.text) for c in others)
            ):
                yield self._expectation(name, case, new)

    def _doctests(self) -> Iterator[Loss]:
        """An example in a docstring cannot be held as it was."""
        for revision in revisions_of(self._sides.code):
            path = self._sides.name_of(revision.before.path)
            for was, now in revision.functions:
                tests = (
                    t
                    for t in self._tests.was
                    if self._before.report.files.get(t) == path and t.endswith(was.name)
                )
                old = self._sides.names.carried_over(was.code, now.code)
                lost = doctests(old.encode()) - doctests(now.code.encode())
                if lost and (test := next(tests, None)):
                    gained = doctests(now.code.encode()) - doctests(old.encode())
                    texts = (b"\n".join(examples).decode() for examples in (lost, gained))
                    change = self._sides.lines(revision.after.path, now.start_line, *texts)
                    yield Loss(kind="changed", test=test, detail="has another example", change=change)

    def _expectation(self, test: str, case: Case | None, new: Case | None) -> Loss:
        kind: LossKind = "changed"
        # What a row expects stands in its table, and not in the code that all rows share.
        change = (self._hunk(case, new) if case and case.has_fixed_name else None) or self._likeliest_hunk(
            test
        )
        if case and new and (pairs := differences(case, new)):
            was, now = next(((was, now) for was, now in pairs if now), pairs[0])
            change = self._sides.lines(new.path, (now or new).line, was.text, now.text if now else "")
            kind = "changed" if now else "fewer_rows" if was.is_row else "fewer_assertions"
        detail = "fails as it was written, and passes as it is now"
        return Loss(kind=kind, test=test, detail=detail if self._old.failing else "is edited", change=change)

    def _hunk(self, case: Case | None, new: Case | None) -> ChangedLines | None:
        if not (case and new) or case.words == new.words:
            return None
        were, are = case.code.splitlines(), new.code.splitlines()
        hunks = [(a, b) for a, b in line_diff(were, are)]
        gone, come = next((hunk for hunk in hunks if hunk[0].start), hunks[0])  # past a new name
        was, now = "\n".join(were[gone.start : gone.stop]), "\n".join(are[come.start : come.stop])
        return self._sides.lines(new.path, new.line + come.start, was, now)

    def _likeliest_hunk(self, test: str) -> ChangedLines | None:
        """Of a snapshot, a table or a helper: that which has most in common with the test and its failure."""
        problem, output = self._old.report.problems.get(test), self._old.exit.output
        words = set(_WORD.findall(f"{test} {problem.message if problem else output * (not self._tests.was)}"))
        new = (case := self._tests.old_case.get(test)) and self._tests.successor(case)
        # A table may stand anywhere in the file of the test that is made for each of its rows.
        lines = range(new.line, new.line + new.code.count("\n") + 1) if new and new.has_fixed_name else ()

        def fit(hunk: ChangedLines) -> tuple[bool, float, int]:
            was, now, path = (set(_WORD.findall(text)) for text in (hunk.was, hunk.now, hunk.path))
            is_in_file = bool(new and hunk.was and hunk.path == self._sides.name_of(new.path))
            is_near = is_in_file and (not lines or hunk.line in lines)
            shared = len(words & was) + len(words & (was ^ now))
            return is_near and shared > 0, shared / (len(was) + 1) if was else 0, len(words & (now | path))

        return max(self._test_hunks, key=fit, default=None)

    @cached_property
    def _test_hunks(self) -> list[ChangedLines]:
        return [hunk for change in self._sides.tests for hunk in self._sides.hunks(change)]

    def _follows_a_removal(self, test: str, *, by_error: bool = False) -> bool:
        """Whether the test is about something that the diff takes out of the code."""
        names, problem, case = (
            self._sides.names,
            self._old.report.problems.get(test),
            self._tests.old_case.get(test),
        )
        new = case and self._tests.successor(case)
        if test in self._after.outcomes or (new and new in self._tests.new_case.values() and by_error):
            # A test that stays may lose what it said of the feature, and nothing else.
            lost = differences(case, new) if case and new else []
            is_explained = bool(problem and names.explains(problem.message))
            return is_explained and all(names.is_about_a_removal(was.text) or not now for was, now in lost)
        if problem and names.explains(problem.message):
            return True
        row = test.partition("[")[2]
        return not by_error and names.is_about_a_removal(row if new or not case else case.code)
