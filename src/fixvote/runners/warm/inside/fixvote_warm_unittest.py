"""A warm trial under unittest, or a runner built on it."""

from __future__ import annotations

import sys

from fixvote_forks import before_first_test
from fixvote_records import REAL
from fixvote_trial import TRIAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def take_over(module: Any) -> None:
    run = module.TextTestRunner.run

    def run_warm(runner: Any, suite: Any) -> Any:
        module.TextTestRunner.run = run  # a test may start a runner itself
        if "_pytest" in sys.modules or not before_first_test():
            return run(runner, suite)
        runner.failfast = False
        return run(runner, lambda result: _run(suite, result))

    module.TextTestRunner.run = run_warm


def _run(suite: Any, result: Any) -> None:
    import unittest

    def failures() -> int:
        return len(result.errors) + len(result.failures) + len(result.unexpectedSuccesses)

    class Chosen(unittest.TestSuite):
        """A suite sets up and tears down classes and modules as it goes."""

        _cleanup = False

        def __iter__(self) -> Iterator[Any]:
            for test in TRIAL.until_decided(TRIAL.ordered(list(_cases(suite)), lambda test: test.id())):
                before = failures()
                yield test
                TRIAL.ended(test.id(), failed=failures() > before)

    Chosen().run(result)
    # What a runner such as Django's set up after the fork point, it must also take down.
    if TRIAL.is_swapped:
        REAL._exit(int(bool(failures())))


def _cases(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "id"):
        yield suite
    else:
        for part in suite:
            yield from _cases(part)
