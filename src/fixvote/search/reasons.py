"""Why a search ended early or empty, as a word and as a sentence."""

from fixvote.errors import ModelFailed, OutOfBudget
from fixvote.locating.queue import NotLocated
from fixvote.result import Reason
from fixvote.runners.refusals import NotReproduced
from fixvote.search.partial import older_failures
from fixvote.search.state import State, Stop
from fixvote.search.winner import Winner

_SUSPECTS_NAMED = 5

Why = tuple[Reason | None, str | None]


def reason_for(state: State, stop: Stop, won: Winner | None, *, has_model: bool) -> Why:
    if isinstance(stop, KeyboardInterrupt):
        return "interrupted", "interrupted"
    if isinstance(stop, ModelFailed):
        return "model_failed", str(stop)
    if won and (flaw := _flaw(state, won)):
        return flaw
    if isinstance(stop, NotReproduced):
        return stop.reason, str(stop)
    if isinstance(stop, NotLocated):
        return "not_located", str(stop)
    if isinstance(stop, OutOfBudget):
        return "budget", str(stop)
    if won and won.stage:
        return None, None
    return (state.stages and _why_none_passed(state)) or _left_without_a_fix(state, won, has_model=has_model)


def _flaw(state: State, won: Winner) -> Why | None:
    trial = won.candidate.trial
    if trial.undoes:
        return (
            "revert",
            f"only a revert passes: it {trial.undoes}. {_at_odds(state)} disagrees with your change",
        )
    if won.coverage_shortfall:
        return "coverage", won.coverage_shortfall
    if won.partial and won.stage:
        mended, left = len(won.partial.mended), len(won.partial.failing)
        if won.stage.failure.is_early and not won.candidate.is_verified:
            return "partial", f"the patch mends {mended} of the errors, but the command still fails"
        detail = f"the patch mends {mended} of the {mended + left} failing tests, and breaks none"
        if set(won.partial.failing) <= {*older_failures(won.stage), *state.set_aside}:
            detail += "; the rest failed before your change too"
        return "partial", detail
    if won.candidate.games_the_test:
        return "suspicious", f"the only patch that passes games the test: {trial.doubts[0].detail}"
    return ("guess", won.lacks) if won.lacks else None


def _at_odds(state: State) -> str:
    """Which of the two is right is not known."""
    failure = state.stages[0].failure
    if failure.errors and failure.errors[0].path:
        return f"{failure.errors[0].path}:{failure.errors[0].line}"
    return next(iter(failure.failing), "The test")


def _why_none_passed(state: State) -> Why | None:
    if any(candidate.trial.proof and candidate.trial.proof.flaked for candidate in state.candidates):
        return "flaky", "no pass could be repeated; the test may be flaky"
    recent = state.stage.leads.recent
    # An old test passes only without the user's change, and another test only with it.
    if recent and recent.culprit and (verdict := recent.culprit.verdict).broken:
        return "no_candidate", (
            f"{verdict.mended[0]} passes only without your change at {recent.where}, "
            f"which {verdict.broken[0]} needs, and no candidate passed both"
        )
    tried = sum(candidate.has_run for candidate in state.candidates)
    return ("no_candidate", f"no candidate passed, of {tried} tried") if tried else None


def _left_without_a_fix(state: State, won: Winner | None, *, has_model: bool) -> Why:
    patched = [part.suspect for part in won.candidate.parts] if won else []
    names = list(dict.fromkeys(suspect.name for suspect in state.suspects if suspect not in patched))
    if not names:
        return None, None
    more = len(names) - _SUSPECTS_NAMED
    left_out = " or ".join(names[:_SUSPECTS_NAMED]) + f", or {more} more" * (more > 0)
    if has_model:
        return "no_candidate", f"no sample was a usable change to {left_out}"
    return "no_candidate", f"no past edit fits {left_out} well enough; a model may do better"
