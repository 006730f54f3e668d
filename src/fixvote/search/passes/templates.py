"""With tests: trying the templates' edits, which need no model, in short batches across the suspects."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

from fixvote.precedents.search import Pool
from fixvote.proposals.likelihood import SECONDS_FOR_EACH, Weigher
from fixvote.proposals.templates import History, TemplateProposer
from fixvote.proposals.templates.neighbours import neighbours_text
from fixvote.search.budget import Budget
from fixvote.search.state import Proposal, Stage, State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.voting.sample import Sample

_BATCH_SECONDS = 2.0
_LARGEST_BATCH = 64
_UNEDITED_LINES = 5
_EDITED_AT_ONCE = 6
_FEWEST = 3  # however slow the tests are
_TRIALS_FOR_EACH_SUSPECT = (8, 40)  # before one more joins: with slow trials, and with quick ones
# Where trials are slow, the model first orders about as many candidates as it can in the batch's own time.
_WEIGHED_FROM = 0.3  # seconds for a trial
_MOST_WEIGHED = 60

Offer = tuple[float, Proposal]


class TemplateSource:
    """Each suspect's best edit that has not been handed out."""

    def __init__(
        self,
        root: Path,
        pool: Callable[[], Pool],
        weigher: Weigher | None = None,
        *,
        only_edited: bool = False,
    ) -> None:
        """With `only_edited`, it keeps to the user's changed lines and a few more, and mines no history."""
        self._root, self._pool, self.only_edited = root, pool, only_edited
        self.weigher = weigher
        self.drawn: dict[tuple[Suspect, str], Offer] = {}  # waiting for a trial, by their code
        self._history = cache(lambda language: History(() if only_edited else pool().precedents(language)))
        self._neighbours = cache(lambda path: neighbours_text(root, path))
        self._streams: dict[tuple[Suspect, tuple[int, ...]], tuple[list[Sample], Iterator[Sample]]] = {}

    def for_edited_lines(self) -> "TemplateSource":
        return TemplateSource(self._root, self._pool, self.weigher, only_edited=True)

    def best(self, suspect: Suspect) -> Sample | None:
        if self.only_edited and not suspect.edited:
            return None
        # The order starts again when more is learned of the lines.
        head, rest = self._streams.setdefault((suspect, tuple(suspect.lines)), ([], self._samples(suspect)))
        while not head or (suspect, head[0].code) in self.drawn or suspect.tally.has_seen(head[0].code):
            if (sample := next(rest, None)) is None:
                return None
            head[:] = [sample]
        return head[0]

    def _samples(self, suspect: Suspect) -> Iterator[Sample]:
        file, history = suspect.target.file, self._history(suspect.bug.language)
        lines = suspect.lines
        if self.only_edited:  # a step that was forgotten leaves its line as it was
            others = [line for line in lines if line not in suspect.edited][_UNEDITED_LINES:]
            lines = [line for line in lines if line not in others]
        proposer = TemplateProposer(
            suspect.name, lines, file.text, self._neighbours(file.path), history, only_lines=self.only_edited
        )
        for index in count():
            if not (found := proposer.propose(suspect.bug, range(index, index + 1))):
                return
            yield found[0]


