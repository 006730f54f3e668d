"""Verdicts from the user's test command, for the code as it is and for each candidate."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import psutil

from fixvote.errors import BadInput, FixvoteError
from fixvote.source.patch import Change
from fixvote.source.targets import Target
from fixvote.support.progress import SILENT, Progress
from fixvote.testing.environment import refuse_installs
from fixvote.testing.failures import Describer, Failure, refuse_broken_setup
from fixvote.testing.process import Limits
from fixvote.testing.reports import Report
from fixvote.testing.tampering import MARK, broken, evasion
from fixvote.testing.verdict import Verdict
from fixvote.testing.workbench import OutOfTime, Run, Workbench

__all__ = ["Failure", "Harness", "NotReproduced", "OutOfTime", "Verdict"]

_DEFAULT_MEMORY = 4096 * 2**20
# Before anything is known: busy seconds in one Python test, and without output from any other command.
_FIRST_STALL = 15.0
_FIRST_SILENCE = 60.0
_SHORTEST_LIMIT = 1.5
_LONG_SHOT_MARGIN = 0.25
_REPEAT_UNDER = 20.0  # a slower first run is not repeated
# A wrong change can fail hundreds of tests, and pytest takes far longer to word a failure than to run a test.
_FURTHER_FAILURES = 5


class NotReproduced(FixvoteError):
    def __init__(self, reason: Literal["already_passing", "flaky"], message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Harness:
    """Changes are always given against the user's files. Use it in a `with` block, from one thread."""

    def __init__(
        self,
        root: Path,
        cwd: Path,
        command: str,
        *,
        check: str | None = None,
        timeout: float | None = None,
        memory_mb: int | None = None,
        sandbox: bool = False,
        deadline: float,
        progress: Progress = SILENT,
    ) -> None:
        if sys.platform == "win32":
            raise BadInput("--test needs Linux or macOS; on Windows, use WSL")
        self.root, self.cwd, self.command = root.resolve(), cwd, command
        self.base: tuple[Change, ...] = ()  # the changes with which the failure was reproduced
        self._check, self._timeout, self._sandbox = check, timeout, sandbox
        self._deadline, self._progress = deadline, progress
        self._memory = (
            memory_mb * 2**20 if memory_mb else min(_DEFAULT_MEMORY, psutil.virtual_memory().total // 2)
        )
        self._first: Run | None = None
        self._check_first: Run | None = None
        self._unchanged: Run | None = None  # the command on the user's code, run past its first failure
        self._expected: dict[str, str] = {}  # outcomes that held in both first runs
        self._typical = 0.0
        self._longest_ended = 0.0
        self._reached: dict[tuple[Path, int], bool] = {}

    def __enter__(self) -> Self:
        commands = [command for command in (self.command, self._check) if command]
        for command in commands:
            refuse_installs(command)
        self._progress.step("copying the project")
        self._bench = Workbench(self.root, self.cwd, commands, sandbox=self._sandbox, deadline=self._deadline)
        self._describer = Describer(self._bench)
        for name in self._bench.scratch.inventory.large:
            self._progress.note(f"{name} is too large to copy, so it is linked: tests can write to it")
        return self

    def __exit__(self, *_: object) -> None:
        self._bench.close()

    @property
    def sources(self) -> Sequence[str]:
        """The files that git does not ignore, by paths from the root."""
        return self._bench.scratch.inventory.sources

    @property
    def time_limit(self) -> float:
        """The seconds that a candidate may run without progress."""
        return self._timeout or max(_SHORTEST_LIMIT, 3 * self._typical + 0.5)

    def reproduce(self, base: Sequence[Change] = ()) -> Failure:
        """See the command fail. With `base`, a partial fix, go on from what still fails after it."""
        self._progress.step("running the failing test")
        self.base, self._reached = tuple(base), {}
        limits = self._first_limits()
        first = second = self._bench.run(self.command, base, limits)
        refuse_broken_setup(first, self.command)
        if first.passed:
            raise NotReproduced("already_passing", f"`{self.command}` already passes")
        self._bench.setup.probe_new_environments()
        if first.exit.stopped:
            flag = "--test-memory" if first.exit.stopped == "memory" else "--test-timeout"
            self._progress.note(
                f"the first run passed the {first.exit.stopped} limit after {first.exit.seconds:.0f} s, "
                f"which counts as the failure; if the test only needs more, raise {flag}"
            )
        elif first.exit.seconds < _REPEAT_UNDER:
            # It also shows how long a run takes once caches are warm.
            second = self._bench.run(self.command, base, limits)
            if second.passed:
                raise NotReproduced("flaky", "the test is flaky: it failed, then passed with no change")
        self._first = second
        earlier = self._expected if base else {}
        self._expected = {
            test: outcome
            for test, outcome in second.report.outcomes.items()
            if not first.report.outcomes or first.report.outcomes.get(test) == outcome
        }
        # A test that the partial fix keeps from running has still to pass.
        for test, outcome in earlier.items():
            if outcome == "failed" and self._expected.get(test) != "passed":
                self._expected[test] = outcome
        self._typical = 0.5 if first.exit.stopped else second.exit.seconds
        failure = self._describer.failure(second)
        self._look_at_check()
        self._bench.scratch.settle()
        return failure

    def trace(self) -> Report:
        """Which lines each Python test runs."""
        self._progress.step("tracing the tests")
        total = min(20 + 10 * self._typical, self._bench.time_left() / 4)
        limits = Limits(total, 2 * self.time_limit + 2, total, self._memory, dump=True)
        return self._bench.run(self.command, self.base, limits, trace=True, keep_going=True).report

    def reaches(self, target: Target) -> bool:
        """Whether the command notices when the target is broken on purpose."""
        key = (target.file.path, target.function.start)
        if key not in self._reached:
            self._reached[key] = self._reaches(target)
        return self._reached[key]

    def run(self, changes: Sequence[Change], *, patient: bool = False, long_shot: bool = False) -> Verdict:
        """With `patient`, allow as long as for the first run: for a timeout that deserves a second chance.

        Where the bug is a hang, most candidates hang too, so a `long_shot` is given up on sooner.
        """
        limits = self._limits()
        if patient:
            limits = replace(self._first_limits(), dump=False)
        elif long_shot and self._baseline().exit.stopped and self._longest_ended and not self._timeout:
            short = min(limits.stall, 1.25 * self._longest_ended + _LONG_SHOT_MARGIN)
            limits = replace(limits, stall=short, silence=short)
        run = self._run(changes, limits)
        verdict = self._verdict(run, self._expected)
        if not run.passed:
            return verdict
        # Status 0 is not enough: the tests that failed must be seen to pass.
        due = [
            test for test, outcome in self._expected.items() if outcome == "failed" and "._Failed" not in test
        ]
        due += [test for test in (self._baseline().report.running,) if test]
        if unproven := (
            *(test for test in due if run.report.outcomes.get(test) != "passed"),
            *verdict.broken,
        ):
            return replace(
                verdict, outcome="failed", failing=unproven, output=f"{unproven[0]} did not run to a pass."
            )
        if reason := evasion(changes, exits_allowed=bool(due)):
            return replace(verdict, outcome="failed", output=f"Not accepted: {reason}.")
        self._typical = max(self._typical, run.exit.seconds)
        return verdict

    def check(self, changes: Sequence[Change]) -> Verdict:
        """Whether the wider suite is no worse for the changes. `failing` holds what is newly wrong."""
        if not self._check:
            return Verdict("passed")
        self._progress.step("running --check")
        if self._check_first is None:
            self._check_first = self._run_to_the_end(self._check, (), self._bench.time_left() / 2)
        before = self._check_first
        after = self._run_to_the_end(self._check, changes, max(_FIRST_SILENCE, 5 * before.exit.seconds))
        verdict = self._verdict(after, before.report.outcomes)
        new = tuple(dict.fromkeys((*(t for t in after.failing if t not in before.failing), *verdict.broken)))
        if after.passed or new or before.passed:
            worse = bool(new) or not after.passed
        elif after.exit.stopped or after.report.running is not None:
            worse = (after.exit.stopped, after.report.running) != (before.exit.stopped, before.report.running)
        else:
            # With no names to compare, only the same failure is known to be no worse.
            worse = not after.failing and after.exit.output != before.exit.output
        if not worse:
            return replace(verdict, outcome="passed", output="", failing=())
        return replace(verdict, outcome="failed" if after.passed else verdict.outcome, failing=new)

    def compare(self, changes: Sequence[Change]) -> Verdict:
        """What the changes mend and break among all the tests, even if the command stops at a failure."""
        if self._unchanged is None:
            self._unchanged = self._run_to_the_end(self.command, (), self._bench.time_left() / 4)
        before = self._unchanged.report.outcomes
        limit = max(_FIRST_SILENCE, 5 * self._unchanged.exit.seconds)
        verdict = self._verdict(self._run_to_the_end(self.command, changes, limit), before)
        broken = (*verdict.broken, *(test for test in verdict.missing if before[test] == "passed"))
        if self._check and (wider := self.check(changes)).outcome != "passed":
            broken += wider.failing or (self._check,)
        return replace(verdict, broken=tuple(dict.fromkeys(broken)))

    def _baseline(self) -> Run:
        if self._first is None:
            self.reproduce()
        assert self._first
        return self._first

    def _run(self, changes: Sequence[Change], limits: Limits) -> Run:
        known = sum(outcome == "failed" for outcome in self._expected.values())
        run = self._bench.run(self.command, changes, limits, give_up_at=known + _FURTHER_FAILURES)
        if not run.exit.stopped:
            self._longest_ended = max(self._longest_ended, run.exit.seconds)
        return run

    def _reaches(self, target: Target) -> bool:
        first = self._baseline()
        self._progress.step("checking that the test runs the code", detail=target.function.name)
        mark = self._bench.scratch.folder / MARK
        shutil.rmtree(mark, ignore_errors=True)
        changes = broken(target, mark, self.base)
        run = self._run(changes, replace(self._first_limits(), dump=False))
        if not run.exit.stopped:
            # Unlike the second run, this one had to build again, as each candidate will.
            self._typical = max(self._typical, run.exit.seconds)
        if target.file.language == "python":
            return mark.exists()
        # A statement is broken by a syntax error, and a complaint about one may not quote the line.
        signs = (MARK, target.file.path.name, "SyntaxError") if target.function.is_statement else (MARK,)
        is_told = any(sign in run.exit.output and sign not in first.exit.output for sign in signs)
        return is_told or (run.exit.status, run.failing) != (first.exit.status, first.failing)

    def _verdict(self, run: Run, before: dict[str, str]) -> Verdict:
        now = run.report.outcomes
        return Verdict(
            "passed" if run.passed else "timeout" if run.exit.stopped == "time" else "failed",
            run.exit.seconds,
            "" if run.passed else self._describer.summary(run),
            run.failing,
            tuple(test for test, was in before.items() if was == "failed" and now.get(test) == "passed"),
            tuple(test for test, was in before.items() if was == "passed" and now.get(test, was) != was),
            tuple(test for test in before if test not in now),
        )

    def _first_limits(self) -> Limits:
        if self._timeout:
            return Limits(self._timeout, self._timeout, self._timeout, self._memory, dump=True)
        return Limits(self._bench.time_left() / 4, _FIRST_STALL, _FIRST_SILENCE, self._memory, dump=True)

    def _limits(self) -> Limits:
        first, limit = self._baseline().report, self.time_limit
        # A fix may let many more tests run than at first, so there is more time while they keep finishing.
        stepwise = bool(first.outcomes or first.running)
        total = self._timeout or (max(10 * limit, self._bench.time_left() / 4) if stepwise else 5 * limit)
        return Limits(total, limit, limit, self._memory)

    def _look_at_check(self) -> None:
        """A --check that cannot run is refused before any sampling, but a slow one waits for a winner."""
        if self._check and self._check_first is None:
            self._progress.step("running --check")
            run = self._run_to_the_end(self._check, (), min(5.0, self._bench.time_left() / 4))
            refuse_broken_setup(run, self._check)
            self._check_first = None if run.exit.stopped else run

    def _run_to_the_end(self, command: str, changes: Sequence[Change], seconds: float) -> Run:
        stall = max(self._timeout or 0, 4 * _FIRST_STALL)
        return self._bench.run(
            command, changes, Limits(seconds, stall, seconds, self._memory), keep_going=True
        )
