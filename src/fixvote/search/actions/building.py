"""Keeping a candidate that seems to be a part of the fix, and starting a stage on what still fails."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from fixvote.errors import BadInput
from fixvote.locating.queue import NotLocated
from fixvote.proof.prover import Prover
from fixvote.runners.refusals import NotReproduced
from fixvote.search import policy
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import contenders
from fixvote.search.offer import Offer
from fixvote.search.partial import getting_furthest, mending_errors, mending_tests, mends_the_new_failures
from fixvote.search.stages import StageOpener
from fixvote.search.state import Stage, Tried

# The code behind the test's next statement may not have run yet, so only a new stage can suspect it.
# That ends the search for a whole fix, and so it waits until little else is left.
_GETS_FURTHER_CHANCE = 0.004


@dataclass(frozen=True)
class BuildOn:
    opener: StageOpener
    prover: Prover
    name = "build on a part"
    check = "check a partial fix"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        if contenders(stage):
            return
        if candidate := mending_errors(stage):
            yield from self._building(
                stage, candidate, policy.MENDS_ERRORS_CHANCE, "mends some of the errors"
            )
        elif candidate := next(iter(mending_tests(stage)), None):
            is_enough = mends_the_new_failures(stage, candidate)
            chance = policy.MENDS_THE_NEW_FAILURES_CHANCE if is_enough else policy.MENDS_TESTS_CHANCE
            if candidate.trial.on_all_tests:
                yield from (
                    () if is_enough else self._building(stage, candidate, chance, "mends some of the tests")
                )
            else:
                # Each check that fails makes the next less likely to hold.
                chance /= (1 + len(stage.taken(self.check))) ** 2
                seconds = policy.RUNS_TO_OPEN_A_STAGE * (stage.run_seconds + 1)
                yield Offer(self.check, partial(self._check, candidate), seconds, other_chance=chance)
        elif candidate := getting_furthest(stage):
            yield from self._building(stage, candidate, _GETS_FURTHER_CHANCE, "gets the test further")
        elif not stage.base.parts and (candidate := _changing_the_failure(stage)):
            chance = policy.CHANGES_THE_FAILURE_CHANCE
            yield from self._building(stage, candidate, chance, "makes the test fail in another way")

    def _check(self, candidate: Candidate) -> Iterator[Tried]:
        yield Tried(
            candidate,
            replace(candidate.trial, on_all_tests=self.prover.effect_on_all_tests(candidate.changes)),
        )

    def _building(self, stage: Stage, base: Candidate, chance: float, effect: str) -> Iterator[Offer]:
        def run() -> Iterator[Stage]:
            progress = self.opener.resources.progress
            progress.note(f"a change to {base.part.suspect.name} {effect}; looking for the rest")
            try:
                opened = self.opener.open(base)
            except (NotReproduced, NotLocated, BadInput) as error:
                progress.note(f"after that change, {error}")
                self.opener.harness.reproduce(stage.base.changes)  # this stage goes on
            else:
                if not (base.trial.verdict.mended or base.part.is_exact or stage.failure.is_early):
                    # No test vouches for this part, so what is built on it shares its doubt.
                    footing = {
                        "built on a guess": 1,
                        "built on a guess: chance": math.log(stage.chance(base)),
                    }
                    opened.base = replace(base, footing=footing)
                yield opened

        guessed = sum(not part.is_exact for part in base.parts)
        has_room = guessed < policy.MOST_PARTS and len(base.parts) < policy.MOST_STAGES
        if has_room and not stage.taken(self.name) and self.opener.has_suspects_after(base):
            seconds = policy.RUNS_TO_OPEN_A_STAGE * (stage.run_seconds + 1)
            yield Offer(self.name, run, seconds, other_chance=chance, suspect=base.part.suspect)


def _changing_the_failure(stage: Stage) -> Candidate | None:
    """Only a candidate that over two thirds of its suspect's votes agree on is trusted that far."""
    before = stage.failure
    found = (
        candidate
        for candidate in stage.candidates.values()
        if candidate.votes > 1 and 3 * candidate.votes > 2 * candidate.part.suspect.votes_drawn
        if (now := candidate.trial.verdict).outcome == "failed" and now.output and not now.broken
        if not candidate.trial.passed_at
        and (now.output, set(now.failing)) != (before.output, set(before.failing))
    )
    return max(found, key=stage.chance, default=None)