@dataclass(frozen=True)
class Templates:
    """Batches of about two seconds each, until `seconds` or `most` candidates are spent."""

    name: str
    source: TemplateSource
    seconds: float
    most: int
    runs: int = 0  # it may also take as long as this many runs of the command
    longest: float = math.inf  # but no longer than this

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        if self.source.only_edited and not any(suspect.edited for suspect in stage.suspects):
            return None
        steps = stage.steps(self.name)
        tried = sum(step.gain for step in steps)
        # The first batch also pays for what any pass would need, such as starting the warm runner.
        first = sum(step.gain * stage.trial_seconds for step in steps[:1])
        run = stage.failure.seconds if stage.failure and not stage.failure.timed_out else 0
        left = (
            max(self.seconds, min(self.runs * run, self.longest))
            - first
            - sum(step.seconds for step in steps[1:])
        )
        if not stage.failure or (steps and (not steps[-1].gain or left <= 0 or tried >= self.most)):
            return None
        affordable = int(min(_BATCH_SECONDS, left) / max(stage.trial_seconds, 0.001))
        size = min(max(affordable, _FEWEST), _LARGEST_BATCH, self.most - tried)
        return Step(self.name, Cost(trials=size), lambda budget: self._batch(stage, size, budget))

    def _batch(self, stage: Stage, size: int, budget: Budget) -> Iterator[Proposal]:
        # Reading a suspect costs about as much as a slow trial, or a few dozen quick ones.
        fewest, most = _TRIALS_FOR_EACH_SUSPECT
        # A slip is as likely to be in one edited function as in the next.
        while self.source.only_edited and len(stage.suspects) < _EDITED_AT_ONCE and self._look_ahead(stage):
            pass
        if stage.templates_tried >= min(max(size, fewest), most) * len(stage.suspects):
            self._look_ahead(stage)
        drawn, weigher = self.source.drawn, self.source.weigher
        # Before the first batch, the cost of a warm trial is not known.
        if weigher and stage.templates_tried and stage.trial_seconds > _WEIGHED_FROM and weigher.is_ready:
            count = min(_MOST_WEIGHED, max(size, int(size * stage.trial_seconds / SECONDS_FOR_EACH)))
            self._weigh(self._draw(stage, count, budget), weigher, budget)
        else:
            self._draw(stage, size, budget)
        for key in sorted(drawn, key=lambda key: -drawn[key][0]):
            _, proposal = drawn.pop(key)
            if proposal.suspect in stage.suspects and not proposal.suspect.tally.has_seen(key[1]):
                yield proposal
                if not (size := size - 1):
                    return

    def _draw(self, stage: Stage, count: int, budget: Budget) -> list[Offer]:
        offers: list[Offer] = []
        while len(offers) < count:
            budget.check_time("making templates")
            if offer := self._best(stage):
                offers.append(offer)
                self.source.drawn[offer[1].suspect, offer[1].sample.code] = offer
            elif not self._look_ahead(stage):
                break
        return offers

    def _weigh(self, offers: list[Offer], weigher: Weigher, budget: Budget) -> None:
        for suspect in dict.fromkeys(proposal.suspect for _, proposal in offers):
            own = [(score, proposal.sample) for score, proposal in offers if proposal.suspect is suspect]
            gains = weigher.gains(suspect.bug, [sample.code for _, sample in own], budget.deadline)
            for (score, sample), gain in zip(own, gains, strict=True):
                proposal = Proposal(suspect, replace(sample, score=sample.score + gain))
                self.source.drawn[suspect, sample.code] = score + gain, proposal

    def _look_ahead(self, stage: Stage) -> bool:
        """Edited suspects come before the others."""
        return (not self.source.only_edited or bool(stage.suspects[-1].edited)) and bool(stage.look_ahead())

    def _best(self, stage: Stage) -> Offer | None:
        """The suspect of rank n is taken to be n times less likely than the first."""
        offers = [
            (sample.score - math.log(rank), Proposal(suspect, sample))
            for rank, suspect in enumerate(stage.suspects, 1)
            if (sample := self.source.best(suspect))
        ]
        return max(offers, key=lambda offer: offer[0], default=None)


def templates_for_edits(source: TemplateSource, *, before_service: bool) -> Templates:
    """Most fresh bugs are one slip in a new line. The narrowing that comes next costs five runs too."""
    most = 40 if before_service else 300
    return Templates("templates for your edit", source.for_edited_lines(), 15.0, most, runs=5)


def likely_templates(source: TemplateSource, *, before_service: bool) -> Templates:
    """A service answers in seconds, and more often rightly than the hundredth template that passes."""
    # Templates that the model has weighed are worth a few more slow trials.
    runs = 20 if source.weigher else 0
    return Templates("likely templates", source, 8.0, 20 if before_service else 300, runs, longest=25.0)


def other_templates(source: TemplateSource, max_time: float, *, has_model: bool) -> Templates:
    """Time is left for the passes that follow, which need less of it if there is no model."""
    seconds = min(60.0, max_time / 2) if has_model else min(120.0, max_time * 0.8)
    return Templates("other templates", source, seconds, 5000)
