"""Running a patch, and confirming a pass."""

import time
from collections.abc import Iterator
from dataclasses import replace

from fixvote.search.log import log
from fixvote.search.patches import changes_in
from fixvote.search.state import Stage, Trial, TrialRequest
from fixvote.support.progress import Progress
from fixvote.testing.harness import NotReproduced
from fixvote.testing.runner import Runner
from fixvote.testing.verdict import Verdict

# Once a pass has failed to repeat, two passes in a row prove little.
_REPEATS_WHEN_FLAKY = 8


class Trials:
    def __init__(self, runner: Runner, progress: Progress) -> None:
        self._runner, self._progress = runner, progress

    def run(self, request: TrialRequest, stage: Stage) -> Iterator[Trial]:
        """Yields a passing trial before and after it is confirmed, so that a time limit loses nothing."""
        names, started = " and ".join(part.suspect.name for part in request.patch), time.monotonic()
        self._progress.step("testing", len(stage.trials) + stage.forgotten, detail=names)
        trial = self._first_run(request, stage)
        yield trial
        if not trial.failed:
            trial = self._confirmed(trial, stage)
            yield trial
        verdict, seconds = trial.comparison or trial.verdict, time.monotonic() - started
        log.info(
            "trial of %s (%d votes): %s, %d mended, %d broken, %.2f s",
            names,
            request.patch[-1].candidate.votes,
            "verified" if trial.verified else verdict.outcome,
            len(verdict.mended),
            len(verdict.broken),
            seconds,
        )

    def _first_run(self, request: TrialRequest, stage: Stage) -> Trial:
        patch = request.patch
        if request.mode == "compare":
            trial = stage.trials[patch]
            return replace(trial, comparison=self._runner.compare(trial.changes))
        if not (changes := changes_in(patch)):
            return Trial(patch, changes, Verdict("failed"))
        is_long_shot = not patch[-1].candidate.votes and patch[:-1] == stage.kept
        verdict = self._runner.run(changes, patient=request.mode == "patient", long_shot=is_long_shot)
        return Trial(patch, changes, verdict, passed_once=verdict.outcome == "passed")

    def _confirmed(self, trial: Trial, stage: Stage) -> Trial:
        self._progress.step("confirming a pass")
        # A test that fails only now and then would verify any patch, so the failure must show once more.
        is_quick = stage.failure and not stage.failure.timed_out and not stage.is_slow
        if is_quick and self._runner.run(changes_in(stage.kept)).outcome == "passed":
            raise NotReproduced("flaky", "the test is flaky: it failed at first, then passed with no change")
        for _ in range(_REPEATS_WHEN_FLAKY if stage.saw_flake else 1):
            if (verdict := self._runner.run(trial.changes)).outcome != "passed":
                self._progress.note("a candidate passed and then failed; the test may be flaky")
                return replace(trial, verdict=verdict, flaked=True)
        if (verdict := self._runner.check(trial.changes)).outcome != "passed":
            broken = ", ".join(verdict.failing[:3]) or "its command"
            self._progress.note(f"a candidate passed the test, but made --check worse: {broken}")
            return replace(trial, verdict=verdict)
        return replace(trial, verified=True)
