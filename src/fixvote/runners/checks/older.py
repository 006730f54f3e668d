"""Setting aside the tests that failed before the user's uncommitted change too."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.runners.reports import Report, function_name
from fixvote.runners.request import Selection
from fixvote.runners.workbench import Run, Workbench
from fixvote.source.functions import find_functions
from fixvote.source.patch import Change
from fixvote.source.roles import is_test_path
from fixvote.source.versions import before_the_change

_ADDRESS = re.compile(r"0x[0-9a-f]+")

RunTests = Callable[[Sequence[Change], Selection], Run]


class OlderFailures:
    """Only the plugin can leave single tests out of a run."""

    def __init__(self, bench: Workbench, since: str | None, run: RunTests) -> None:
        self._bench, self._since, self._run = bench, since, run
        self.set_aside: list[str] = []
        self._runs: dict[tuple[str, ...], Run] = {}
        self._before: dict[str, list[Report]] = {}  # by test: the runs of the version before the change

    def among(self, failed: Run) -> list[str]:
        """The run's failing tests that the change has neither broken nor edited.

        A test may fail alone for want of others. So it must also fail among those of its file.
        """
        if not (failed.report.is_from_plugin and self._changes):
            return []
        files, tests = failed.report.files, failed.report.named("failed")
        left = [test for test in tests if not self._is_edited(test, files.get(test, ""))]
        try:
            if unknown := [test for test in left if test not in self._before]:
                alone = self._run(self._changes, Selection(unknown, to_the_end=True)).report
                self._before |= {test: [alone] for test in unknown}
            if in_files := [test for test in left if self._outcome(test) == "failed" and files.get(test)]:
                together = self._run_files(sorted({files[test] for test in in_files})).report
                self._before |= {test: [self._before[test][0], together] for test in in_files}
        except BadInput:  # that version differs in a folder that is not copied
            return []
        return [
            test for test in left if self._outcome(test) == "failed" and self._is_same(test, failed.report)
        ]

    def untouched(self, tests: set[str], changes: Sequence[Change], failed: Run) -> set[str]:
        """Of tests that fail with these changes too, all but those that are known to be new failures."""
        is_known = tests and failed.report.is_from_plugin and tuple(changes) == self._changes
        return tests.intersection(self.among(failed)) if is_known else tests

    def _outcome(self, test: str) -> str | None:
        return self._before[test][-1].outcomes.get(test) if test in self._before else None

    def _is_same(self, test: str, now: Report) -> bool:
        """A test that fails in another way, or in more subtests, has been touched by the change."""

        def words(report: Report) -> str:
            problem = report.problems.get(test)
            return _ADDRESS.sub("", self._bench.clean(problem.message)) if problem else ""

        before = self._before[test]
        was, has = words(before[-1]), words(now)
        if words(before[0]) != was:  # they hold something random, so only the kind of error tells
            was, has = was.partition(":")[0], has.partition(":")[0]
        return was == has and now.failures[test] <= before[-1].failures[test]

    def has_passed(self, changes: Sequence[Change], tests: Collection[str]) -> bool:
        """Whether some of these tests were seen to pass, and none to fail, with these changes."""
        outcomes = set(map(self._outcome, tests))
        return "passed" in outcomes and "failed" not in outcomes and tuple(changes) == self._changes

    def _run_files(self, files: Sequence[str]) -> Run:
        if (key := tuple(files)) not in self._runs:
            self._runs[key] = self._run(self._changes, Selection(files=files, to_the_end=True, unscoped=True))
        return self._runs[key]

    def add(self, tests: Sequence[str]) -> None:
        self.set_aside += tests
        self._bench.left_out.update(tests)

    def add_hidden(self, patched: Run) -> bool:
        """Sets aside the old failures in a run with a patch, and tells whether there were any."""
        if old := self.among(patched):  # the user's change may have mended them, and the patch undone that
            failing = self._run((), Selection(old, to_the_end=True)).failing
            self.add(old := [test for test in old if test in failing])
        return bool(old)

    def take_back(self) -> None:
        self._bench.left_out.difference_update(self.set_aside)
        self.set_aside.clear()

    @cached_property
    def _changes(self) -> tuple[Change, ...]:
        version = before_the_change(self._bench.scratch.root, self._since)
        return version.changes if version else ()

    def _is_edited(self, test: str, file: str) -> bool:
        """A file that does not load is one test, which any edit to it changes."""
        name = function_name(test)
        for change in (change for change in self._changes if change.path.suffix == ".py"):
            path = change.path.relative_to(self._bench.scratch.root)
            if not file and (f"/{path}".endswith(f"/{test.partition('::')[0]}") or path.stem == name):
                return True
            if path == Path(file) or is_test_path(path):  # a test may be inherited from another file
                now, was = (_code_of(name, data) for data in (change.before, change.after))
                if now != was and (path == Path(file) or not self._is_defined(name, file)):
                    return True
        return False

    def _is_defined(self, name: str, file: str) -> bool:
        path = self._bench.scratch.root / file
        return path.is_file() and bool(_code_of(name, path.read_bytes()))


def _code_of(name: str, data: bytes) -> list[str]:
    if name.encode() not in data:
        return []
    return [
        each.code
        for each in find_functions(data.decode(errors="replace"), "python")
        if each.bare_name == name
    ]
