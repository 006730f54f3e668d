"""Which patch the search offers, given the state at any moment."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from fixvote.runners.refusals import NotReproduced
from fixvote.runners.verdict import Verdict
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import best_verified, contenders, is_guess, sureness
from fixvote.search.guesses import explained, what_it_lacks
from fixvote.search.partial import best_partial
from fixvote.search.state import Stage, State, Stop
from fixvote.search.suspect import Suspect
from fixvote.voting.sample import Group

log = logging.getLogger("fixvote.search")

_GUESSES_LISTED = 10


@dataclass(frozen=True)
class Winner:
    candidate: Candidate
    stage: Stage | None = None  # None in a run without tests
    partial: Verdict | None = None  # what it mends and leaves failing, if it is only a partial fix
    confidence: float | None = None  # that it is right, once it has been through the proof
    lacks: str = ""  # what keeps it from being more than a guess

    @property
    def is_verified(self) -> bool:
        return self.candidate.is_verified and not (self.coverage_shortfall or self.partial or self.lacks)

    @property
    def coverage_shortfall(self) -> str:
        return proof.coverage_shortfall if (proof := self.candidate.trial.proof) else ""


def by_tests(
    state: State, stop: Stop, *, must_mend_all: bool = False
) -> tuple[Winner | None, list[Candidate]]:
    """The winner, and the runners-up. If it `must_mend_all`, the tests that were set aside still count."""
    if not state.stages:
        return None, []
    won = None if isinstance(stop, NotReproduced) else next(_in_order_of_merit(state, stop), None)
    if won and must_mend_all and state.set_aside and (won.is_verified or won.partial):
        effect = won.partial or replace(won.candidate.trial.verdict, outcome="failed", failing=())
        mended = effect.mended if won.partial else (*state.stages[0].failure.failing, *effect.mended)
        failing = (*effect.failing, *state.set_aside)
        won = replace(won, partial=replace(effect, mended=tuple(dict.fromkeys(mended)), failing=failing))
    others = _worth_listing(won.stage if won and won.stage else state.stage)
    return won, [candidate for candidate in others if not won or candidate is not won.candidate]


def by_votes(
    suspects: Sequence[Suspect], ranked: Callable[[Suspect], list[Group]], *, siblings: bool
) -> tuple[Winner | None, list[Candidate]]:
    """Each suspect's best, as one patch, and the runners-up. Two may clash, as over a constant."""
    whole, others = Candidate(), []
    named = [suspect.target for suspect in suspects]
    for suspect in suspects:
        own = [
            candidate
            for group in ranked(suspect)
            for candidate in Candidate().variants(suspect, group, siblings=siblings, apart_from=named)
            if candidate.changes
        ]
        if own:
            best = own[0].part
            joined = whole.with_code(suspect, best.group, siblings=bool(best.siblings), apart_from=named)
            if joined.changes and set(whole.edits) <= set(joined.edits):
                whole, own = joined, own[1:]
        others += own
    return Winner(whole) if whole.parts else None, others


def winners_first(state: State, won: Winner | None) -> list[Suspect]:
    patched = [part.suspect for part in won.candidate.parts] if won else []
    return sorted(state.suspects, key=lambda suspect: suspect not in patched)


def _in_order_of_merit(state: State, stop: Stop) -> Iterator[Winner]:
    stage = state.stage
    reverts = (candidate for candidate in stage.candidates.values() if candidate.passes)
    for candidate in filter(None, (best_verified(stage), *contenders(stage), *reverts)):
        yield _judged(stage, candidate)
    if found := best_partial(state):
        yield Winner(found[1], found[0], found[2])
    for each in state.stages:
        yield from (
            Winner(candidate, each) for candidate in each.candidates.values() if candidate.games_the_test
        )
    # A guess is a long shot until it has run. Only votes make one worth offering.
    untried = stage.untried() if stop else []
    yield from (Winner(candidate, stage) for candidate in untried if candidate.votes and candidate.changes)


def _judged(stage: Stage, candidate: Candidate) -> Winner:
    if candidate.is_verified and (error := candidate.trial.type_error):
        return Winner(candidate, stage, lacks=f"it brings a new type error in {error}")
    if candidate.is_served or not candidate.is_verified:
        return Winner(candidate, stage)
    log.info("confidence from %s", explained(stage, candidate))
    lacks = what_it_lacks(stage, candidate) if is_guess(stage, candidate) else ""
    return Winner(candidate, stage, confidence=round(sureness(stage, candidate), 2), lacks=lacks)


def _worth_listing(stage: Stage) -> list[Candidate]:
    """Those that passed, those with votes, and the few failed guesses that came nearest."""

    def merit(candidate: Candidate) -> tuple[bool, bool, bool, float]:
        return not candidate.is_verified, not candidate.passes, candidate.fails, -stage.chance(candidate)

    def nearness(candidate: Candidate) -> tuple[int, bool, float]:
        effect = candidate.trial.on_all_tests or candidate.trial.verdict
        return (
            0 if effect.broken else len(effect.mended),
            bool(candidate.trial.passed_at),
            stage.chance(candidate),
        )

    candidates = [each for each in stage.candidates.values() if not (each.trimmed_from and each.fails)]
    backed = [each for each in candidates if each.votes or each.passes or each.games_the_test]
    guesses = sorted(
        (each for each in candidates if each.fails and each not in backed), key=nearness, reverse=True
    )
    return [each for each in sorted([*backed, *guesses[:_GUESSES_LISTED]], key=merit) if each.changes]
