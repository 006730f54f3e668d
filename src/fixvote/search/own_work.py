"""What the user is told when the failure comes from a change that they may have meant."""

from collections.abc import Iterator

from fixvote.search.state import State
from fixvote.search.winner import Winner


def only_a_revert(state: State, won: Winner | None) -> str | None:
    if not (won and won.trial and won.trial.undoes):
        return None
    return f"only a revert passes: it {won.trial.undoes}. If you meant the change, {_out_of_date(state)}"


def conflict(state: State) -> str | None:
    """An old test passes only without the change, and another test only with it."""
    recent = state.stage.leads and state.stage.leads.recent
    if not (recent and recent.culprit and (verdict := recent.culprit.verdict).broken):
        return None
    return (
        f"{verdict.mended[0]} looks out of date: it passes only without your change at {recent.where}, "
        f"which {verdict.broken[0]} needs"
    )


def work_notes(state: State, won: Winner) -> Iterator[str]:
    recent = won.stage.leads and won.stage.leads.recent
    if won.verified and won.trial and recent and recent.culprit and recent.is_all_of(won.trial.changes):
        yield (
            f"the patch takes back all that changed in the code since {recent.version.name}; "
            f"if you meant that change, {_out_of_date(state)}"
        )


def _out_of_date(state: State) -> str:
    leads = state.stages[0].leads
    assert leads
    if (errors := leads.failure.errors) and errors[0].path:
        return f"{errors[0].path}:{errors[0].line} is out of date"
    return f"{next(iter(leads.failure.failing), 'the test')} is out of date"
