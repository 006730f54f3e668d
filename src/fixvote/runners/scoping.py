"""The first run of a command. Of a slow Python suite, it takes only a few tests that show the failure."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from fixvote.runners import thresholds
from fixvote.runners.focus import fail_alike, neighbours
from fixvote.runners.mapping.selector import Selector
from fixvote.runners.pacing import Pacing
from fixvote.runners.reports import Report
from fixvote.runners.request import AS_GIVEN, Selection
from fixvote.runners.workbench import Run, Workbench
from fixvote.source.patch import Change
from fixvote.source.roles import is_test_path
from fixvote.support.progress import Progress
from fixvote.support.text import counted

_MOST_FAILURES = 50
_GRACE = 0.5  # seconds in which further failures, and some tests that pass, can show


class Scoper:
    def __init__(
        self,
        bench: Workbench,
        command: str,
        selector: Selector,
        pacing: Pacing,
        progress: Progress,
        *,
        is_on: bool,
    ) -> None:
        self._is_on = is_on
        self._bench, self._command, self._selector = bench, command, selector
        self._pacing, self._progress = pacing, progress
        self._failed: dict[str, str] = {}  # tests that this job has seen fail, with their files

    def first_run(self, base: Sequence[Change], before_run: Callable[[], None]) -> Run:
        """It sets the bench's scope, and calls `before_run` before each run that may be its last."""
        if not self._is_on:
            before_run()
            return self._run(base)
        scope = self._bench.scope
        scope.clear()
        run, is_whole = self._to_a_failure(base, before_run)
        if is_whole:
            return run
        failed = self.note_failures(run)
        scope[self._command] = list(dict.fromkeys([*self._failed, *neighbours(run)]))
        before_run()
        if set(failed) <= set((alone := self._run(base)).failing):
            self._progress.note(
                f"the suite is slow, so the search runs {counted(len(scope[self._command]), 'test')}; "
                "the proof runs all that a patch may reach"
            )
            return alone
        scope.clear()
        before_run()
        return self._run(base)

    def fails_alone(self, base: Sequence[Change], run: Run) -> bool:
        """Whether this run's failing tests fail alike without the others."""
        can_choose = run.report.is_from_plugin and run.failing
        return bool(can_choose) and fail_alike(self._run(base, Selection(run.failing)), run)

    def note_failures(self, run: Run) -> Sequence[str]:
        failed = run.failing[:_MOST_FAILURES]
        self._failed |= {test: run.report.files.get(test, "") for test in failed}
        return failed

    def _to_a_failure(self, base: Sequence[Change], before_run: Callable[[], None]) -> tuple[Run, bool]:
        """A run that shows a failure if there is one, and whether that was the whole command."""
        selector = self._selector
        if not selector.was_slow(self._command):
            before_run()
            has_hints = self._failed or self._last_failed() or selector.edited
            run = self._run(
                base, Selection(stop_after="a test" if has_hints else "a failure"), thresholds.SLOW
            )
            if run.exit.stopped != "enough":
                return run, True
            selector.note_slow(self._command)
            if run.report.named("failed"):
                return run, False
        for hint in self._hints(base):
            run = self._run(base, replace(hint, stop_after="a failure"), _GRACE)
            if run.fails_to_load:  # the whole command then shows that at once
                break
            if run.report.named("failed") or run.report.running:
                return run, False
        run = self._run(base, Selection(stop_after="a failure"), _GRACE)
        return run, run.exit.stopped != "enough"

    def _hints(self, base: Sequence[Change]) -> Iterator[Selection]:
        """Where a failure is likely to show, the likeliest first."""
        known = {
            t: f for t, f in (self._failed | self._last_failed()).items() if t not in self._bench.left_out
        }
        if known:
            yield Selection(files=set(known.values()), early=list(known))
        edited = self._selector.edited
        if tests := [name for name in edited if is_test_path(name) and name.endswith(".py")]:
            if functions := [each for name in tests for each in self._selector.edited_functions(name)]:
                yield Selection(files=tests, functions=functions)
            yield Selection(files=tests)
        if edited:
            stems = [name.rpartition("/")[2].partition(".")[0] for name in edited]
            yield replace(self._selector.selection(base, Report()), first=[stems])

    def _last_failed(self) -> dict[str, str]:
        """As pytest has noted them, each with its file. It names them from the folder of its cache."""
        scratch = self._bench.scratch
        here = scratch.cwd.relative_to(scratch.copy)
        for folder in (here, *here.parents):
            with suppress(OSError, ValueError, TypeError, AttributeError):
                tests = json.loads((scratch.root / folder / ".pytest_cache/v/cache/lastfailed").read_bytes())
                return {test: (folder / test.partition("::")[0]).as_posix() for test in tests}
        return {}

    def _run(self, base: Sequence[Change], tests: Selection = AS_GIVEN, grace: float = 0) -> Run:
        return self._bench.run(self._command, base, replace(self._pacing.first_run(), grace=grace), tests)
