"""Running one command on versions of the project, with as few tests as will tell."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fixvote.runners import thresholds
from fixvote.runners.adapters.python.outline import checksum
from fixvote.runners.commands.chains import chain_of
from fixvote.runners.finding import is_only_a_runner
from fixvote.runners.harness import Harness
from fixvote.runners.reports import Report
from fixvote.runners.request import Entries, Selection
from fixvote.runners.workbench import Run
from fixvote.source.patch import Change
from fixvote.source.tree import Tree
from fixvote.support.storage import cache_folder, write_atomically
from fixvote.verification.sides import Sides

Version = Sequence[Change]

_FORMAT = 1
_VERSIONS_KEPT = 8
_WORTH_RECORDING = 1.5  # times a plain run; to keep the map up to date can triple a suite's time
_MOST_REPEATED = 20  # of tests that newly fail; so many do not fail by chance


class Runs:
    """A slow Python suite is spared the tests that, by the map, would run what they ran when they passed."""

    def __init__(
        self, harness: Harness, command: str, tree: Tree, sides: Sides, *, wider: bool, may_spare: bool
    ) -> None:
        self.harness, self.command, self._tree = harness, command, tree
        self._has_new_rules = bool(sides.rules)
        self.tests = Selection(to_the_end=True, wider=wider)
        self._selector = harness.selector(command)
        self._can_spare = may_spare and is_only_a_runner(command)
        self._file = (
            cache_folder("rosters") / f"{checksum(os.fsencode(f'{harness.cwd} {wider} {command}'))}.json"
        )
        # The seconds of a whole run, plain and while it is recorded for the map, are 0 until one was made.
        self._rosters, self.seconds, self._recorded_seconds = _read(self._file)
        self._seen = Report()
        self.has_spared = self._may_be_slow = False
        self.checker_failures: list[Run] = []

    @cached_property
    def test_steps(self) -> str:
        """The command without its linters and type checkers."""
        # Written out as the new settings have them, the steps would not suit the old version.
        return self.command if self._has_new_rules else _without_checkers(self.command, self.harness.cwd)

    def allow_slow_tests(self) -> None:
        self._may_be_slow = True

    def roster(self, version: Version) -> list[str] | None:
        """The tests that passed in this version, if an earlier job saw the command pass on it."""
        return self._rosters.get(self._tree.digest(version))

    def whole(self, version: Version, *, only_tests: bool = False) -> Run:
        """A test that was spared counts as passed."""
        is_slow = self._can_spare and self.seconds > thresholds.SLOW
        spared = self._selector.unaffected(version, self._seen) if is_slow else set()
        share = 1 - len(spared) / max(1, len(spared), *map(len, self._rosters.values()))
        records = (
            is_slow and not only_tests and share * self._recorded_seconds <= _WORTH_RECORDING * self.seconds
        )
        run = self._run(version, replace(self.tests, without=spared), records=records, only_tests=only_tests)
        if not (only_tests or run.passed or run.outcomes) and self._steps_in(version) != self.command:
            # A checker has kept the tests from running, and they are still to be compared.
            run = replace(run, report=self._run(version, self.tests, only_tests=True).report)
            self.checker_failures.append(run)
        if run.report.spared and run.misses_coverage:  # only all of them can tell
            run = self._run(version, self.tests)
        self._seen = report = run.report
        if not (report.spared or run.exit.stopped or only_tests) and run.has_tests:
            if records:
                self._recorded_seconds = run.exit.seconds
            else:
                self.seconds = run.exit.seconds
        if records:
            self._selector.learn(version, report)
        if report.spared:
            self.has_spared = True
            outcomes = {**dict.fromkeys(sorted(report.spared), "passed"), **report.outcomes}
            run = replace(run, report=replace(report, outcomes=outcomes))
            run = replace(run, exit=replace(run.exit, status=0)) if report.no_tests else run
        if run.passed and not (run.misses_coverage or only_tests):
            self._remember(version, run)
        return run

    def some(self, version: Version, tests: Sequence[str]) -> Run:
        """A tool that cannot choose them runs all."""
        return self._run(version, replace(self.tests, only=tests), only_tests=bool(tests))

    def steadily_failing(self, tests: Sequence[str], bad: Version, good: Version) -> list[str]:
        """Those that fail once more in one version, and pass once more in the other."""
        if len(tests) > _MOST_REPEATED:
            return list(tests)
        steady: list[str] = []
        for chosen in (tests, ()):  # a test may fail only after others, or pass only after them
            again = self.some(bad, chosen)
            if failing := [test for test in tests if test not in again.passed_tests]:
                other = self.some(good, chosen)
                steady = [test for test in failing if test not in other.failing]
            if steady:
                break
        return steady

    def _run(
        self, version: Version, tests: Selection, *, records: bool = False, only_tests: bool = False
    ) -> Run:
        harness, limits = self.harness, self.harness.pacing.whole_suite()
        # A tool that could not be asked to report has named its tests in another way.
        is_shortened = only_tests and (self._seen.outcomes or not self.seconds)
        command = self._steps_in(version) if is_shortened else self.command
        if self.seconds and not self._may_be_slow:  # a change that hangs must not take all the time
            stall = min(limits.stall, max(thresholds.FIRST_STALL, 3 * self.seconds * (1 + records)))
            limits = replace(limits, stall=stall, silence=stall, quiet=2 * stall, building=limits.total)
        limits = harness.pacing.patient() if harness.pacing.has_own_limit else limits
        run = harness.bench.run(command, version, limits, tests, Entries() if records else None)
        harness.bench.scratch.keep_builds()
        return run

    def _steps_in(self, version: Version) -> str:
        """The test steps, as this version's own scripts have them."""
        if not self._has_new_rules:
            return self.test_steps
        self.harness.bench.hold(version)
        return _without_checkers(self.command, self.harness.bench.scratch.cwd)

    def _remember(self, version: Version, run: Run) -> None:
        self._rosters.pop(digest := self._tree.digest(version), None)
        self._rosters[digest] = sorted(run.passed_tests)
        rosters = dict(list(self._rosters.items())[-_VERSIONS_KEPT:])
        with suppress(OSError):
            stored = {
                "format": _FORMAT,
                "seconds": [self.seconds, self._recorded_seconds],
                "rosters": rosters,
            }
            write_atomically(self._file, json.dumps(stored).encode())


def _without_checkers(command: str, folder: Path) -> str:
    chain = chain_of(command, folder)
    kept = [link for link in chain.links if link.purpose not in ("lint", "types")]
    is_shorter = kept != chain.links and any(link.purpose == "test" for link in kept)
    return chain.command(kept) if is_shorter else command


def _read(file: Path) -> tuple[dict[str, list[str]], float, float]:
    """It can be made again, so a file that is damaged or of another format is empty."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (stored := json.loads(file.read_bytes()))["format"] == _FORMAT:
            return dict(stored["rosters"]), float(stored["seconds"][0]), float(stored["seconds"][1])
    return {}, 0.0, 0.0
