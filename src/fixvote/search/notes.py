"""What the user should know about a result, beyond the result itself."""

from collections.abc import Iterator

from fixvote.proposals.needs import unknown_names
from fixvote.search.own_work import work_notes
from fixvote.search.patches import siblings_in
from fixvote.search.ranking import ranked
from fixvote.search.state import State, Stop
from fixvote.search.winner import Winner
from fixvote.settings import Settings

_ENOUGH_TO_COMPARE = 5


def sample_notes(state: State, stop: Stop, settings: Settings, *, served: bool) -> Iterator[str]:
    votes = [s for suspect in state.suspects for s in suspect.tally.samples if s.origin == "vote"]
    if stop and votes and len(votes) < settings.samples:
        yield f"the result rests on {len(votes)} of the {settings.samples} samples asked for"
    if 2 * sum(sample.rejection == "cut_off" for sample in votes) > len(votes):
        yield "most samples were cut off at the length limit; --max-tokens raises it"
    alike = len({(sample.message, sample.code, sample.imports) for sample in votes}) == 1 and votes[0].code
    if served and settings.temperature > 0 and len(votes) >= _ENOUGH_TO_COMPARE and alike:
        yield f"all {len(votes)} replies were identical to the letter; the service may not be sampling"


def patch_notes(state: State, won: Winner | None) -> Iterator[str]:
    if won:
        yield from _of_support(state, won)
        yield from _of_siblings(won)
        if won.trial and won.trial.trims and won.patch[-1].candidate.votes:
            yield "edits that no test needs were left out, and may have been right; a runner-up has them all"
        yield from work_notes(state, won)
    elif state.stages and state.stage.failure and not state.stage.siblings:
        leaders = [part for part in ranked(state.stage)[:1] if part.candidate.votes]
        if any(part.with_siblings().siblings for part in leaders):
            yield "the leading edit fits other functions too; if the test covers those, try --siblings"


def _of_support(state: State, won: Winner) -> Iterator[str]:
    voted = {part for stage in state.stages for part in ranked(stage) if part.candidate.votes}
    for part in (p for p in won.patch if not (p in voted or p.candidate.votes or p.candidate.edits)):
        if won.verified:
            yield "no vote backs this patch: it was found by trying many, and may fit only the test"
        elif part.candidate.replayed:
            # A replay adds no import, and may bring back a helper that the project dropped long ago.
            file = part.suspect.target.file
            for name in unknown_names(part.candidate.code, part.suspect.bug, file.text):
                yield f"the patch uses {name}, which is new to {file.path.name}; check that it exists"


def _of_siblings(won: Winner) -> Iterator[str]:
    if len(siblings_in(tuple(part.with_siblings() for part in won.patch))) <= len(siblings_in(won.patch)):
        return
    if not won.stage.siblings:
        yield "the same edit fits other functions too; --siblings includes them in the patch"
    elif won.stage.failure:
        yield "with its siblings the patch did not pass, so it is given without them"
