"""The embedded model's lines in a search: beside the trials, and as rivals of a template."""

import threading

import pytest

import fixvote
from fixvote.errors import ModelFailed
from fixvote.proposals.likelihood import Weigher
from fixvote.search.beside import beside
from fixvote.search.budget import Budget
from fixvote.search.state import State, Trial
from fixvote.testing.verdict import Verdict
from tests.proposals.test_line_proposer import Filler
from tests.search.test_templates import Fond
from tests.support.fixing import TEST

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


def test_a_model_that_fails_meanwhile_costs_no_trial():
    def work():
        raise ModelFailed("gone")
        yield

    state = State()
    assert list(beside([FAILED, FAILED], work(), state, Budget(PATIENCE))) == [FAILED, FAILED]
    assert str(state.model_stop) == "gone"


@pytest.mark.parametrize(
    ("at_hand", "line", "by"),
    [(True, "n in (1, 2) or n <= 0", "fill the winner's line"), (False, "n ", "likely templates")],
)
def test_the_model_offers_a_rival_for_the_line_that_a_template_found(repo, monkeypatch, at_hand, line, by):
    model = Filler({"return n <= 3": [(1, "    return n > 7"), (2, "    return n in (1, 2) or n <= 0")]})
    monkeypatch.setattr("fixvote.search.resources.open_model", lambda *_: model)
    monkeypatch.setattr(
        "fixvote.search.resources.weigher_for", lambda _: Weigher(Fond("n in"), lambda: at_hand)
    )
    monkeypatch.setattr("fixvote.search.passes.rivals._MOST_CONTENDERS", 1)
    monkeypatch.setattr("fixvote.search.passes.fill_lines._RIVAL_SECONDS", 600)
    check = "from calc import few\n\nassert [few(n) for n in range(-3, 6)] == [True] * 6 + [False] * 3\n"
    repo.commit("Add", {"calc.py": "def few(n):\n    return n <= 3\n", "test_calc.py": check})
    repair = fixvote.fix(cwd=repo.path, test=TEST, replay=False, templates=True)
    assert (f"+    return {line}" in repair.patch, repair.found.by, bool(model.gaps)) == (True, by, at_hand)
