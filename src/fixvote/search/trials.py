"""Running a patch, and confirming a pass."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import groupby, tee

from fixvote.search.log import log
from fixvote.search.patches import Patch, changes_in
from fixvote.search.ranking import untried
from fixvote.search.state import Stage, Trial
from fixvote.support.progress import Progress
from fixvote.testing.harness import NotReproduced
from fixvote.testing.runner import Entry, Runner
from fixvote.testing.verdict import Verdict

# Once a pass has failed to repeat, two passes in a row prove little.
_REPEATS_WHEN_FLAKY = 8


class Trials:
    def __init__(self, runner: Runner, progress: Progress) -> None:
        self._runner, self._progress = runner, progress

    def run(self, stage: Stage) -> Iterator[Trial]:
        """What passes asked for, then the candidates that have not run, until one of those is verified.

        A passing trial comes before and after it is confirmed, so that a time limit loses nothing.
        """
        asked = list(stage.requests)
        stage.requests.clear()
        for mode, requests in groupby(asked, key=lambda request: request.mode):
            patches = [request.patch for request in requests]
            for trial in (
                self._sifted(patches, stage) if mode == "usual" else self._again(patches, mode, stage)
            ):
                yield from self._settled(trial, stage)
        with closing(self._sifted(untried(stage), stage)) as trials:
            for trial in trials:
                for settled in self._settled(trial, stage):
                    yield settled
                if settled.verified:
                    return

    def _sifted(self, patches: Iterable[Patch], stage: Stage) -> Generator[Trial, None, None]:
        own, ahead = tee((patch, changes_in(patch)) for patch in patches)
        entries = (Entry(changes, _is_long_shot(patch, stage)) for patch, changes in ahead if changes)
        with closing(self._runner.sift(entries)) as verdicts:
            for patch, changes in own:
                self._progress.step("testing", len(stage.trials) + stage.forgotten, detail=_names(patch))
                verdict = next(verdicts) if changes else Verdict("failed")
                stage.trial_seconds = self._runner.trial_seconds
                yield Trial(patch, changes, verdict, passed_once=verdict.outcome == "passed")

    def _again(self, patches: Iterable[Patch], mode: str, stage: Stage) -> Iterator[Trial]:
        """A patient run, or a comparison of all the tests. Both are cold."""
        for trial in (stage.trials[patch] for patch in patches):
            self._progress.step("testing", len(stage.trials) + stage.forgotten, detail=_names(trial.patch))
            if mode == "compare":
                yield replace(trial, comparison=self._runner.compare(trial.changes))
            else:
                verdict = self._runner.run(trial.changes, patient=True)
                yield Trial(trial.patch, trial.changes, verdict, passed_once=verdict.outcome == "passed")

    def _settled(self, trial: Trial, stage: Stage) -> Iterator[Trial]:
        yield trial
        if not trial.failed:
            trial = self._confirmed(trial, stage)
            yield trial
        verdict = trial.comparison or trial.verdict
        log.info(
            "trial of %s (%d votes): %s, %d mended, %d broken, %.2f s",
            _names(trial.patch),
            trial.patch[-1].candidate.votes,
            "verified" if trial.verified else verdict.outcome,
            len(verdict.mended),
            len(verdict.broken),
            verdict.seconds,
        )

    def _confirmed(self, trial: Trial, stage: Stage) -> Trial:
        if stage.leads and stage.leads.recent and (lost := stage.leads.recent.undone_by(trial.changes)):
            return replace(trial, undoes=lost)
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


def _is_long_shot(patch: Patch, stage: Stage) -> bool:
    return not patch[-1].candidate.votes and patch[:-1] == stage.kept


def _names(patch: Patch) -> str:
    return " and ".join(part.suspect.name for part in patch)
