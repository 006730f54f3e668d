"""Running a command once in the scratch copy, on one version of the code."""

import logging
import re
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fixvote.errors import OutOfBudget
from fixvote.runners.commands import reporting
from fixvote.runners.environment import Setup, without_keys
from fixvote.runners.junit import read_junit, xml_files
from fixvote.runners.output import clean
from fixvote.runners.printed import failed_in_output, fails_only_on_coverage, passed_in_output
from fixvote.runners.reports import OUTSIDE_TESTS, Report, read_records
from fixvote.runners.results import Result
from fixvote.sandbox.folders import remove
from fixvote.sandbox.policy import Access, Refusal, is_watched, read_refusals
from fixvote.sandbox.printed_refusals import refusals_in
from fixvote.sandbox.process import Exit, Limits, Supervisor
from fixvote.sandbox.scratch import Scratch
from fixvote.sandbox.ways import working_way
from fixvote.source.patch import Change

_log = logging.getLogger("fixvote.runners")
_SKIPPED = re.compile(r"\b[1-9]\d* (?:skipped|pending|ignored)\b|(?:[Ss]kipped:? |skipped=)[1-9]|--- SKIP: ")
_REFUSED_RUNS_KEPT = 200


class OutOfTime(OutOfBudget):
    """The job's deadline has passed."""


@dataclass(frozen=True)
class Run:
    exit: Exit  # with its output cleaned
    report: Report
    misses_coverage: bool = False  # only a coverage threshold explains its exit status

    @property
    def has_tests(self) -> bool:
        """Whether any test was seen to run. unittest shows a module that cannot be imported as a test."""
        report = self.report
        tests = (
            test for test in report.outcomes if test not in report.modules and "._FailedTest." not in test
        )
        return any(tests) or bool(report.running)

    @property
    def fails_outside_tests(self) -> bool:
        """Unlike pytest, other runners go on with the tests that build and load."""
        results = self.report.results.values()
        in_tests = self.report.is_probed or any(r.is_test and r.outcome == "failed" for r in results)
        return not self.has_tests or bool(results and not in_tests and not self.passed)

    @property
    def passed(self) -> bool:
        """A pipe or `|| true` can hide the status, and a test can end the runner with status 0."""
        ended_well = (self.exit.status == 0 or self.misses_coverage) and not self.exit.stopped
        return ended_well and not self.report.named("failed") and self.report.running is None

    @cached_property
    def failing(self) -> tuple[str, ...]:
        if self.passed:
            return ()
        unfinished = (self.report.running,) if self.report.running else ()
        return (*self.report.named("failed"), *unfinished) or failed_in_output(self.exit.output)

    @cached_property
    def outcomes(self) -> Mapping[str, str]:
        """From the runner's report, or else from what it printed, which may leave out the tests that pass."""
        printed = () if self.report.outcomes else passed_in_output(self.exit.output)
        return self.report.outcomes or dict.fromkeys(self.failing, "failed") | dict.fromkeys(
            printed, "passed"
        )

    @property
    def skipped(self) -> tuple[str, ...]:
        """A runner may say that it skipped tests which its report does not name."""
        is_said = _SKIPPED.search(self.exit.output)
        return self.report.named("skipped") or (("the tests that were skipped",) if is_said else ())

    @property
    def refusals(self) -> set[Refusal]:
        return {refusal for met in self.report.refused.values() for refusal in met}

    @cached_property
    def passed_tests(self) -> frozenset[str]:
        return frozenset(test for test, its in self.outcomes.items() if its == "passed") - self.report.modules


