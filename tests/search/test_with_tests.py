"""The library, from a failing test."""

import pytest

import fixvote
from fixvote.errors import PromptTooLong
from tests.support.fixing import BUGGY, CALC, CHECK, OTHER, PYTHON, RIGHT, TEST, WRONG
from tests.support.models import reply

CHEAT = "def mean(values):\n    return 4"


def test_a_passing_minority_beats_a_failing_majority(project, answers):
    answers([reply(WRONG)] * 4 + [reply(RIGHT)])
    repair = fixvote.fix(test=TEST)
    assert (repair.status, repair.passed) == ("verified", (TEST,))
    assert repair.targets[0].name == "mean"
    assert [(fix.votes, fix.tests) for fix in repair.candidates] == [(1, "passed"), (7, "failed")]
    assert project.git("status", "--porcelain", "--ignored") == ""
    repair.apply()
    assert (project.path / "calc.py").read_text() == CALC.replace(BUGGY, RIGHT)


def test_each_candidate_runs_once_most_votes_first_and_the_winner_twice(project, answers, granted):
    log = granted / "log"
    answers([reply(OTHER), reply(WRONG), reply(WRONG), reply(WRONG), reply(OTHER), reply(RIGHT)])
    fixvote.fix("calc.py::mean", test=f"grep 'sum(values)' calc.py >> {log}; {TEST}")
    bodies = [code.split("\n")[1] for code in (WRONG, OTHER, RIGHT)]
    runs = [bodies.index(line) for line in log.read_text().splitlines() if line in bodies]
    assert runs[:4] == [0, 1, 2, 2] and set(runs[4:]) == {2}  # the rest are its proof


def test_drawing_stops_once_a_verified_winner_is_clear(project, answers):
    model = answers([reply(RIGHT)])
    assert fixvote.fix("calc.py", test=TEST).samples == 8
    assert "assert mean([2, 4, 6]) == 4" in model.requests[0].messages[-1].content


def test_the_wider_suite_rejects_a_patch_that_only_fits_the_test(project, answers):
    project.write({"test_more.py": "from calc import mean\n\nassert mean([0]) == 0\n"})
    answers([reply(CHEAT), reply(CHEAT), reply(RIGHT)])
    check = f"{PYTHON} test_more.py"
    repair = fixvote.fix("calc.py::mean", test=TEST, check=check, samples=3)
    assert repair.passed == (TEST, check)
    assert [(fix.votes, fix.tests) for fix in repair.candidates] == [(1, "passed"), (2, "failed")]


def test_one_more_round_shows_the_model_its_failures(project, answers):
    answers(lambda request, _: reply(RIGHT if WRONG in request.messages[-1].content else WRONG))
    repair = fixvote.fix("calc.py::mean", test=TEST)
    assert (repair.status, repair.explored) == ("verified", 8)
    assert (repair.candidates[0].votes, repair.candidates[0].explored) == (0, 8)


def test_when_nothing_passes_there_is_no_patch(project, answers):
    answers([reply(WRONG)])
    repair = fixvote.fix("calc.py::mean", test=TEST)
    assert (repair.status, repair.reason, repair.patch) == ("no_fix", "no_candidate", None)
    assert [fix.tests for fix in repair.candidates] == ["failed"]
    with pytest.raises(fixvote.BadInput, match="no winning patch"):
        repair.apply()


def test_suspects_share_one_budget(project, answers):
    helper = "def count(values):\n    return len(values) + 1"
    project.write({"calc.py": f"{helper}\n\n\ndef mean(values):\n    return sum(values) / count(values)\n"})
    fixed = reply("def count(values):\n    return len(values)")
    answers(
        lambda request, _: (
            fixed if f"function:\n```python\n{helper}" in request.messages[-1].content else reply(WRONG)
        )
    )
    repair = fixvote.fix(test=TEST)
    assert (repair.status, repair.candidates[0].target.name) == ("verified", "count")
    assert repair.samples <= 30


def test_a_passing_command_is_said_before_any_sampling(project, answers):
    project.write({"calc.py": RIGHT})
    model = answers([reply(RIGHT)])
    assert (fixvote.fix(test=TEST).reason, model.requests) == ("already_passing", [])


def test_a_target_that_the_test_never_runs_gets_no_verdict(project, answers):
    model = answers([reply(RIGHT)])
    assert (fixvote.fix("calc.py::spread", test=TEST).reason, model.requests) == ("not_located", [])


