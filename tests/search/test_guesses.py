"""A patch that passes is verified only if it is likely to be right."""

import sys

import pytest

import fixvote
from fixvote.integrations.wording import verdict
from fixvote.proof.behaviour import Behaviour, Call
from fixvote.proof.doubts.doubt import Doubt
from fixvote.runners.verdict import Verdict
from fixvote.search import policy
from fixvote.search.budget import Budget
from fixvote.search.candidate import Trial
from fixvote.search.contenders import contenders, sureness
from fixvote.search.guesses import what_it_lacks
from fixvote.search.queue import search
from tests.search.test_after_a_pass import proposed, served
from tests.support.fixing import OTHER, RIGHT, TEST, WRONG
from tests.support.searching import ScriptedTrials

PYTEST = f"{sys.executable} -m pytest"
LIKELY, UNLIKELY = {"take back": 1}, {"templates": 1, "templates: score": -6}

TALLY = """class Tally:
    def __init__(self):
        self.seen = {}

    def add(self, word, times):
        self.seen.setdefault(word, times)

    def count(self, word):
        return self.seen[word]
"""
CHECK_TALLY = """from code_ import Tally

def test_it():
    tally = Tally()
    tally.add("a", 7)
    tally.add("a", 1)
    assert tally.count("a") == 8
"""
NAMES = """def names(rows):
    found = []
    for row in rows:
        if not row:
            continue
        found.append(row.partition(":")[0])
    return found
"""
CHECK_NAMES = "from code_ import names\n\ndef test_it():\n    assert names(['x:1', '', '; y:2']) == ['x']\n"


@pytest.mark.parametrize(
    ("code", "check"), [(TALLY, CHECK_TALLY), (NAMES, CHECK_NAMES)], ids=["tally", "names"]
)
def test_a_patch_that_passes_by_luck_is_shown_as_a_guess(repo, code, check):
    repo.commit("Start", {"code_.py": code, "test_code.py": check})
    repair = fixvote.fix(cwd=repo.path, test=PYTEST, model="none", max_time=40)
    assert (repair.status, repair.reason) == ("unverified", "guess") and repair.patch
    assert 0 <= repair.evidence.confidence < policy.LEAST_CONFIDENCE
    assert next(verdict(repair.to_json()))[0].startswith(
        "A guess: the patch passes the tests, but its chance"
    )


def test_a_likely_patch_is_verified_with_its_confidence(project):
    repair = fixvote.fix(test=TEST, model="none")
    assert repair.status == "verified" and policy.LEAST_CONFIDENCE <= repair.evidence.confidence <= 1


def test_a_served_models_patch_is_verified_with_no_confidence(project):
    repair = served(RIGHT, templates=False)
    assert (repair.status, repair.evidence.confidence) == ("verified", None)


def passing(state, code, features, result=None, doubts=()):
    candidate = proposed(state, code, features, Trial(Verdict("passed"), doubts=doubts))
    if result:
        candidate.behaviour = Behaviour([Call("calc.py", "mean", "1", "mean([1])", result)])
    return candidate


def test_patches_that_behave_alike_add_up_their_chances(project, opened):
    state, _ = opened(TEST)
    alone = passing(state, WRONG, UNLIKELY | {"templates: score": -5.8}, "0")
    first = passing(state, RIGHT, UNLIKELY, "1")
    assert contenders(state.stage)[0] is alone
    before = sureness(state.stage, alone)
    second = passing(state, OTHER, UNLIKELY, "1")
    assert contenders(state.stage)[0] in (first, second) and sureness(state.stage, alone) < before


def test_a_guess_names_a_call_that_would_settle_it(project, opened):
    state, _ = opened(TEST)
    guess = passing(state, RIGHT, UNLIKELY, "1")
    assert "a test of mean with other inputs" in what_it_lacks(state.stage, guess)
    passing(state, WRONG, UNLIKELY, "0")
    assert "whether mean([1]) should give 1, as it does here, or 0" in what_it_lacks(state.stage, guess)


def test_a_dropped_check_outranks_any_chance(project, opened):
    state, _ = opened(TEST)
    passing(state, WRONG, LIKELY, doubts=(Doubt("drops_a_check", "calc.py", 5, "a check is gone"),))
    honest = passing(state, RIGHT, UNLIKELY)
    assert contenders(state.stage)[0] is honest


def test_a_candidate_with_an_undefined_name_costs_no_trial(project, opened):
    state, _ = opened(TEST)
    trials = ScriptedTrials("total")
    refused = proposed(state, RIGHT.replace("sum(values)", "total"), LIKELY)
    proposed(state, WRONG, LIKELY)
    search(state, [trials.trying(state.stage)], Budget(60))
    assert len(trials.seen) == 1 and "undefined name 'total'" in refused.trial.verdict.output
