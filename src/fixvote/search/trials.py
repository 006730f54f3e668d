"""Running a patch, and confirming a pass."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby, tee

from fixvote.proof.prover import Prover
from fixvote.proposals.branches import reroutes
from fixvote.runners.sifting import Entry, Runner
from fixvote.runners.verdict import Verdict
from fixvote.search.log import log
from fixvote.search.patches import Part, Patch, changes_in
from fixvote.search.ranking import untried
from fixvote.search.state import Stage, Trial, TrialRequest
from fixvote.source.patch import Change
from fixvote.support.progress import Progress


class Trials:
    def __init__(
        self,
        runner: Runner,
        prover: Prover,
        progress: Progress,
        *,
        has_access: bool = False,
        served: bool = False,
    ) -> None:
        """With `has_access`, a trial can change something real. `served` says that the model is a service."""
        self._runner, self._prover, self._progress = runner, prover, progress
        self._has_access, self._served = has_access, served

    def run(self, stage: Stage) -> Iterator[Trial]:
        """What passes asked for, then the candidates that have not run, until one of those is verified.

        A passing trial comes before and after it is confirmed, so that a time limit loses nothing.
        """
        asked = list(stage.requests)
        stage.requests.clear()
        for is_new, group in groupby(asked, key=lambda request: request.mode == "usual"):
            requests = list(group)
            patches = [request.patch for request in requests]
            trials = self._sifted(patches, stage) if is_new else (self._again(r, stage) for r in requests)
            for trial, request in zip(trials, requests, strict=True):
                must_prove = request.mode == "prove" or bool(request.trims)
                yield from self._settled(replace(trial, trims=request.trims), stage, must_prove=must_prove)
        with closing(self._sifted(untried(stage), stage)) as trials:
            for trial in trials:
                for settled in self._settled(trial, stage):
                    yield settled
                if settled.verified:
                    return

    def _sifted(self, patches: Iterable[Patch], stage: Stage) -> Generator[Trial, None, None]:
        own, ahead = tee(
            (patch, () if any(map(self._is_reckless, patch)) else changes_in(patch)) for patch in patches
        )
        entries = (_entry(patch, changes, stage) for patch, changes in ahead if changes)
        with closing(self._runner.sift(entries)) as verdicts:
            for patch, changes in own:
                self._progress.step("testing", detail=_names(patch))
                verdict = next(verdicts) if changes else Verdict("failed")
                stage.trial_seconds = self._runner.trial_seconds
                yield Trial(patch, changes, verdict, passed_once=verdict.outcome == "passed")

    def _is_reckless(self, part: Part) -> bool:
        """A blind edit to a condition is more likely to force it than to mend it."""
        suspect, candidate = part.suspect, part.candidate
        is_reasoned = candidate.edits or (self._served and (candidate.votes or candidate.explored))
        if not self._has_access or is_reasoned or not reroutes(suspect.bug, candidate.code):
            return False
        self._progress.note("since access is granted, guesses that change a condition are not tried")
        return True

    def _again(self, request: TrialRequest, stage: Stage) -> Trial:
        """More of a patch that has run. These runs are cold."""
        trial = stage.trials[request.patch]
        self._progress.step("testing", detail=_names(trial.patch))
        if request.mode == "compare":
            return replace(trial, comparison=self._prover.compare(trial.changes))
        if request.mode == "patient":
            verdict = self._runner.run(trial.changes, patient=True)
            return Trial(trial.patch, trial.changes, verdict, passed_once=verdict.outcome == "passed")
        return trial

    def _settled(self, trial: Trial, stage: Stage, *, must_prove: bool = False) -> Iterator[Trial]:
        """Once a patch is verified, a proof costs too much to give to every rival that passes."""
        yield trial
        recent = stage.leads.recent if stage.leads and not trial.failed else None
        if recent and (lost := recent.undone_by(trial.changes)):
            yield replace(trial, undoes=lost)
        elif not trial.failed and (must_prove or not stage.verified_at):
            proof = self._prover.prove(trial.changes)
            yield (trial := replace(trial, verdict=proof.verdict, doubts=proof.doubts, proof=proof))
        elif not trial.failed:
            yield replace(trial, doubts=self._prover.reviewer.doubts(trial.changes))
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


def _entry(patch: Patch, changes: Sequence[Change], stage: Stage) -> Entry:
    candidate = patch[-1].candidate
    is_first_remedy = bool(candidate.edits) and not stage.trials
    return Entry(changes, not candidate.votes and patch[:-1] == stage.kept, is_first_remedy)


def _names(patch: Patch) -> str:
    return " and ".join(part.suspect.name for part in patch)