def test_tests_are_never_patched(project, answers):
    project.write({"test_calc.py": "def test_it():\n    assert False\n"})
    with pytest.raises(fixvote.BadInput, match="never patched"):
        fixvote.fix("test_calc.py::test_it", test=TEST)


def test_a_pass_that_does_not_repeat_is_not_verified(project, answers, granted):
    once = f"def mean(values):\n    open({str(granted / 'seen')!r}, 'x').close()\n    return 4"
    answers([reply(once)])
    repair = fixvote.fix("calc.py::mean", test=TEST, samples=3)
    assert (repair.status, repair.reason) == ("no_fix", "flaky")


def test_a_test_that_starts_to_pass_by_itself_verifies_nothing(project, answers, tmp_path):
    mended = tmp_path / "mended"
    project.write(
        {"test_calc.py": "import os\n" + CHECK.replace("== 4", f"== 4 or os.path.exists({str(mended)!r})")}
    )
    answers(lambda *_: mended.touch() or reply(WRONG))
    repair = fixvote.fix("calc.py::mean", test=TEST)
    assert (repair.status, repair.reason, repair.patch) == ("no_fix", "flaky", None)


def test_a_repeated_bug_is_verified_before_the_model_is_asked(project, answers):
    before = "def average(marks):\n    return sum(marks) / (len(marks) + 1)\n"
    project.commit("Add average", {"marks.py": before})
    project.commit("Fix average", {"marks.py": before.replace("(len(marks) + 1)", "len(marks)")})
    model = answers([reply(WRONG)])
    assert (fixvote.fix(test=TEST, replay=True).status, model.requests) == ("verified", [])


def test_a_leader_that_only_needs_longer_than_the_failing_run_gets_a_second_chance(project, answers):
    project.write({"test_calc.py": CHECK + "import time; time.sleep(3)\n"})
    answers([reply(RIGHT)])
    assert fixvote.fix("calc.py::mean", test=TEST, samples=2).status == "verified"


def test_samples_in_hand_are_still_run_when_the_model_dies(project, answers):
    def script(_, index):
        if index == 2:
            raise fixvote.ModelFailed("the service went away")
        return reply([WRONG, RIGHT][index])

    answers(script)
    repair = fixvote.fix("calc.py::mean", test=TEST)
    assert (repair.status, repair.reason, repair.samples) == ("verified", "model_failed", 2)


@pytest.mark.parametrize("flags", ["", "-f"])
def test_a_bug_in_two_functions_is_verified_as_a_whole(project, answers, flags):
    spread = "def spread(values):\n    return max(values) - min(values)"
    tests = (
        "import unittest, calc\n\nclass Test(unittest.TestCase):\n"
        "    def test_mean(self):\n        self.assertEqual(calc.mean([2, 4]), 3)\n"
        "    def test_spread(self):\n        self.assertEqual(calc.spread([2, 4]), 2)\n"
    )
    project.write({"calc.py": CALC.replace(") - min", ") + min"), "test_calc.py": tests})
    answers(lambda request, _: reply(RIGHT if BUGGY in request.messages[-1].content else spread))
    repair = fixvote.fix(test=f"{PYTHON} -m unittest {flags}", samples=4)
    assert (repair.status, {part.target.name for part in repair.parts}) == ("verified", {"mean", "spread"})
    repair.apply()
    assert (project.path / "calc.py").read_text() == CALC.replace(BUGGY, RIGHT)


def test_the_same_code_with_another_import_is_run_too(project, answers):
    body = "def mean(values):\n    return middle(values)"
    answers(
        [reply(f"from statistics import {name} as middle\n\n{body}") for name in ("mode", "mode", "fmean")]
    )
    repair = fixvote.fix("calc.py::mean", test=TEST, samples=3)
    assert [(fix.votes, fix.tests) for fix in repair.candidates] == [(1, "passed"), (2, "failed")]


def test_a_suspect_too_long_for_the_model_is_left_out(project, answers):
    def script(request, _):
        if BUGGY not in request.messages[-1].content:
            raise PromptTooLong("too long")
        return reply(RIGHT)

    project.write({"test_calc.py": "import calc\ncalc.spread([1])\n" + CHECK})
    answers(script)
    repair = fixvote.fix("calc.py::spread", "calc.py::mean", test=TEST, shots=0)
    assert repair.status == "verified"
    assert any("spread is too long" in note for note in repair.notes)
