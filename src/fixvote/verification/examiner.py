"""A second copy of the project, in which the new code is watched and edited.

Warm trials and records start from a failure. So the changed functions are first broken on purpose, and the
tests which then fail are the ones that run them.
"""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

from fixvote.errors import BadInput
from fixvote.opening import open_harness
from fixvote.runners.checks.tripwires import MARK
from fixvote.runners.harness import Harness
from fixvote.runners.refusals import NotReproduced
from fixvote.runners.reports import UNSEEN
from fixvote.runners.traces import Frame
from fixvote.settings import Settings
from fixvote.source.patch import held
from fixvote.support.progress import SILENT
from fixvote.verification.comparison import Comparison
from fixvote.verification.new_code import NewCode, broken_on_purpose, new_code
from fixvote.verification.sides import Sides

_MOST_TRIES = 5  # each finds one more function that runs on import


@dataclass(frozen=True)
class Reach:
    in_tests: Sequence[NewCode] = ()  # some of these are run by the `tests`, and by no others
    tests: Sequence[str] = ()
    on_import: Sequence[NewCode] = ()  # any test may depend on these
    unrun: Sequence[NewCode] = ()


class Examiner(ExitStack):
    """The copy is made when it is first needed. With no changes, it holds the new version."""

    def __init__(self, seen: Comparison, sides: Sides, settings: Settings, deadline: float) -> None:
        super().__init__()
        self.seen, self.sides, self._settings, self._deadline = seen, sides, settings, deadline
        self.code = new_code(sides)

    @property
    def obstacle(self) -> str:
        """Why it cannot be used."""
        after = self.seen.after
        if self.seen.runs.harness.access.is_granted:
            return "that runs wrong code, and these runs can change something real"
        if not after.passed and not (after.report.is_from_plugin and after.failing):
            return "the command fails anyway"
        return ""

    @property
    def misses_the_code(self) -> bool:
        """Whether it cannot show the tests running any of the new code."""
        try:
            return bool(self.code and (self.obstacle or self.reach.unrun == self.code))
        except (BadInput, NotReproduced):
            return True

    @property
    def seconds(self) -> float:
        """Of one run in it."""
        after, tests = self.seen.after, set(self._scope)
        spared = (its for test, its in after.report.seconds.items() if tests and test not in tests)
        return after.exit.seconds - sum(spared)

    @cached_property
    def harness(self) -> Harness:
        runs = self.seen.runs
        settings = replace(self._settings, test=runs.test_steps, check=None)
        harness = self.enter_context(
            open_harness(settings, runs.harness.cwd, self._deadline, SILENT, may_scope=False)
        )
        harness.bench.scratch.start_before([held(change.path, change.new) for change in self.sides.patch])
        harness.bench.left_out.update(self.seen.after.failing)
        harness.bench.scope.update({harness.command: self._scope} if self._scope else {})
        return harness

    @cached_property
    def reach(self) -> Reach:
        """Raises BadInput or NotReproduced if the tests give no failure to start from."""
        left = self.code
        for _ in range(_MOST_TRIES):
            if (frames := self._break(left)) is None:
                others = [each for each in self.code if each not in left]
                if others:
                    self._break(others)
                return Reach(on_import=others, unrun=left)
            run = self.harness.failed_run
            if not run.fails_to_load and (run.has_tests or not self.seen.after.has_tests):
                return Reach(left, run.failing, [each for each in self.code if each not in left])
            later = [each for each in left if not any(self._holds(each, frame, left) for frame in frames)]
            if not later or later == left:
                break
            left = later
        return Reach(on_import=self.code)

    def _break(self, code: Sequence[NewCode]) -> list[Frame] | None:
        """Where the tests fail if these functions do. None if they are never called."""
        mark = self.harness.bench.scratch.exchange / MARK
        shutil.rmtree(mark, ignore_errors=True)
        try:
            failure = self.harness.reproduce(broken_on_purpose([each.target for each in code], mark))
        except NotReproduced as stop:
            if stop.reason != "already_passing" or mark.exists():
                raise BadInput("the tests pass even when that code fails on purpose") from None
            return None
        return [frame for trace in failure.traces for frame in trace]

    def _holds(self, code: NewCode, frame: Frame, broken: Sequence[NewCode]) -> bool:
        """Each tripwire above this function may have moved it down by a line."""
        file, function = code.target.file, code.target.function
        above = sum(e.target.file == file and e.target.function.start < function.start for e in broken)
        is_inside = function.start_line <= frame.line <= function.end_line + above + 1
        return frame.path == self.sides.name_of(file.path) and is_inside

    @cached_property
    def _scope(self) -> list[str]:
        """Of a slow suite, the tests that were seen to enter the new code. Empty if any test may."""
        after = self.seen.after
        if not (after.report.lines and (seconds := after.report.seconds)):
            return []
        places = {(self.sides.name_of(c.target.file.path), c.target.function.start_line) for c in self.code}
        tests = [test for test in after.report.reaching({*places, UNSEEN}) if test in after.passed_tests]
        return tests or [min(seconds, key=seconds.__getitem__)]
