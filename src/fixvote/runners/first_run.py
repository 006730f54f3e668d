"""The first run of the user's command: as little of it as shows a failure that is the user's own."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

from fixvote.runners.checks.access import AccessCheck
from fixvote.runners.checks.hangs import Hangs
from fixvote.runners.checks.older import OlderFailures
from fixvote.runners.commands.rewriting import to_the_end
from fixvote.runners.scoping import Scoper
from fixvote.runners.trials.head_start import HeadStart
from fixvote.runners.trials.lane import Lane
from fixvote.runners.workbench import Run, Workbench
from fixvote.source.patch import Change

_MOST_ROUNDS = 5  # of setting old failures aside; a command that stops at a failure shows them one at a time


class FirstRun:
    def __init__(
        self,
        bench: Workbench,
        command: str,
        scoper: Scoper,
        checks: tuple[Hangs, AccessCheck],
        open_lane: Callable[[Sequence[Change]], Lane] | None,
    ) -> None:
        """With `open_lane`, a warm server starts beside the run."""
        self._bench, self._command, self._scoper, self._open_lane = bench, command, scoper, open_lane
        self._hangs, self._access = checks
        self._head_start = HeadStart()

    def make(self, base: Sequence[Change]) -> Run:
        def start_server() -> None:
            if self._open_lane:
                self._head_start.begin(self._loading(base), partial(self._open_lane, base))

        def attempt() -> Run:
            run = self._scoper.first_run(base, start_server)
            if not self._head_start.may_have_spoiled(run):
                return run
            self._head_start.close()
            return run if self._scoper.fails_alone(base, run) else self._scoper.first_run(base, lambda: None)

        return self._hangs.first_run(partial(self._access.first_run, base, attempt))

    def past_older_failures(self, older: OlderFailures) -> Run:
        """An old failure may hide a new one, so the command runs again without it."""
        run = first = self.make(())
        for _ in range(_MOST_ROUNDS):
            if not (old := [] if run.exit.stopped else older.among(run)):
                if not older.set_aside or run.failing:
                    return run
                break
            may_hide = self._bench.scope or run.fails_to_load or self._stops_early(run)
            if len(old) == len(run.failing) and not may_hide:
                break
            older.add(old)
            if not may_hide:
                return run.without(old)
            self._head_start.close()
            run = self.make(())
        if not older.set_aside:
            return first
        older.take_back()  # no failure is new, so the bug was committed
        self._head_start.close()
        return self.make(())

    def take_lane(self, base: Sequence[Change]) -> Lane | None:
        """The server that started beside the latest run, if there is one."""
        return self._head_start.take(self._loading(base))

    def close(self) -> None:
        self._head_start.close()

    def _stops_early(self, run: Run) -> bool:
        ran = run.report.outcomes.keys() - run.report.modules
        whole = to_the_end(self._command, self._bench.scratch.cwd)
        return run.report.collected > len(ran) or whole != self._command

    def _loading(self, base: Sequence[Change]) -> Hashable:
        """What a server loads."""
        return tuple(base), tuple(self._bench.scope.get(self._command, ()))
