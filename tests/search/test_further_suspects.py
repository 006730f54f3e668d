"""The search beyond one function and three suspects."""

import re

import pytest

import fixvote
from fixvote.models.protocol import EditReply
from fixvote.source.edits import Replacement
from tests.support.fixing import TEST
from tests.support.models import ScriptedModel, asked, editing, reply

# Each is suspected less than the one after it, which ran later.
STEPS = "\n\n".join(f"def step{n}():\n    return {n}00\n" for n in range(8))
SUM = f"from calc import *\n\nassert {' + '.join(f'step{n}()' for n in range(8))} == 2801\n"


def drawn(model):
    return [(re.search(r"step\d", asked(request))[0], len(request.indices)) for request in model.requests]


def changed(repair, *, is_guess=False):
    """A constant that one sample puts in to meet one assertion passes the proof, and is still a guess."""
    assert (repair.status, repair.reason == "guess") == ("unverified" if is_guess else "verified", is_guess)
    return sorted(part.target.name for part in repair.parts)


def test_further_suspects_are_tried_within_the_same_samples(project, answers):
    project.commit("Steps", {"calc.py": STEPS, "test_calc.py": SUM})
    answers(editing(("00", "00 * 2"), ("return 100 * 2", "return 101")))
    repair = fixvote.fix(test=TEST, samples=12)
    assert changed(repair) == ["step1"]
    assert repair.targets[0].name == "step1"
    assert repair.samples <= 12


def test_a_function_given_back_unchanged_gets_no_more_samples(project, answers):
    project.commit("Steps", {"calc.py": STEPS, "test_calc.py": SUM})
    model = answers(editing(("return 400", "return 401")))
    assert changed(fixvote.fix(test=TEST)) == ["step4"]
    names = [name for name, _ in drawn(model)]
    assert names == ["step7", "step6", "step5", "step4"]


def test_a_model_that_explores_reaches_further_suspects(project, monkeypatch):
    class Explorer(ScriptedModel):
        def can_edit(self):
            return True

        def sample_edits(self, request):
            self.requests.append(request)
            end = len(request.code)
            edit = Replacement(end, end, " + 1" if "step3" in request.code else " + 2")
            return (EditReply(index, "Fix it", (edit,)) for index in request.indices)

    project.commit("Steps", {"calc.py": STEPS, "test_calc.py": SUM})
    model = Explorer([])
    monkeypatch.setattr("fixvote.search.resources.open_model", lambda *_: model)
    repair = fixvote.fix(test=TEST, replay=False, templates=False)
    assert changed(repair, is_guess=True) == ["step3"]
    assert repair.samples <= 30 and "explore" in [each.name for each in repair.passes]


def test_leaders_that_mend_nothing_alone_are_run_together(project, answers):
    check = "from calc import *\n\nassert all([step0() == 1, step1() == 101, step2()])\n"
    project.commit("Steps", {"calc.py": STEPS, "test_calc.py": check})
    # The change to step2 does no harm, and must stay out of the patch.
    answers(editing(("return 000", "return 1"), ("return 100", "return 101"), ("return 200", "return 7")))
    repair = fixvote.fix(test=TEST)
    assert changed(repair, is_guess=True) == ["step0", "step1"]
    repair.apply()
    assert (project.path / "calc.py").read_text() == STEPS.replace("000", "1").replace("100", "101")


def test_a_change_that_lets_the_test_go_further_is_built_on(project, answers):
    check = "from calc import *\n\nassert step0() == 1\nassert step1() == 101\n"
    project.commit("Steps", {"calc.py": STEPS, "test_calc.py": check})
    model = answers(editing(("return 000", "return 1"), ("return 100", "return 101")))
    assert changed(fixvote.fix(test=TEST)) == ["step0", "step1"]
    assert "failure:\n```\nassert step1() == 101" in model.requests[-1].messages[-1].content


def test_a_kept_change_that_proves_needless_is_dropped(project, answers):
    code = "def outer():\n    return inner(1)\n\n\ndef inner(x):\n    return x\n"
    project.commit("Two", {"calc.py": code, "test_calc.py": "from calc import *\n\nassert outer() == 5\n"})

    def script(request, index):
        sees_step = "assert 2 == 5" in request.messages[-1].content
        second = [("return x", "return (x - 1) * (x - 2) + 5")] * sees_step
        return editing(("inner(1)", "inner(2)"), *second)(request, index)

    answers(script)
    repair = fixvote.fix(test=TEST)
    assert changed(repair) == ["inner"] and "inner(2)" not in repair.patch
    assert any("fail in another way" in note for note in repair.notes)


def test_scattered_votes_are_not_built_on(project, answers):
    check = "from calc import *\n\nassert step0() + step1() == -1\n"
    project.commit("Steps", {"calc.py": STEPS, "test_calc.py": check})
    answers(lambda request, index: reply(f"{asked(request)} + {index % 2 + 1}"))
    repair = fixvote.fix(test=TEST, samples=4)
    assert (repair.status, repair.samples) == ("no_fix", 4)


@pytest.mark.parametrize("targets", [[], ["calc.py:1"]])
def test_a_constant_is_fixed(project, answers, targets):
    code = "RATE = 3\n\n\ndef tax(price):\n    return price * RATE\n"
    project.commit("Tax", {"calc.py": code, "test_calc.py": "from calc import tax\n\nassert tax(2) == 8\n"})
    answers(editing(("RATE = 3", "RATE = 4")))
    assert changed(fixvote.fix(*targets, test=TEST)) == ["RATE"]


def test_a_helper_that_two_functions_bring_is_added_once(project, answers):
    project.commit("Steps", {"calc.py": STEPS})
    helper = "\n\n\ndef more(x):\n    return x + 1"
    answers(lambda request, _: reply(re.sub(r"(\d00)", r"more(\1)", asked(request)) + helper))
    patch = fixvote.fix("calc.py::step1", "calc.py::step5").patch
    assert (patch.count("+    return more("), patch.count("+def more(")) == (2, 1)
