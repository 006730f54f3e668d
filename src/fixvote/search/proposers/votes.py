"""Asking the model for whole fixes: independent votes, and then candidates unlike those that failed."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from fixvote.proposals.model.proposer import ModelProposer
from fixvote.search import policy, ranker
from fixvote.search.budget import OutOfTokens
from fixvote.search.candidate import Candidate
from fixvote.search.contenders import contenders
from fixvote.search.offer import Offer
from fixvote.search.proposers.lines import FillLines
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.search.wave import Waves
from fixvote.source.bug import Bug
from fixvote.voting.sample import Group
from fixvote.voting.stopping import FIRST_WAVE, next_purchase

_ROUNDS_OF_REQUESTS = 3


@dataclass(frozen=True)
class Voter:
    """A model, with all that sets a service apart from the embedded one: its weights and its prices."""

    model: ModelProposer
    waves: Waves
    name: str  # of its votes' weights
    feedback: str  # of the weights of its answers to feedback
    price: policy.Price
    least_wave: int  # the embedded model draws several samples in the time of one
    seconds_each: float  # for a sample's cost in money
    seconds_a_character: float  # of the function
    authority: float = 0.0  # the chance that its opinion settles whether a patch that passes is the one
    _spellings: dict[tuple[Suspect, str, tuple[str, ...]], str] = field(default_factory=dict)

    def offer(
        self,
        stage: Stage,
        name: str,
        suspect: Suspect,
        first: int,
        size: int,
        run: Callable[[], Iterator[Candidate]],
    ) -> Offer:
        """For `size` samples, from the rank `first` on."""
        chances = [stage.chance_at(suspect, ranker.proposer_features(name, first + n)) for n in range(size)]
        seconds = stage.price(name, self.price, suspect) + size * self.seconds_each
        seconds += len(suspect.bug.code) * self.seconds_a_character
        return Offer(name, run, seconds, chances, samples=size, suspect=suspect)

    def draw(
        self, stage: Stage, name: str, suspect: Suspect, size: int, model: ModelProposer, bug: Bug
    ) -> Iterator[Candidate]:
        rank = 1 + sum(step.samples for step in stage.taken(name, suspect)[:-1])
        for sample in self.waves.draw(model, suspect, replace(bug, requests=requests_in(stage)), size):
            changed = stage.suspect_at(sample.target) if sample.target else suspect
            is_new = changed.tally.add(sample)
            key = None if sample.rejection else changed.tally.key_of(sample)
            for group in (group for group in changed.tally.groups() if group.key == key):
                features = ranker.proposer_features(name, rank, votes=math.log(max(group.votes, 1)))
                yield from stage.propose(changed, self._as_first_spelt(changed, group), name, features)
            rank += is_new and sample.origin != "vote"  # the order of independent draws means nothing

    def _as_first_spelt(self, suspect: Suspect, group: Group) -> Group:
        """Or else each way to write the same code would cost a trial."""
        return replace(
            group, code=self._spellings.setdefault((suspect, group.key, group.imports), group.code)
        )


def voter_for(
    model: ModelProposer, waves: Waves, tokens_a_second: float = policy.UNMEASURED_TOKENS_A_SECOND
) -> Voter:
    if model.served:
        paying = policy.SECONDS_A_PAYMENT_IS_WORTH
        return Voter(
            model,
            waves,
            "service",
            "service, with feedback",
            policy.ASKING_A_SERVICE,
            1,
            paying,
            0,
            policy.COMPARING_CHANCE,
        )
    price, a_character = policy.VOTING.price(tokens_a_second), policy.WORK_A_CHARACTER / tokens_a_second
    return Voter(model, waves, "votes", "feedback", price, FIRST_WAVE, 0, a_character)


@dataclass(frozen=True)
class Votes:
    """All the suspects share `samples`. Waves grow while the answers differ, and end when they do not."""

    voter: Voter
    samples: int
    all_samples: bool

    def offers(self, stage: Stage) -> Iterator[Offer]:
        name, askable = self.voter.name, [suspect for suspect in stage.suspects if not suspect.too_long]
        left = self.samples - sum(step.samples for step in stage.taken(name) if step.suspect in askable)
        leader = next(iter(contenders(stage)), None)
        if left <= 0:
            return
        # A budget in tokens or money is shared as the samples are.
        if self.voter.model.served and askable and stage.taken(name):
            with suppress(OutOfTokens):  # the next draw reports that
                left = self.voter.waves.budget.affordable(left, self.voter.model.usage(askable[0].bug))
        suspect = leader.part.suspect if leader and leader.is_verified else None
        if suspect and suspect in askable and self.all_samples and suspect.votes_drawn:
            run = partial(self._draw, stage, suspect, left)
            yield Offer(name, run, other_chance=1, samples=left, suspect=suspect)
        elif not (leader and _needs_no_second_opinion(leader)):
            for suspect in askable:
                if (size := min(self._wave(stage, suspect), self._allowance(stage, suspect, left))) > 0:
                    asked = sum(step.samples for step in stage.taken(name, suspect))
                    first, run = (
                        max(1, 1 + asked - _requests_by(suspect)),
                        partial(self._draw, stage, suspect, size),
                    )
                    offer = self.voter.offer(stage, name, suspect, first, size, run)
                    if leader and leader.part.suspect is suspect and not asked:  # a second opinion
                        chance = (
                            policy.COMPARING_CHANCE if _is_a_filled_line(leader) else self.voter.authority
                        )
                        offer = replace(offer, other_chance=chance)
                    yield offer

    def _wave(self, stage: Stage, suspect: Suspect) -> int:
        """How many more votes are worth having."""
        if _waits_to_see(suspect):
            return 1
        own = [(step.samples, step.candidates) for step in stage.taken(self.voter.name, suspect)]
        # The prompts differ little. If another one got answers and this one gets nothing new, it is left.
        others_got_answers = any(step.candidates for step in stage.taken(self.voter.name))
        if suspect.is_cleared or (own and others_got_answers and not any(new for _, new in own)):
            return 0
        size = next_purchase(own)
        return max(size, self.voter.least_wave) if size else 0

    def _allowance(self, stage: Stage, suspect: Suspect, left: int) -> int:
        """Each suspect can have one vote, and a sample is kept back for each that has had none."""
        unasked = [other for other in stage.suspects if not stage.taken(self.voter.name, other)]
        kept_back = sum(other is not suspect for other in unasked) + len(stage.waiting)
        spare = left - min(kept_back, math.ceil(policy.RESERVED_SAMPLES * self.samples))
        return max(1, spare // 2) if suspect in unasked and kept_back else max(spare, suspect in unasked)

    def _draw(self, stage: Stage, suspect: Suspect, size: int) -> Iterator[Candidate]:
        voter = self.voter
        voter.waves.show_votes(suspect, self.samples)
        for candidate in voter.draw(stage, voter.name, suspect, size, voter.model, suspect.bug):
            yield candidate
            voter.waves.show_votes(suspect, self.samples)


@dataclass(frozen=True)
class Explore:
    """The embedded model can be kept from writing what was tried. Such samples are no votes."""

    voter: Voter
    samples: int
    name = "explore"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        size = min(policy.DRAW, self.samples - sum(step.samples for step in stage.taken(self.name)))
        # Asking what the model can do may load it, so this waits for the first votes.
        if size <= 0 or not stage.taken(self.voter.name) or not self.voter.model.can_explore:
            return
        for suspect in stage.suspects:
            steps = stage.taken(self.name, suspect)
            if not suspect.too_long and all(step.candidates for step in steps):
                first, run = (
                    1 + sum(step.samples for step in steps),
                    partial(self._draw, stage, suspect, size),
                )
                yield self.voter.offer(stage, self.name, suspect, first, size, run)

    def _draw(self, stage: Stage, suspect: Suspect, size: int) -> Iterator[Candidate]:
        self.voter.waves.progress.step("exploring", detail=suspect.name)
        model = self.voter.model.avoiding([group.code for group in suspect.tally.groups()])
        return self.voter.draw(stage, self.name, suspect, size, model, suspect.bug)


def requests_in(stage: Stage) -> tuple[str, ...]:
    """What the model has asked to see. Only the first few replies that ask for something new are heeded."""
    names: dict[str, None] = {}
    rounds = 0
    for suspect in stage.suspects:
        for sample in sorted(suspect.tally.samples, key=lambda sample: sample.index):
            if rounds < _ROUNDS_OF_REQUESTS and not names.keys() >= set(sample.requests):
                names, rounds = names | dict.fromkeys(sample.requests), rounds + 1
    return tuple(names)


def _requests_by(suspect: Suspect) -> int:
    return sum(sample.rejection == "asked_to_see" for sample in suspect.tally.samples)


def _waits_to_see(suspect: Suspect) -> bool:
    """Whether the latest reply asked for more code, and will be shown it."""
    latest = max(suspect.tally.samples, key=lambda sample: sample.index, default=None)
    return (
        bool(latest and latest.rejection == "asked_to_see") and _requests_by(suspect) <= _ROUNDS_OF_REQUESTS
    )


def _needs_no_second_opinion(leader: Candidate) -> bool:
    """A template may fit only the test, and so may any patch that raises a doubt."""
    group = leader.part.group
    is_reasoned = group.votes or group.explored or not group.template
    return bool(is_reasoned) and not (leader.trial.doubts or _is_a_filled_line(leader))


def _is_a_filled_line(candidate: Candidate) -> bool:
    """Most that pass fit only the test, so even the embedded model's votes are worth having against one."""
    return candidate.proposer == FillLines.name and not candidate.votes
