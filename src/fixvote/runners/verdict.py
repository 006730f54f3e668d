"""What a trial showed."""

from dataclasses import dataclass, replace
from typing import Literal

from fixvote.runners.diagnostics import Diagnostic
from fixvote.runners.nearness import Nearness

Outcome = Literal["passed", "failed", "timeout", "not_run"]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    seconds: float = 0.0
    output: str = ""  # trimmed
    failing: tuple[str, ...] = ()
    mended: tuple[str, ...] = ()  # tests that failed at first and pass now
    broken: tuple[str, ...] = ()  # tests that passed at first and fail or are skipped now
    missing: tuple[str, ...] = ()  # tests that ran at first and did not run now
    errors: tuple[Diagnostic, ...] = ()
    is_unconfirmed: bool = False  # seen only in a fork or in some of the tests, or put off for its price
    nearness: tuple[tuple[str, Nearness], ...] = ()  # of the first failing tests, by their names

    def refused(self, reason: str) -> "Verdict":
        """For a pass that counts for nothing."""
        return replace(self, outcome="failed", output=f"Not accepted: {reason}.")
