"""Trials: running the failing tests on the likeliest candidates, and again where a failure has an excuse."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee

from fixvote.locating.probing import Mutant
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.static import new_error, refused_for
from fixvote.proposals.rerouting import reroutes
from fixvote.runners.compiler import Compiler
from fixvote.runners.sifting import Entry, Trials
from fixvote.runners.verdict import Verdict
from fixvote.search import policy
from fixvote.search.candidate import Candidate, Part, Trial
from fixvote.search.contenders import contenders
from fixvote.search.offer import Offer
from fixvote.search.state import Finding, Probed, Stage, Tried
from fixvote.search.traits import traits_of
from fixvote.source.matching import common_ends
from fixvote.source.patch import Change
from fixvote.support.progress import Progress

log = logging.getLogger("fixvote.search")


@dataclass(frozen=True)
class Try:
    trials: Trials
    doubts_about: Callable[[Sequence[Change]], tuple[Doubt, ...]]
    progress: Progress
    has_access: bool = False  # a trial can change something real
    compiler: Compiler | None = None
    name = "try"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        untried = stage.untried()
        if trimmed := [candidate for candidate in untried if candidate.trimmed_from]:
            yield Offer(self.name, partial(self._run, stage, trimmed), other_chance=1)
        elif batch := untried[: stage.batch_size]:
            run = partial(self._run, stage, batch)
            yield Offer(
                self.name, run, candidate_chances=[stage.chance(batch[0])], suspect=batch[0].part.suspect
            )
        # The votes are counted among the patches that pass, so those already drawn still matter.
        voted = max(untried, key=lambda candidate: candidate.votes, default=None)
        if voted and voted.votes and 0 < len(contenders(stage)) < policy.MOST_CONTENDERS:
            share = voted.votes / max(voted.votes, voted.part.suspect.votes_drawn)
            run, chance = partial(self._run, stage, [voted]), policy.KNOWING_A_RIVAL * share
            yield Offer(self.name, run, stage.run_seconds, other_chance=chance, suspect=voted.part.suspect)

    def _run(self, stage: Stage, batch: Sequence[Candidate]) -> Iterator[Finding]:
        """It ends at the first pass, which changes what the rest are worth."""
        # Lazily, so that the first trials start while the later candidates are checked.
        ahead, checked = tee(self._checked(stage, candidate) for candidate in batch)
        entries = (_entry(stage, each, own) for each, own, refusal in ahead if not refusal)
        with closing(self.trials.sift(entries)) as verdicts:
            for candidate, _, refusal in checked:
                self.progress.step("testing", detail=candidate.part.suspect.name)
                started = time.monotonic()
                if refusal and refusal.type_error:
                    log.info("put off a candidate for its error in %s", refusal.type_error)
                    yield Tried(candidate, refusal)
                    continue
                verdict = refusal.verdict if refusal else next(verdicts)
                yield from self._noted(stage, candidate, Trial(verdict, time.monotonic() - started))
                yield from _as_a_probe(stage, candidate)
                if candidate.passes:
                    return

    def _checked(
        self, stage: Stage, candidate: Candidate
    ) -> tuple[Candidate, Sequence[Change], Trial | None]:
        """With its changes, and its trial if that takes no run."""
        changes = candidate.changes
        if not changes or any(map(self._is_reckless, candidate.parts)):
            return candidate, (), Trial(Verdict("failed"))
        if error := new_error(changes):
            return candidate, changes, Trial(refused_for(error))
        # A remedy may lay bare the next error, and only its trial lets the search go on from there.
        is_due = not (candidate.is_dictated or candidate.trial.type_error)
        is_quick = self.compiler and self.compiler.seconds <= policy.TYPE_CHECK_SHARE * stage.trial_seconds()
        error = self.type_error(stage, candidate) if is_due and is_quick else ""
        return candidate, changes, Trial(Verdict("not_run"), type_error=error) if error else None

    def type_error(self, stage: Stage, candidate: Candidate) -> str:
        """One that neither the user's code has, nor its last working version."""
        earlier = recent.version.changes if (recent := stage.leads.recent) else ()
        return self.compiler.new_error(candidate.changes, earlier) if self.compiler else ""

    def confirmed(self, stage: Stage, candidate: Candidate) -> Iterator[Tried]:
        """What a fork showed counts for nothing more until the user's own command agrees."""
        if (trial := candidate.trial).verdict.is_unconfirmed:
            self.progress.step("confirming a pass" if trial.passed_at else "testing")
            verdict = self.trials.confirm(candidate.changes)
            if trial.passed_at and verdict.outcome == "passed":
                yield Tried(candidate, replace(trial, verdict=verdict))
            else:
                yield from self._noted(stage, candidate, Trial(verdict, trial.seconds))

    def _noted(self, stage: Stage, candidate: Candidate, trial: Trial) -> Iterator[Tried]:
        yield self.judged(stage, candidate, trial)
        if candidate.trial.undoes:  # it gets no proof
            yield from self.confirmed(stage, candidate)

    def judged(self, stage: Stage, candidate: Candidate, trial: Trial) -> Tried:
        """A pass also gets the doubts that the patch's text raises, and what it undoes of the user's work."""
        verdict, recent = trial.verdict, stage.leads.recent
        trial = replace(trial, type_error=candidate.trial.type_error)
        log.info(
            "trial in %s, from %s: %s, %d mended, %d broken, %.2f s",
            *(candidate.part.suspect.name, candidate.proposer, verdict.outcome),
            *(len(verdict.mended), len(verdict.broken), verdict.seconds),
        )
        if verdict.outcome != "passed":
            # Thousands of trials each leave thousands of tests unrun, and one name says as much as all.
            return Tried(candidate, replace(trial, verdict=replace(verdict, missing=verdict.missing[:1])))
        changes = candidate.changes
        undoes = (recent and recent.undone_by(changes)) or ""
        doubts = () if undoes else self.doubts_about(changes)
        trial = replace(trial, undoes=undoes, doubts=doubts, traits=traits_of(changes, stage.leads))
        return Tried(candidate, replace(trial, passed_at=time.monotonic()))

    def _is_reckless(self, part: Part) -> bool:
        """A blind edit to a condition is more likely to force it than to mend it."""
        bug, group = part.suspect.bug, part.group
        is_reasoned = part.is_exact or (bug.briefing and (group.votes or group.explored))
        if not self.has_access or is_reasoned or not reroutes(bug, group.code):
            return False
        self.progress.note("since access is granted, guesses that change a condition are not tried")
        return True


