"""Probes, and the conditions that are built from them."""

import math
from dataclasses import replace

import pytest

from fixvote.runners.verdict import Verdict
from fixvote.search.actions.locating import Probes
from fixvote.search.actions.trying import Try
from fixvote.search.budget import Budget
from fixvote.search.contenders import contenders
from fixvote.search.proposers.conditions import Conditions
from fixvote.search.queue import search
from fixvote.search.state import Step
from fixvote.search.survey import survey
from fixvote.settings import Settings
from fixvote.support.progress import SILENT
from fixvote.voting.sample import Group
from tests.support.fixing import TEST
from tests.support.harness import quick_pytest
from tests.support.searching import ScriptedTrials

__all__ = ["quick_pytest"]

SHOP = """def fee(total):
    if total > 100:
        return 0
    return 5

def ship(order):
    cost = order.weight * 2
    if order.is_far:
        cost += 7
    return cost
"""
MENDS = Verdict("failed", mended=("test",), broken=("other",))
CHECK = """from types import SimpleNamespace
from shop import *
assert ship(SimpleNamespace(weight=1, is_far=True)) + fee(1) == 0
"""


@pytest.fixture
def state(repo, opened):
    repo.commit("Start", {"shop.py": SHOP, "test_calc.py": CHECK})
    state, _ = opened(TEST)
    for place, suspect in enumerate(state.suspects):  # as if the failure had said little
        lines = [replace(line, share=1 / len(suspect.lines)) for line in suspect.located.lines]
        suspect.located = replace(suspect.located, score=1 - place / 10, lines=lines)
        suspect.learn()
    return state


def probe(state, trials):
    trials.trying(state.stage)
    search(state, [Probes(trials, SILENT)], Budget(math.inf))


def test_a_probe_that_mends_lifts_its_line_and_its_suspect_and_is_no_candidate(state):
    assert [suspect.name for suspect in state.suspects] == ["ship", "fee"]
    probe(state, ScriptedTrials("True or (total"))
    assert (state.suspects[0].name, state.suspects[0].lines[0], state.candidates) == ("fee", 2, [])


def test_a_named_suspect_keeps_its_place(repo, opened):
    repo.commit("Start", {"shop.py": SHOP, "test_calc.py": CHECK})
    state, _ = opened(TEST, targets=["shop.py::fee", "shop.py::ship"])
    probe(state, ScriptedTrials("False and order.is_far"))
    assert [suspect.name for suspect in state.suspects] == ["fee", "ship"] and state.suspects[1].mutants


def test_slow_tests_get_no_probes(state):
    probe(state, trials := ScriptedTrials(trial_seconds=5))
    assert trials.seen == []


def test_a_failed_candidate_that_mends_a_test_lifts_the_line_that_it_changes(state):
    ship = state.suspects[0]
    assert ship.lines[0] != 4
    for candidate in state.stage.propose(ship, Group(ship.bug.code.replace("7", "8")), "scripted", {}):
        state.add(candidate, Step("scripted"))
    search(state, [ScriptedTrials("+= 8", MENDS).trying(state.stage)], Budget(math.inf))
    assert ship.lines[0] == 4


ORDERS = """from types import SimpleNamespace
from shop import ship
def cost(weight, is_far, gift=None):
    return ship(SimpleNamespace(weight=weight, is_far=is_far, gift=gift))
def test_far():
    assert cost(1, True) == 9
def test_near():
    assert cost(2, False) == 4 and cost(3, False, gift="card") == 6
def test_gifts_travel_free():
    assert cost(1, True, gift="card") == 2
"""


@pytest.fixture
def patient(monkeypatch):
    """A busy machine must not cut the probes short."""
    monkeypatch.setattr("fixvote.search.policy.PROBING_SECONDS_TO_LOCATE", 200)


def test_a_condition_is_built_from_the_values_seen(opened):
    state, opener = opened("pytest", {"shop.py": SHOP, "test_shop.py": ORDERS})
    harness = opener.harness
    actions = [Probes(harness, SILENT, 200), Conditions(harness.watch), Try(harness, lambda _: (), SILENT)]
    search(state, actions, Budget(600))
    group = contenders(state.stage)[0].part.group
    assert "if order.is_far and order.gift is None:" in group.code
    assert (group.votes, group.template) == (0, "conditions")


def test_locate_says_what_a_probe_showed(repo, patient):
    repo.write({"shop.py": SHOP, "test_shop.py": ORDERS})
    lines = survey(Settings(test="pytest"), repo.path, (), SILENT).suspects[0].lines
    assert {line.line for line in lines[:2]} == {8, 9}
    reason = "forcing `order.is_far` to be false mends a failing test, but breaks another"
    assert reason in next(line.reasons for line in lines if line.line == 8)
