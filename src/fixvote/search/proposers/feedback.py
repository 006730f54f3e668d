"""Showing the model what its attempts mended and broke."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fixvote.search.candidate import Candidate
from fixvote.search.contenders import contenders
from fixvote.search.offer import Offer
from fixvote.search.proposers.votes import Voter
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.source.bug import Attempt
from fixvote.source.patch import unified_diff

_SHOWN, _SHOWN_IN_A_BRIEFING = 2, 8
_SHORT_CODE = 12  # lines; a briefing shows a longer attempt as a diff
_BARREN_ROUNDS = 2


@dataclass(frozen=True)
class Feedback:
    voter: Voter
    samples: int  # in all

    def offers(self, stage: Stage) -> Iterator[Offer]:
        name = self.voter.feedback
        drawn = sum(step.samples for step in stage.taken(name))
        size = min(self.voter.least_wave, self.samples - drawn)
        if (
            size > 0
            and not contenders(stage)
            and self._has_news(stage)
            and (nearest := _nearest_misses(stage))
        ):
            suspect = nearest[0].part.suspect
            run = partial(self._draw, stage, suspect, nearest, size)
            yield self.voter.offer(stage, name, suspect, 1 + drawn, size, run)

    def _has_news(self, stage: Stage) -> bool:
        """Whether the model has made a new attempt since its last rounds, so that the prompt is new."""
        rounds = [place for place, step in enumerate(stage.steps) if step.name == self.voter.feedback]
        since = stage.steps[rounds[-_BARREN_ROUNDS] :] if len(rounds) >= _BARREN_ROUNDS else stage.steps
        return any(step.candidates and step.samples for step in since)

    def _draw(
        self, stage: Stage, suspect: Suspect, nearest: Sequence[Candidate], size: int
    ) -> Iterator[Candidate]:
        voter = self.voter
        voter.waves.progress.note("no candidate passed; showing the model what its best attempts did")
        voter.waves.progress.step("sampling with feedback", detail=suspect.name)
        own = [candidate for candidate in nearest if candidate.part.suspect is suspect]
        shown = nearest[:_SHOWN_IN_A_BRIEFING] if suspect.bug.briefing else own[:_SHOWN]
        bug = replace(suspect.bug, attempts=tuple(_attempt(candidate, suspect) for candidate in shown))
        return voter.draw(stage, voter.feedback, suspect, size, voter.model, bug)


def _nearest_misses(stage: Stage) -> list[Candidate]:
    """The model's own failures. Those that left the fewest tests failing come first."""

    def distance(candidate: Candidate) -> tuple[bool, bool, int, float]:
        trial = candidate.trial
        failing = len(trial.verdict.failing or stage.failure.failing)
        return trial.verdict.outcome == "timeout", not trial.passed_at, failing, -stage.chance(candidate)

    own = (
        each for each in stage.candidates.values() if each.fails and (each.votes or each.part.group.explored)
    )
    return sorted((each for each in own if not each.part.suspect.too_long), key=distance)


def _attempt(candidate: Candidate, asked_about: Suspect) -> Attempt:
    group, briefing, trial = candidate.part.group, asked_about.bug.briefing, candidate.trial
    is_plain = candidate.part.suspect is asked_about and not group.others and not group.imports
    diff, effect = "", trial.on_all_tests or trial.verdict
    if briefing and not (is_plain and group.code.count("\n") < _SHORT_CODE):
        lines = (
            unified_diff(candidate.changes, briefing.definitions.root).decode(errors="replace").splitlines()
        )
        diff = "\n".join(line for line in lines if not line.startswith(("diff --git ", "--- a/")))
    return Attempt(group.code, trial.verdict.output or effect.output, effect.mended, effect.broken, diff)
