"""Comparing the outcomes of tests before and after a change."""

import re
from collections import Counter
from collections.abc import Mapping

from fixvote.testing.verdict import Verdict
from fixvote.testing.workbench import Run

Outcomes = Mapping[str, str]

# Runners report a failed import or set-up hook like a test, and never report it as passed.
_NOT_A_TEST = re.compile(
    r"\._Failed|\"(?:before|after) (?:all|each)\" hook|\b(?:initializationError|executionError|classMethod)\b"
    r"|Test suite failed to run"
)


def verdict_of(run: Run, before: Outcomes, summary: str) -> Verdict:
    now = run.report.outcomes
    return Verdict(
        "passed" if run.passed else "timeout" if run.exit.stopped == "time" else "failed",
        run.exit.seconds,
        summary,
        run.failing,
        tuple(test for test, was in before.items() if was == "failed" and now.get(test) == "passed"),
        tuple(test for test, was in before.items() if was == "passed" and now.get(test, was) != was),
        tuple(test for test in before if test not in now),
    )


def failed_tests(outcomes: Outcomes) -> list[str]:
    """The tests that a fix must be seen to pass."""
    return [
        test for test, outcome in outcomes.items() if outcome == "failed" and not _NOT_A_TEST.search(test)
    ]


def renamed(before: Outcomes, now: Outcomes) -> set[str]:
    """The tests that are gone only because their names are made from the code under repair.

    As many new tests of the same family must pass, so that a change cannot pass by removing a case.
    """
    gone = [test for test in before if test not in now]
    surplus = Counter(_family(test) for test in now if test not in before and now[test] == "passed")
    surplus.subtract(map(_family, gone))
    return {test for test in gone if surplus[_family(test)] >= 0}


def _family(test: str) -> str:
    """pytest's names show which cases belong to one function. Other runners' names do not."""
    return test.partition("[")[0] if "::" in test else ""


def is_worse(before: Run, after: Run) -> bool:
    """For a suite in which no test is known to have newly failed."""
    if after.passed or before.passed:
        return not after.passed
    if after.exit.stopped or after.report.running is not None:
        return (after.exit.stopped, after.report.running) != (before.exit.stopped, before.report.running)
    # With no names to compare, only the same failure is known to be no worse.
    return not after.failing and after.exit.output != before.exit.output