@dataclass(frozen=True)
class Retry:
    """One more run: cold after a warm failure, and then with more time."""

    trying: Try
    name = "retry"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        # Each retry that fails makes an excuse less believable.
        belief = 1 / (1 + len(stage.taken(self.name))) ** 2
        for candidate in stage.candidates.values():
            if candidate.trial.verdict.is_unconfirmed and not candidate.trial.passed_at:
                seconds = max(stage.run_seconds, policy.PATIENT_TRIAL * candidate.trial.verdict.seconds)
                run, chance = partial(self.trying.confirmed, stage, candidate), stage.chance(candidate)
                yield Offer(
                    "try cold",
                    run,
                    seconds,
                    [chance * (policy.WARM_FAULT_CHANCE if candidate.has_run else 1)],
                )
            elif excuse := _excuse(stage, candidate.trial):
                chance = belief * excuse * stage.chance(candidate) / (1 + candidate.trial.retries)
                seconds = max(stage.run_seconds, policy.PATIENT_TRIAL * candidate.trial.verdict.seconds)
                run = partial(self._run, stage, candidate)
                yield Offer(self.name, run, seconds, [chance], suspect=candidate.part.suspect)

    def _run(self, stage: Stage, candidate: Candidate) -> Iterator[Tried]:
        verdict, trial = self.trying.trials.run(candidate.changes, patient=True), candidate.trial
        yield self.trying.judged(stage, candidate, Trial(verdict, trial.seconds, retries=trial.retries + 1))


def _excuse(stage: Stage, trial: Trial) -> float:
    """The chance that the right fix would fail as this trial did."""
    verdict = trial.verdict
    if trial.passed_at or trial.retries >= policy.MOST_RETRIES:
        return 0
    if verdict.outcome == "timeout":
        return 0 if trial.retries else policy.SHORT_LIMIT_CHANCE
    if not verdict.mended or not 0 < len(verdict.failing) <= policy.MOST_FLAKY_TESTS:
        return 0
    return policy.FLAKY_TEST_CHANCE if set(verdict.failing).isdisjoint(stage.failure.failing) else 0


def _adds_one_part(stage: Stage, candidate: Candidate) -> bool:
    return len(candidate.parts) == len(stage.base.parts) + 1


def _entry(stage: Stage, candidate: Candidate, changes: Sequence[Change]) -> Entry:
    is_long_shot = _adds_one_part(stage, candidate) and not candidate.votes
    is_first_remedy = candidate.part.is_exact and len(stage.taken(Try.name)) == 1
    return Entry(changes, long_shot=is_long_shot, is_likely=is_first_remedy)


def _as_a_probe(stage: Stage, candidate: Candidate) -> Iterator[Probed]:
    """A failed candidate that changes one line and mends a test says as much about that line as a probe."""
    part, verdict = candidate.part, candidate.trial.verdict
    is_alone = _adds_one_part(stage, candidate) and part.suspect in stage.suspects
    if verdict.outcome == "failed" and verdict.mended and is_alone and not part.is_exact:
        old = part.suspect.bug.code
        head, tail = common_ends(old, part.group.code)
        if "\n" not in old[head : len(old) - tail].strip():
            yield Probed(part.suspect, Mutant(old.count("\n", 0, head) + 1, "a candidate", verdict))
