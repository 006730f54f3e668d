"""With tests and a service: buying votes a few at a time, and only while they differ."""

from dataclasses import dataclass

from fixvote.proposals.model_proposer import ModelProposer
from fixvote.search.budget import Budget
from fixvote.search.standing import verified_trial
from fixvote.search.state import Stage, State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.search.wave import ROUNDS_OF_REQUESTS, Wave, requests_in
from fixvote.support.progress import Progress
from fixvote.voting.stopping import next_purchase

_NAME = "votes"
_MOST_AFTER_A_DOUBT = 8  # votes in all


@dataclass(frozen=True)
class Purchases:
    """Each prompt shows all the likely suspects, and asks about one. Each wave is tried before the next."""

    model: ModelProposer
    samples: int
    progress: Progress
    until: int | None = None  # stop at this many votes, so that other passes get a turn

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        asked = sum(suspect.votes_asked for suspect in stage.suspects)
        if state.model_stop or asked >= min(self.samples, self.until or self.samples):
            return None
        suspects = [suspect for suspect in stage.askable if _next_size(stage, suspect)]

        def turn(place: int) -> tuple[bool, int]:
            """Each leading suspect is asked about once. Then the one at place n gets a share of 1 / n²."""
            suspect = suspects[place]
            is_owed = _waits_to_see(suspect) or (suspect in stage.leading and not suspect.votes_asked)
            return not is_owed, 0 if is_owed else (suspect.votes_asked + 1) * (place + 1) ** 2

        place = min(range(len(suspects)), key=turn, default=None)
        if stage.waiting and (place is None or turn(place) > (True, (len(suspects) + 1) ** 2)):
            return Step("take a suspect", Cost(), lambda _: _take_suspect(stage))
        if place is None:
            return None
        size = min(self.samples - asked, _next_size(stage, suspects[place]))
        return _wave(self, stage, suspects[place], size)


@dataclass(frozen=True)
class Alternatives:
    """More votes after a patch is verified: a few if it raises doubts, and all with --all-samples."""

    model: ModelProposer
    samples: int
    all_samples: bool
    progress: Progress

    def plan(self, state: State) -> Step | None:
        stage, trial = state.stage, verified_trial(state.stage)
        asked = [suspect for suspect in stage.askable if suspect.votes_asked]
        if not trial or not asked or not (self.all_samples or trial.doubts):
            return None
        suspect = trial.patch[-1].suspect if trial.patch[-1].suspect in asked else asked[0]
        most = self.samples if self.all_samples else min(self.samples, _MOST_AFTER_A_DOUBT)
        left = most - sum(suspect.votes_asked for suspect in stage.suspects)
        size = left if self.all_samples else min(left, _next_size(stage, suspect))
        return _wave(self, stage, suspect, size) if size > 0 else None


def _wave(buyer: Purchases | Alternatives, stage: Stage, suspect: Suspect, size: int) -> Step:
    def start(budget: Budget) -> Wave:
        total, requests = buyer.samples, requests_in(stage)
        return Wave(buyer.model, suspect, size, budget, buyer.progress, votes_in_all=total, requests=requests)

    return Step(_NAME, Cost(size, size), start, suspect)


def _take_suspect(stage: Stage) -> tuple[()]:
    stage.take_suspect()
    return ()


def _next_size(stage: Stage, suspect: Suspect) -> int:
    if _waits_to_see(suspect):
        return 1
    steps = stage.steps(_NAME, suspect)
    # The prompts differ little. If another one got answers and this one gets nothing new, it is not repeated.
    is_barren = steps and not any(s.gain for s in steps) and any(s.gain for s in stage.steps(_NAME))
    return 0 if suspect.is_cleared or is_barren else next_purchase([(s.samples, s.gain) for s in steps])


def _waits_to_see(suspect: Suspect) -> bool:
    """Whether the latest reply asked for more code, and will be shown it."""
    asking = [sample.index for sample in suspect.tally.samples if sample.rejection == "asked_to_see"]
    return suspect.next_index - 1 in asking and len(asking) <= ROUNDS_OF_REQUESTS
