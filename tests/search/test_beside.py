"""The model working beside the trials."""

import threading

import pytest
from fixvote.search.beside import beside

from fixvote.errors import ModelFailed
from fixvote.models.usage import Usage
from fixvote.runners.verdict import Verdict
from fixvote.search.budget import Budget
from fixvote.search.state import State, Trial

FAILED, PASSED = (Trial((), (), Verdict(outcome)) for outcome in ("failed", "passed"))
PATIENCE = 60


def test_the_model_works_while_trials_run_and_rests_once_one_passes():
    has_worked, pieces = threading.Event(), []

    def work():
        while True:
            pieces.append(None)
            has_worked.set()
            yield

    def trials():
        assert has_worked.wait(PATIENCE)
        yield FAILED
        yield PASSED
        has_worked.clear()
        assert not has_worked.wait(0.2)
        yield PASSED

    assert list(beside(trials(), work(), State(), Budget(PATIENCE))) == [FAILED, PASSED, PASSED]
    assert pieces


@pytest.mark.parametrize(("tokens", "spent"), [(250, 300), (0, 0)])
def test_the_work_ends_with_the_token_budget(tokens, spent):
    budget, has_overspent = Budget(PATIENCE, tokens), threading.Event()

    def work():
        while True:
            budget.spend(Usage(100))
            if budget.tokens_spent > spent:
                has_overspent.set()
            yield

    def trials():
        assert not has_overspent.wait(0.3)
        yield FAILED

    assert list(beside(trials(), work(), State(), budget)) == [FAILED]
    assert budget.tokens_spent <= spent


def test_a_model_that_fails_meanwhile_costs_no_trial():
    def work():
        raise ModelFailed("gone")
        yield

    state = State()
    assert list(beside([FAILED, FAILED], work(), state, Budget(PATIENCE))) == [FAILED, FAILED]
    assert str(state.model_stop) == "gone"
