"""Patches that mend some of the failing tests, and break none."""

from dataclasses import replace

from fixvote.runners.verdict import Verdict
from fixvote.search.state import Stage, State, Trial


def partial_trials(stage: Stage) -> list[Trial]:
    """Those that seemed partial in their one run, most mended first. That run may have stopped early."""
    found = [
        trial
        for trial in stage.trials.values()
        if trial.verdict.mended and not trial.verdict.broken and not trial.passed_once
    ]
    return sorted(found, key=lambda trial: (-len(trial.verdict.mended), len(trial.patch)))


def best_partial(state: State) -> tuple[Stage, Trial, Verdict] | None:
    """The patch that is known to mend the most, with what it does to the tests of the user's code."""
    for stage in reversed(state.stages):
        for trial in partial_trials(stage):
            if effect := partial_effect(state, stage, trial):
                return stage, trial, effect
    return None


def partial_effect(state: State, stage: Stage, trial: Trial) -> Verdict | None:
    """None unless the trial is known to have mended some tests, left some failing, and broken none."""
    effect = trial.comparison or _from_one_run(state, stage, trial)
    is_partial = effect and effect.outcome == "failed" and effect.mended and effect.failing
    return effect if effect and is_partial and not effect.broken else None


def _from_one_run(state: State, stage: Stage, trial: Trial) -> Verdict | None:
    """One run is enough if it reached the same tests as the run that reproduced the failure."""
    verdict = trial.verdict
    if not stage.failure or verdict.missing or not set(verdict.failing) <= set(stage.failure.failing):
        return None
    if not stage.kept:
        return verdict
    earlier = state.stages[state.stages.index(stage) - 1]
    kept = partial_effect(state, earlier, earlier.trials[stage.kept])
    return replace(verdict, mended=(*kept.mended, *verdict.mended)) if kept else None
