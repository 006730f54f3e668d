"""However a search ends, it loses nothing that it has found."""

import pytest

import fixvote
from fixvote.errors import OutOfBudget
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.replay.replayer import Replayer
from fixvote.runners.harness import Harness
from fixvote.voting.sample import Sample
from tests.support.fixing import BUGGY, CALC, OTHER, RIGHT, TEST, TWO_TESTS, UNITTEST, WRONG
from tests.support.models import asked, editing, reply

BOTH = "from calc import *\n\nassert all([mean([2, 4]) == 3, spread([2, 4]) == 2])\n"
MEND_BOTH = editing((BUGGY, RIGHT), (") + min", ") - min"))


@pytest.mark.parametrize("flags", ["", "-f"])
def test_a_patch_that_mends_some_of_the_tests_is_the_result(project, answers, flags):
    project.write({"test_calc.py": TWO_TESTS})
    answers(editing((BUGGY, RIGHT)))
    repair = fixvote.fix(test=f"{UNITTEST} {flags}", samples=4)
    assert (repair.status, repair.reason, repair.passed) == ("unverified", "partial", ())
    assert "+    return sum(values) / len(values)" in repair.patch
    names = [
        [test.rpartition(".")[2] for test in tests]
        for tests in (repair.evidence.mended, repair.evidence.still_failing)
    ]
    assert names == [["test_mean"], ["test_spread"]]
    assert repair.candidates[0].patch == repair.patch


@pytest.mark.parametrize("flags", ["", "-f"])
def test_a_patch_that_also_breaks_a_test_is_not_partial(project, answers, flags):
    project.write({"test_calc.py": TWO_TESTS})
    answers(editing((BUGGY, "def mean(values):\n    return 3")))
    repair = fixvote.fix("calc.py::mean", test=f"{UNITTEST} {flags}", samples=2)
    assert (repair.status, repair.patch) == ("no_fix", None)


def test_a_failed_model_skips_no_step_that_is_free(project, answers):
    project.write({"calc.py": CALC.replace(") - min", ") + min"), "test_calc.py": BOTH})

    def script(request, index):
        if index == 1 and "spread" in asked(request):
            raise fixvote.ModelFailed("the service went away")
        return MEND_BOTH(request, index)

    answers(script)
    repair = fixvote.fix("calc.py::mean", "calc.py::spread", test=TEST)
    assert (repair.status, repair.reason, len(repair.parts)) == ("verified", "model_failed", 2)


@pytest.fixture
def time_runs_out_at_the_second_trial(monkeypatch):
    sift = Harness.sift

    def limited(self, entries, **options):
        yield next(sift(self, entries, **options))
        raise OutOfBudget

    def limit_is_reached(*_, **__):
        raise OutOfBudget

    def once(self, entries, **options):
        monkeypatch.setattr(Harness, "sift", limit_is_reached)
        return limited(self, entries, **options)

    monkeypatch.setattr(Harness, "sift", once)


def test_an_untested_replay_is_never_the_result(project, monkeypatch, time_runs_out_at_the_second_trial):
    past = (Precedent("past", "python", BUGGY, WRONG),)
    replays = [
        Sample(n, code, origin="replay", score=0.4, precedents=past) for n, code in enumerate([WRONG, OTHER])
    ]
    monkeypatch.setattr(Replayer, "propose", lambda *_: replays)
    repair = fixvote.fix("calc.py::mean", test=TEST, model="none", templates=False)
    assert (repair.status, repair.reason, repair.patch) == ("no_fix", "budget", None)
    assert [fix.tests for fix in repair.candidates] == ["failed"]


def test_an_untested_candidate_with_votes_is_offered(project, answers, time_runs_out_at_the_second_trial):
    answers([reply(WRONG), reply(WRONG), reply(RIGHT)])
    repair = fixvote.fix("calc.py::mean", test=TEST, samples=3)
    assert (repair.status, repair.reason, repair.parts[0].tests) == ("unverified", "budget", "not_run")
    assert repair.evidence.mended == ()
