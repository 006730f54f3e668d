"""Repeating the failing tests, in turn without a patch and with it, so that chance verifies nothing."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from fixvote.source.patch import Change
from fixvote.testing.harness import Harness
from fixvote.testing.refusals import NotReproduced, why_flaky
from fixvote.testing.workbench import Run

# A test that passes by the toss of a coin agrees with ten runs once in 1,024 times.
_ENOUGH = 10
# These are always made, and in new processes, since the forks of one process share its seeds.
_LEAST = 4


@dataclass(frozen=True)
class Repeats:
    count: int  # the runs that agreed
    failure: Run | None = None  # a run with the patch that did not


class Repeater:
    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self._known_failures = 0  # runs without a patch count for every later patch too
        self.saw_flake = False

    def repeat(self, changes: Sequence[Change]) -> Repeats:
        """The caller's own second pass is the first repeat. Raises NotReproduced if the bug does not show."""
        harness, seconds = self._harness, 0.0
        for count in range(1, _ENOUGH):
            is_patched = count % 2 == 0
            if not is_patched and count // 2 < self._known_failures:
                continue
            version = changes if is_patched else harness.base
            is_cheap = (_ENOUGH - count) * seconds <= harness.failed_run.exit.seconds
            if count >= _LEAST and not (is_cheap or self.saw_flake):
                if not (run := harness.repeat_warm(version)):
                    return Repeats(count)
                if not self._agrees(run, is_patched):
                    # Being a fork may be the cause, so all ten are made in new processes.
                    self.saw_flake, self._known_failures = True, min(self._known_failures, _LEAST // 2)
                    return self.repeat(changes)
            else:
                started = time.monotonic()
                run = harness.run_sample_to_end(version)
                seconds = time.monotonic() - started
            if not self._agrees(run, is_patched):
                if is_patched:
                    return Repeats(count, run)
                raise NotReproduced("flaky", why_flaky(harness.failed_run))
            self._known_failures += not is_patched
        return Repeats(_ENOUGH)

    def _agrees(self, run: Run, is_patched: bool) -> bool:
        """Other tests may run too, and say nothing about these."""
        failing = set(self._harness.failed_run.failing)
        has_passed = run.passed or bool(failing and failing <= run.passed_tests)
        return has_passed == is_patched
