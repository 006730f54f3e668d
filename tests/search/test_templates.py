import math
import subprocess
from types import SimpleNamespace

import pytest

import fixvote
from fixvote.cli.views import show_repair
from fixvote.precedents.search import Pool
from fixvote.proof.behaviour import Behaviour
from fixvote.proposals.model.opinions import Weigher
from fixvote.runners.verdict import Verdict
from fixvote.search.actions.locating import TakeSuspect
from fixvote.search.actions.proving import Observe
from fixvote.search.actions.weighing import Weigh
from fixvote.search.budget import Budget
from fixvote.search.contenders import contenders
from fixvote.search.proposers.mining import Mining
from fixvote.search.proposers.templates import Templates
from fixvote.search.queue import search
from fixvote.source.bug import Bug
from tests.support.fixing import CALC, RIGHT, TEST, UNITTEST
from tests.support.searching import Fond, ScriptedTrials


def test_a_slip_is_fixed_with_no_model_and_no_replays(project, capsys):
    repair = fixvote.fix(test=TEST, model="none", replay=False)
    fix = repair.to_json()["candidates"][0]
    assert (repair.status, repair.samples, fix["votes"], fix["template"]) == ("verified", 0, 0, "bounds")
    assert repair.message == "Use len(values) in place of len(values) + 1 in mean"
    assert all(other.tests != "not_run" for other in repair.candidates)
    show_repair(repair, with_patch=False)
    assert "from a template (bounds)" in "".join(capsys.readouterr())
    repair.apply()
    assert RIGHT in (project.path / "calc.py").read_text()


def test_templates_can_be_turned_off(project):
    with pytest.raises(fixvote.BadInput, match="needs a model"):
        fixvote.fix(test=TEST, model="none", replay=False, templates=False)


def test_the_likeliest_templates_run_before_the_model_is_asked(project, answers):
    answers(lambda *_: pytest.fail("the model was asked"))
    assert fixvote.fix(test=TEST, templates=True).parts[0].template


@pytest.fixture
def searched(project, opened):
    def run(trials, model=None, at_hand=True):
        state, _ = opened(TEST)
        budget, weigher = Budget(math.inf), Weigher(model, lambda: bool(model) and at_hand)
        templates = Templates(project.path, Mining(lambda: Pool([])))
        observe = Observe(
            SimpleNamespace(is_slow=True, observer=SimpleNamespace(behaviour=lambda *_: Behaviour()))
        )
        actions = [templates, TakeSuspect(), observe, Weigh(weigher, budget), trials.trying(state.stage)]
        search(state, actions, budget)
        return state.stage

    return run


def test_each_template_runs_once(searched):
    searched(trials := ScriptedTrials())
    assert len(trials.seen) == len(set(trials.seen)) > 50


@pytest.mark.parametrize(("seconds", "at_hand"), [(5.0, True), (0.001, True), (5.0, False)])
def test_the_model_orders_templates_where_trials_are_slow_and_it_is_on_disk(searched, seconds, at_hand):
    searched(plain := ScriptedTrials())
    wanted = next(line for line in plain.seen[15].splitlines() if line not in CALC.splitlines()) + "\n"
    searched(trials := ScriptedTrials(wanted, trial_seconds=seconds), Fond(wanted), at_hand)
    place = next(place for place, code in enumerate(trials.seen) if wanted in code)
    assert (place < 15) == (seconds > 1 and at_hand)


def test_a_model_that_fails_leaves_the_order_as_it_was():
    weigher = Weigher(model := Fond(None), lambda: True)
    for _ in range(2):
        assert weigher.opinions(Bug("python", RIGHT), ["a", "bc"], math.inf) == [0, 0]
    assert model.asked == 1


@pytest.mark.parametrize("liked", ["n < 3", "n <= 2"])
def test_the_model_chooses_among_templates_that_pass(project, searched, liked):
    check = "from calc import few\n\nassert not few(3)\n"
    project.commit("Add", {"calc.py": "def few(n):\n    return n <= 3\n", "test_calc.py": check})
    trials = ScriptedTrials(trial_seconds=0.0001)
    trials.run = lambda changes: Verdict(
        "passed" if changes[0].after.endswith((b"n < 3\n", b"n <= 2\n")) else "failed"
    )
    passing = contenders(searched(trials, Fond(liked)))
    assert len(passing) == 2 and liked in passing[0].part.group.code


def test_two_slips_in_one_function_are_mended_one_after_the_other(repo):
    code = "def label(n):\n    if n < 0:\n        return 'minus ' + str(n)\n    return 'plsu ' + str(n)\n"
    tests = (
        "import unittest\nfrom calc import label\n\nclass T(unittest.TestCase):\n"
        "    def test_below(self): self.assertEqual([label(-2), label(-7)], ['minus 2', 'minus 7'])\n"
        "    def test_above(self): self.assertEqual(label(2), 'plus 2')\n"
    )
    repo.commit("Add", {"calc.py": code, "test_calc.py": tests})
    repair = fixvote.fix(cwd=repo.path, test=UNITTEST, model="none", replay=False)
    assert (repair.status, len(repair.parts)) == ("verified", 2)
    repair.apply()
    assert subprocess.run(UNITTEST, shell=True, cwd=repo.path).returncode == 0
