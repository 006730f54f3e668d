"""The patch that has mended the most errors so far. The next remedy is made on top of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fixvote.runners.diagnostics import Diagnostic
from fixvote.runners.verdict import Verdict
from fixvote.search.state import Stage, State, Trial
from fixvote.source.patch import Change


def furthest(stage: Stage) -> Trial | None:
    """The last of the trials that each did better than the one before, and still has errors."""
    best = None
    for trial in stage.trials.values() if stage.failure and stage.failure.errors else ():
        assert stage.failure
        before = best.verdict.errors if best else stage.failure.errors
        earlier = best.changes if best else stage.leads.project.changes if stage.leads else ()
        if trial.verdict.errors and not trial.verdict.broken and _is_progress(before, earlier, trial):
            best = trial
    return best


def cleared(stage: Stage) -> Trial | None:
    """A remedy after which nothing stops the tests from running, though some fail."""
    if not stage.failure or not stage.failure.is_early:
        return None
    found = [
        trial
        for trial in stage.trials.values()
        if trial.patch[-1].candidate.edits and trial.verdict.failing and not trial.verdict.errors
    ]
    return min(found, key=lambda trial: len(trial.verdict.failing), default=None)


def fewest_errors(state: State) -> tuple[Stage, Trial, Verdict] | None:
    """The best patch of a search that mended errors but not the whole failure, with what it mends."""
    for stage in reversed(state.stages):
        if stage.failure and stage.failure.is_early and (trial := cleared(stage) or furthest(stage)):
            now, first = trial.verdict, state.stages[0].failure or stage.failure
            left = set(map(_identity, now.errors))
            mended = tuple(str(error) for error in first.errors if _identity(error) not in left)
            return (
                stage,
                trial,
                replace(now, mended=mended, failing=tuple(map(str, now.errors)) or now.failing),
            )
    return None


def _is_progress(before: Sequence[Diagnostic], earlier: Sequence[Change], trial: Trial) -> bool:
    """The number must fall, unless the mended error hid the others. No edit may bring an error of its own."""
    after = trial.verdict.errors
    old, new = (Counter(_identity(error) for error in errors) for errors in (before, after))
    gone = [error for error in before if _identity(error) in old - new]
    was_syntax = any(error.kind == "syntax" for error in gone)
    for error in (error for error in after if _identity(error) in new - old):
        if (error.kind == "syntax" and not was_syntax) or (
            _is_on_a_new_line(error, earlier, trial.changes) and (error.kind == "syntax" or not was_syntax)
        ):
            return False
    return bool(gone) and (len(after) < len(before) or any(e.raised or e.kind != "other" for e in gone))


def _identity(error: Diagnostic) -> tuple[str, str, int]:
    """Lines move as a file is edited. But a syntax error is told from the next only by its line."""
    return error.path, error.message, error.line if error.kind == "syntax" else 0


def _is_on_a_new_line(error: Diagnostic, earlier: Sequence[Change], changes: Sequence[Change]) -> bool:
    for change in changes:
        if change.path.as_posix().endswith(f"/{error.path}"):
            before = next((other.after for other in earlier if other.path == change.path), change.before)
            line = change.after.split(b"\n")[error.line - 1 : error.line]
            return bool(line) and line[0] not in before.split(b"\n")
    return False
