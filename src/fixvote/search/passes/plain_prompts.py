"""With a service: asking for one function, with examples, if the model cannot follow a briefing."""

from dataclasses import dataclass, replace

from fixvote.search.state import Stage, State
from fixvote.search.step import Cost, Step
from fixvote.search.suspect import Suspect
from fixvote.support.progress import Progress
from fixvote.voting.sample import Sample

_CHANCES = 2


@dataclass(frozen=True)
class PlainPrompts:
    """A small model copies a briefing's headings. It does better when examples show the form of a reply."""

    progress: Progress
    name = "plain prompts"

    def plan(self, state: State) -> Step | None:
        stage = state.stage
        briefed = [suspect for suspect in stage.suspects if suspect.bug.briefing]
        if not briefed or not (stage.steps(self.name) or _is_lost(stage)):
            return None

        def start(_: object) -> tuple[()]:
            self.progress.note("the model's replies were unusable, so it now gets one function and examples")
            for suspect in briefed:
                suspect.bug = replace(suspect.bug, briefing=None)
            return ()

        return Step(self.name, Cost(), start)


def _is_lost(stage: Stage) -> bool:
    votes = [(s, sample) for s in stage.suspects for sample in s.tally.samples if sample.origin == "vote"]
    return len(votes) >= _CHANCES and all(_is_malformed(*vote) for vote in votes)


def _is_malformed(suspect: Suspect, sample: Sample) -> bool:
    if sample.rejection == "asked_to_see" and (briefing := suspect.bug.briefing):
        return not any(map(briefing.requested, sample.requests))
    return sample.rejection in ("no_code", "other_function", "elided", "unparsable")
