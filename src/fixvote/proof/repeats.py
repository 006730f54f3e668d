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
# These are always made, and in new processes, since the forks of one process share its seeds.
_LEAST = 4

Turns = Sequence[Sequence[Change]]  # the version of the code for each run


@dataclass(frozen=True)
class Repeats:
    count: int  # the runs that agreed
    failure: Run | None = None  # a run with the patch that did not


class Repeater:
    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self._fails_steadily = False  # once that is known, it counts for every later patch too
        self.saw_flake = False

    def repeat(self, changes: Sequence[Change], passing: Run) -> Repeats:
        """`passing` is the first repeat. Raises NotReproduced if the tests pass without the patch."""
        turns = [changes, self._harness.base] * (_ENOUGH // 2)
        started = time.monotonic()
        if failure := self._first_failure(turns[1:_LEAST]):
            return Repeats(0, failure)
        rest, count = turns[_LEAST:], None
        cost = (time.monotonic() - started) * len(rest) / (_LEAST - 1)
        if not self.saw_flake and (self._fails_steadily or cost > passing.exit.seconds):
            count = self._agreeing_warm(rest, passing.exit.seconds)
        if count is None and (failure := self._first_failure(rest)):
            return Repeats(0, failure)
        self._fails_steadily = True
        return Repeats(_ENOUGH if count is None else _LEAST + count)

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
            if not self._agrees(run := self.run_failing(version), version):
                if version is self._harness.base:
                    raise NotReproduced("flaky", why_flaky(self._harness.failed_run))
                return run
        return None

    def _agreeing_warm(self, turns: Turns, seconds: float) -> int | None:
        """How many forks there was time for. None if one disagreed, perhaps only for being a fork."""
        if self._harness.failed_run.exit.stopped:  # each run without the patch would wait for its limit
            return 0
        for number, version in enumerate(turns):
            if not self._due([version]):
                continue
            if not (run := self._harness.repeat_warm(version)):
                return number
            if not self._agrees(run, version):
                return None
            if run.exit.seconds * (len(turns) - number - 1) > max(seconds, thresholds.BRIEF):
                return number + 1
        return len(turns)

    def _due(self, turns: Turns) -> Turns:
        return [version for version in turns if version is not self._harness.base or not self._fails_steadily]

    def _agrees(self, run: Run, version: Sequence[Change]) -> bool:
        """Other tests may run too, and say nothing about these."""
        failing = set(self._harness.failed_run.failing)
        has_passed = run.passed or bool(failing and failing <= run.passed_tests)
        return has_passed != (version is self._harness.base)
