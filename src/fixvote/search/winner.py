"""Which patch the search offers, given the state at any moment."""

from dataclasses import dataclass

from fixvote.runners.refusals import NotReproduced
from fixvote.runners.verdict import Verdict
from fixvote.search.fewer_errors import fewest_errors
from fixvote.search.partial import best_partial
from fixvote.search.patches import Patch, changes_in
from fixvote.search.ranking import ranked
from fixvote.search.standing import verified_trial
from fixvote.search.state import Stage, State, Stop, Trial
from fixvote.search.suspect import Suspect


@dataclass(frozen=True)
class Winner:
    stage: Stage
    patch: Patch
    trial: Trial | None = None  # None if the patch has not run
    partial: Verdict | None = None  # what it mends and leaves failing, if it is only a partial fix

    @property
    def verified(self) -> bool:
        return bool(self.trial and self.trial.verified and not self.unmet)

    @property
    def unmet(self) -> str:
        return self.trial.proof.unmet if self.trial and self.trial.proof else ""


def winner(state: State, stop: Stop) -> Winner | None:
    if not state.stages or isinstance(stop, NotReproduced):
        return None
    stage = state.stage
    if stage.failure is None:
        return _by_votes(stage)
    if trial := verified_trial(stage) or next((t for t in stage.trials.values() if not t.failed), None):
        return Winner(stage, trial.patch, trial)
    if found := best_partial(state) or fewest_errors(state):
        stage, trial, effect = found
        return Winner(stage, trial.patch, trial, effect)
    for each in state.stages:
        if trial := next((trial for trial in each.trials.values() if trial.is_suspicious), None):
            return Winner(each, trial.patch, trial)
    # A replay or an explored candidate is a long shot until it has run. Only votes make one worth offering.
    for part in ranked(stage) if stop else ():
        if part.candidate.votes and not stage.trial_of(part) and changes_in((*stage.kept, part)):
            return Winner(stage, (*stage.kept, part))
    return None


def winners_first(state: State, won: Winner | None) -> list[Suspect]:
    patched = [part.suspect for part in won.patch] if won else []
    return sorted(state.suspects, key=lambda suspect: suspect not in patched)


def _by_votes(stage: Stage) -> Winner | None:
    """Each suspect's best candidate. Two of those clash if each changes the same constant in its own way."""
    patch: Patch = ()
    seen = set()
    for part in ranked(stage):
        if part.suspect not in seen and changes_in((part,)):
            seen.add(part.suspect)
            patch = (*patch, part) if changes_in((*patch, part)) else patch
    return Winner(stage, patch) if patch else None
