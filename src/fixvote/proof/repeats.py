"""Repeating the failing tests, in turn without a patch and with it, so that chance verifies nothing."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from fixvote.runners import thresholds
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import NotReproduced, why_flaky
from fixvote.runners.workbench import Run
from fixvote.source.patch import Change

# A test that passes by the toss of a coin agrees with ten runs once in 1,024 times.
_ENOUGH = 10
# Forks of one process share its seeds, so each side runs in this many processes, the first runs' included.
_PROCESSES = 3

Turns = Sequence[Sequence[Change]]  # the version of the code for each run


@dataclass(frozen=True)
class Repeats:
    count: int  # the runs that agreed
    failure: Run | None = None  # a run with the patch that did not


class Repeater:
    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self._fails_steadily = False  # once that is known, it counts for every later patch too
        self.saw_flake = self._is_doubtful = False

    def repeat(self, changes: Sequence[Change], passing: Run) -> Repeats:
        """`passing` is the first repeat. Raises NotReproduced if the tests pass without the patch."""
        pair = [changes, self._harness.base]
        seconds = (self._harness.failed_run if self._harness.is_shortened else passing).exit.seconds
        # Without the patch, a bug that hangs would wait for its limit in each fork.
        may_fork = not (self.saw_flake or self._harness.failed_run.exit.stopped)
        self._is_doubtful, count, is_warm = self.saw_flake, 1, False
        started = time.monotonic()
        for server in range(_PROCESSES - 1):
            if may_fork and self._agree_warm(pair, server):
                is_warm = True
            elif failure := self._first_failure(pair):
                return Repeats(0, failure)
            count += len(pair)
        cost = (time.monotonic() - started) / (count - 1)
        for version in (pair * _ENOUGH)[: _ENOUGH - count]:
            started, left = time.monotonic(), _ENOUGH - count
            if is_warm and not self._is_doubtful and self._agree_warm([version], 0):
                if (time.monotonic() - started) * (left - 1) > max(seconds, thresholds.BRIEF):
                    count += 1
                    break
            elif not self._is_doubtful and (self._fails_steadily or cost * left > seconds):
                break
            elif failure := self._first_failure([version]):
                return Repeats(0, failure)
            count += 1
        self._fails_steadily = True
        return Repeats(count)

    def run_failing(self, changes: Sequence[Change]) -> Run:
        """A run in a new process that shows how the failing tests fare."""
        harness, focus = self._harness, self._harness.baseline.focus
        run = harness.run_to_end(changes, focus)
        # A selection misses a test whose name is made from the code, and a run of no tests may pass.
        has_missed = (run.passed or run.report.no_tests) and set(
            harness.failed_run.failing
        ) - run.passed_tests
        return harness.run_to_end(changes) if focus and has_missed else run

    def _first_failure(self, turns: Turns) -> Run | None:
        for version in self._due(turns):
            run, baseline = self.run_failing(version), self._harness.baseline
            if baseline.focus and not self._agrees(run, version):  # the tests may need others
                baseline.focus, self._is_doubtful = None, True
                run = self.run_failing(version)
            if not self._agrees(run, version):
                if version is self._harness.base:
                    raise NotReproduced("flaky", why_flaky(self._harness.failed_run))
                return run
        return None

    def _agree_warm(self, turns: Turns, server: int) -> bool:
        """A fork may disagree only for being a fork, so then all the repeats are made cold."""
        for version in self._due(turns):
            if self._is_doubtful or not (run := self._harness.repeat_warm(version, server)):
                return False
            self._is_doubtful = not self._agrees(run, version)
        return not self._is_doubtful

    def _due(self, turns: Turns) -> Turns:
        return [version for version in turns if version is not self._harness.base or not self._fails_steadily]

    def _agrees(self, run: Run, version: Sequence[Change]) -> bool:
        """Other tests may run too, and say nothing about these."""
        failing = set(self._harness.failed_run.failing)
        has_passed = run.passed or bool(failing and failing <= run.passed_tests)
        return has_passed != (version is self._harness.base)
