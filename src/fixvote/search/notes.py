"""What the user should know about a result, beyond the result itself."""

from collections.abc import Iterator

from fixvote.proposals.replies.needs import unknown_names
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


def patch_notes(state: State, won: Winner | None, settings: Settings) -> Iterator[str]:
    if won:
        yield from _of_support(won)
        yield from _of_siblings(won, settings)
        yield from _of_the_users_work(won)
    elif not settings.siblings:
        leader = max(state.candidates, key=lambda candidate: candidate.votes, default=None)
        if leader and leader.votes and leader.all_siblings():
            yield "the leading edit fits other functions too; if the test covers those, try --siblings"


def _of_support(won: Winner) -> Iterator[str]:
    unformatted = won.candidate.trimmed_from if won.candidate.is_formatted else won.candidate
    if unformatted and unformatted.trimmed_from and unformatted.votes:
        yield "edits that no test needs were left out, and may have been right; a runner-up has them all"
    for part in (part for part in won.candidate.parts if not (part.group.votes or part.is_exact)):
        if part.group.replayed and not won.candidate.is_verified:
            # A replay adds no import, and may bring back a helper that the project dropped long ago.
            file = part.suspect.target.file
            for name in unknown_names(part.group.code, part.suspect.bug, file.text):
                yield f"the patch uses {name}, which is new to {file.path.name}; check that it exists"


def _of_siblings(won: Winner, settings: Settings) -> Iterator[str]:
    if set(won.candidate.all_siblings()) <= set(won.candidate.targets):
        return
    if settings.siblings:
        if won.stage:
            yield (
                "with its siblings the patch did not pass, so it is given without them; "
                "`fixvote apply --siblings` tries them one by one"
            )
    elif won.candidate.is_verified:
        yield "the same mistake may be elsewhere too; `fixvote apply --siblings` mends what the tests allow"
    else:
        yield "the same edit fits other places too; --siblings includes them in the patch"


def _of_the_users_work(won: Winner) -> Iterator[str]:
    recent = won.stage and won.stage.leads.recent
    if won.is_verified and recent and recent.culprit and recent.is_all_of(won.candidate.changes):
        yield f"the patch takes back all that changed in the code since {recent.version.name}"
