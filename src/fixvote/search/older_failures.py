"""Tests that failed before the user's change too. They are seldom what the user wants mended."""

from fixvote.search.partial import partial_trials
from fixvote.search.state import Stage, State

_SECONDS = 10.0  # of searching for them, once the rest is mended


def older_failures(stage: Stage) -> set[str]:
    recent = stage.leads and stage.leads.recent
    return set(recent.older) if recent and recent.is_relevant else set()


def has_mended_the_slip(stage: Stage) -> bool:
    """Whether a patch mends every failing test but those."""
    if not (stage.failure and (older := older_failures(stage))):
        return False
    newer = set(stage.failure.failing) - older
    verdicts = (trial.comparison or trial.verdict for trial in partial_trials(stage) if not trial.undoes)
    return bool(newer) and any(newer <= set(each.mended) and not each.broken for each in verdicts)


def has_tried_enough(state: State) -> bool:
    spent = 0.0
    for stage in reversed(state.stages):
        if has_mended_the_slip(stage):
            return spent > _SECONDS
        spent += sum(step.seconds for step in stage.history)
    return False
