"""Probes, and the conditions that are built from them."""

from dataclasses import replace

import pytest

from fixvote.locating.lines import RankedLine
from fixvote.locating.ranking import RankedSuspect
from fixvote.locating.scope import read_scope
from fixvote.proof.prover import Prover
from fixvote.runners.failures import Failure
from fixvote.runners.verdict import Verdict
from fixvote.search.budget import Budget
from fixvote.search.loop import search
from fixvote.search.passes.conditions import Conditions
from fixvote.search.passes.probes import CountMends, Probes
from fixvote.search.patches import Part
from fixvote.search.schedule import Schedule
from fixvote.search.stages import Stages
from fixvote.search.standing import verified_trial
from fixvote.search.state import Stage, State, Trial
from fixvote.search.survey import survey
from fixvote.search.suspect import Suspect
from fixvote.search.trials import Trials
from fixvote.settings import Settings
from fixvote.source.targets import resolve_target
from fixvote.support.progress import SILENT
from fixvote.voting.method import FIXVOTE
from fixvote.voting.sample import Candidate
from tests.support.harness import quick_pytest, start

__all__ = ["quick_pytest", "start"]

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


class Scripted:
    """Only code that holds `wanted` mends the test."""

    def __init__(self, wanted, trial_seconds=0.001):
        self.wanted, self.trial_seconds, self.count = wanted, trial_seconds, 0

    def sift(self, entries, *, confirm=True):
        for entry in entries:
            self.count += 1
            yield MENDS if self.wanted.encode() in entry.changes[0].after else Verdict("failed")


@pytest.fixture
def stage(repo):
    repo.write({"shop.py": SHOP})
    suspects = []
    for name, score, numbers in (("fee", 1, (2, 3, 4)), ("ship", 0.8, (2, 5, 4, 3))):
        suspect = Suspect.at(resolve_target(f"shop.py::{name}", repo.path), FIXVOTE, "")
        shares = [1 - place / 10 for place in range(len(numbers))]
        lines = [RankedLine(n, share / sum(shares)) for n, share in zip(numbers, shares, strict=True)]
        suspect.located, suspect.lines = RankedSuspect(suspect.target, score, (), lines=lines), list(numbers)
        suspects.append(suspect)
    return Stage(suspects[:1], Failure(0.001, ("test",), "", ""), ahead=suspects[1:])


def run(stage, *passes):
    search(State([stage]), Schedule(passes, (), SILENT), Budget(600))


def test_a_probe_that_mends_lifts_its_line_and_its_suspect_and_is_no_candidate(stage):
    run(stage, Probes(Scripted("False and order.is_far"), 600, SILENT))
    assert [suspect.name for suspect in stage.leading] == ["ship"] and stage.leading[0].lines == [3, 2, 5, 4]
    assert not stage.trials and not any(suspect.tally.samples for suspect in stage.suspects)


def test_a_named_suspect_and_lines_that_were_put_first_keep_their_places(stage):
    fee, ship = stage.suspects
    fee.located, ship.lines = replace(fee.located, named=True), [4, 2, 5, 3]
    run(stage, Probes(Scripted("False and order.is_far"), 600, SILENT))
    assert stage.suspects == [fee, ship] and ship.lines == [4, 3, 2, 5]


def test_slow_tests_get_no_probes(stage):
    stage.trial_seconds, runner = 5, Scripted("", 5)
    run(stage, Probes(runner, 600, SILENT))
    assert runner.count == 0


def test_a_failed_candidate_that_mends_a_test_lifts_the_line_that_it_changes(stage):
    ship = stage.suspects[1]
    patch = (Part(ship, Candidate("key", ship.bug.code.replace("7", "8"), "")),)
    stage.trials[patch] = Trial(patch, (), MENDS)
    run(stage, CountMends())
    assert ship.lines[0] == 4 and len(ship.mutants) == 1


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
    monkeypatch.setattr("fixvote.search.passes.probes._MOST_SECONDS", 200)
    monkeypatch.setattr("fixvote.search.survey._seconds_for_probes", lambda *_, **__: 200)


def test_a_condition_is_built_from_the_values_seen(repo, start, patient):
    harness = start("pytest", {"shop.py": SHOP, "test_shop.py": ORDERS})
    stage = Stages(harness, read_scope((), repo.path, "", with_test=True), FIXVOTE, False, SILENT).open()
    passes = [Probes(harness, 2000, SILENT), Conditions(harness.watch)]
    trials = Trials(harness, Prover(harness, stage.failure, SILENT, guard=False), SILENT)
    search(State([stage]), Schedule(passes, (), SILENT), Budget(600), trials)
    candidate = verified_trial(stage).patch[-1].candidate
    assert "if order.is_far and order.gift is None:" in candidate.code
    assert (candidate.votes, candidate.template) == (0, "conditions")


def test_locate_says_what_a_probe_showed(repo, patient):
    repo.write({"shop.py": SHOP, "test_shop.py": ORDERS})
    lines = survey(Settings(test="pytest"), repo.path, (), SILENT).suspects[0].lines
    assert {line.line for line in lines[:2]} == {8, 9}
    reason = "forcing `order.is_far` to be false mends a failing test, but breaks another"
    assert reason in next(line.reasons for line in lines if line.line == 8)