class Workbench:
    def __init__(
        self,
        root: Path,
        cwd: Path,
        commands: Sequence[str],
        *,
        access: Access,
        deadline: float,
        earlier: "Workbench | None" = None,
    ) -> None:
        """`earlier` is another bench of the same job."""
        self._deadline, self._do_without = deadline, access.do_without
        self._writes_xml: dict[str, bool] = {}
        self.left_out: set[str] = earlier.left_out if earlier else set()  # tests that no run includes
        self.refused_runs: deque[Run] = earlier.refused_runs if earlier else deque(maxlen=_REFUSED_RUNS_KEPT)
        with ExitStack() as opened:
            self._supervisor = opened.enter_context(Supervisor(without_keys()))
            way = earlier.scratch.policy.way if earlier else working_way(self._supervisor, access)
            self.scratch: Scratch = Scratch(root, self.time_left, cwd, commands, access, way)
            opened.callback(self.scratch.close)
            if earlier:
                self.scratch.start_like(earlier.scratch)
            self.setup = Setup(self.scratch, cwd, earlier.scratch if earlier else None)
            opened.pop_all()

    def close(self) -> None:
        self._supervisor.close()
        self.scratch.close()

    def time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return left

    def run(
        self,
        command: str,
        changes: Sequence[Change],
        limits: Limits,
        *,
        trace: bool = False,
        keep_going: bool = False,
        give_up_at: int | None = None,
        probe: Mapping[str, object] | None = None,
    ) -> Run:
        """The keywords, and any more in `probe`, are the probe's settings: see `environment.py`."""
        wanted = {"trace": trace, "keep_going": keep_going, "give_up_at": give_up_at, "dump": limits.dump}
        settings = {**wanted, "without": sorted(self.left_out), **(probe or {})}
        run = self._run(command, changes, limits, settings)
        if self.scratch.copy_packages_written(run.refusals):
            run = self._run(command, changes, limits, settings)
        return self.note_refusals(run)

    def _run(
        self, command: str, changes: Sequence[Change], limits: Limits, settings: Mapping[str, object]
    ) -> Run:
        setup, copy = self.setup, self.scratch.copy
        limits = replace(limits, total=min(limits.total, self.time_left()))
        self.scratch.hold(changes)
        setup.prepare(**settings)
        # Looking for reports costs a walk of the tree, so it stops once the probe is known to report.
        before = xml_files(copy) if self._writes_xml.get(command, True) else None
        (*shell, text), policy = self.argv(command), self.scratch.policy
        remove(exchange := self.scratch.exchange / "report")
        exchange.mkdir()
        asked = reporting(text, setup.cwd, exchange)
        argv = [*shell, asked.command]
        done = self._supervisor.run(argv, setup.cwd, setup.environment, limits, policy, setup.records)
        if done.stopped == "time":
            self.time_left()
        report, output = self.report(), self.clean(asked.printed(done.output))

        def junit() -> list[Result]:
            if before is None or report.is_probed:
                return []
            written = (path for path, stamp in xml_files(copy).items() if before.get(path) != stamp)
            return list(read_junit(written, copy))

        report.add_results(asked.results(output, junit))
        _log.info("run of %d tests: status %s, %.2f s", len(report.outcomes), done.status, done.seconds)
        if report.is_probed:
            self._writes_xml[command] = False
        if policy.way != "none" and not is_watched(policy.way):
            told = {test: problem.message for test, problem in report.problems.items()}
            for test, text in (told or {OUTSIDE_TESTS: done.output if done.status else ""}).items():
                if met := {each for each in refusals_in(text, policy) if each.target not in self._do_without}:
                    report.refused[test] = met
        misses_coverage = done.status != 0 and fails_only_on_coverage(command, output)
        return Run(replace(done, output=output), report, misses_coverage)

    def report(self) -> Report:
        """What the probe and the supervisor recorded of the last run."""
        logged = read_refusals(self.scratch.policy.log)
        return read_records(
            self.setup.records, [e for e in logged if e.refusal.target not in self._do_without]
        )

    def note_refusals(self, run: Run) -> Run:
        if run.report.refused:
            self.refused_runs.append(run)
        return run

    def argv(self, command: str) -> list[str]:
        return [_shell(), "-c", self.setup.command(command)]

    def clean(self, text: str) -> str:
        scratch = self.scratch
        for top in scratch.policy.stand_ins:
            text = text.replace(f"{top}/", "/")
        text = text.replace(f"{scratch.temporary}/", "/tmp/")
        return clean(text, [str(folder) for folder in (scratch.folder, scratch.root) if folder.name])


def _shell() -> str:
    """People write commands for bash (`source`, `[[`), and sh is often a smaller shell."""
    return "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
