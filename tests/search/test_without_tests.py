"""The library, without tests to run."""

import time

import pytest

import fixvote
from fixvote.errors import ModelFailed, PromptTooLong
from fixvote.models.protocol import Reply
from tests.support.fixing import BUGGY, CALC, OTHER, RIGHT, WRONG
from tests.support.models import reply


def test_the_majority_wins_and_nothing_is_printed_or_written(project, answers, capfd):
    answers([reply(WRONG), reply(RIGHT, "Divide by the count"), reply(RIGHT, "Divide by the count")])
    repair = fixvote.fix("calc.py::mean", all_samples=True)
    assert (repair.status, repair.message, repair.samples) == ("unverified", "Divide by the count", 30)
    assert [(fix.votes, fix.tests) for fix in repair.candidates] == [(20, "not_run"), (10, "not_run")]
    assert not repair.scattered
    assert capfd.readouterr() == ("", "")
    assert project.git("status", "--porcelain") == ""
    project.git("apply", stdin=repair.patch.encode())
    assert (project.path / "calc.py").read_text() == CALC.replace(BUGGY, RIGHT)


def test_drawing_stops_once_the_leader_is_clear(project, answers):
    answers([reply(RIGHT)])
    assert fixvote.fix("calc.py::mean").samples == 8


def test_a_split_vote_draws_everything(project, answers):
    answers([reply(RIGHT), reply(WRONG)])
    assert fixvote.fix("calc.py::mean").samples == 30


def test_unchanged_unparsable_and_cut_off_samples_get_no_vote(project, answers):
    texts = [reply(BUGGY), reply("def mean(values):\n    return sum(values"), reply(WRONG), reply(RIGHT)]
    answers(lambda _, index: Reply(index, texts[index], "length" if index == 2 else "stop"))
    repair = fixvote.fix("calc.py::mean", samples=4)
    assert repair.rejected == {"unchanged": 1, "unparsable": 1, "cut_off": 1}
    assert [fix.votes for fix in repair.candidates] == [1]
    assert repair.scattered


def test_no_usable_sample_is_no_fix(project, answers):
    answers([reply(BUGGY)])
    repair = fixvote.fix("calc.py::mean")
    assert (repair.status, repair.reason, repair.patch) == ("no_fix", "no_candidate", None)
    with pytest.raises(fixvote.BadInput, match="no patch"):
        repair.apply()


def test_past_fixes_reach_the_prompt_and_are_cited(project, answers):
    before = "def total(values):\n    return sum(values) + 1\n"
    project.commit("Add total", {"sums.py": before})
    commit = project.commit("Fix total being one too high", {"sums.py": before.replace(" + 1", "")})
    model = answers([reply(RIGHT)])
    repair = fixvote.fix("calc.py::mean", hint="look at the divisor")
    assert repair.precedents[0].commit == commit
    assert len(repair.precedents) == 8
    *_, example, question = model.requests[0].messages
    assert example.content.startswith("Fix total being one too high")
    assert "look at the divisor" in question.content


def test_two_targets_make_one_patch(project, answers):
    spread = "def spread(values):\n    return abs(max(values) - min(values))"
    answers(lambda request, _: reply(RIGHT if BUGGY in request.messages[-1].content else spread))
    fixvote.fix("calc.py::mean", "calc.py::spread").apply()
    text = (project.path / "calc.py").read_text()
    assert RIGHT in text
    assert spread in text


def test_examples_are_dropped_when_the_model_finds_the_prompt_too_long(project, answers):
    def script(request, _):
        if len(request.messages) > 8:
            raise PromptTooLong("too long")
        return reply(RIGHT)

    answers(script)
    repair = fixvote.fix("calc.py::mean")
    assert (repair.status, len(repair.precedents)) == ("unverified", 3)
    assert any("too long for the model" in note for note in repair.notes)


def test_a_function_too_long_for_the_model_is_bad_input(project, answers):
    def script(*_):
        raise PromptTooLong("9,000 tokens, of 8,192")

    answers(script)
    with pytest.raises(fixvote.BadInput, match=r"function is too long.*8,192"):
        fixvote.fix("calc.py::mean")


@pytest.mark.parametrize("survivors", [0, 3])
def test_samples_in_hand_survive_a_model_that_dies(project, answers, survivors):
    def script(_, index):
        if index >= survivors:
            raise ModelFailed("the service went away")
        return reply(RIGHT)

    answers(script)
    if not survivors:
        with pytest.raises(ModelFailed):
            fixvote.fix("calc.py::mean")
        return
    repair = fixvote.fix("calc.py::mean")
    assert (repair.status, repair.reason, repair.samples) == ("unverified", "model_failed", 3)
    assert any("3 of the 30" in note for note in repair.notes)


def test_a_token_budget_stops_the_run_and_prices_give_a_cost(project, answers):
    answers([reply(RIGHT), reply(WRONG), reply(OTHER)])
    repair = fixvote.fix("calc.py::mean", shots=0, token_budget=1_000, price=(2, 10))
    assert repair.reason == "budget"
    assert 500 < repair.usage.prompt_tokens + repair.usage.completion_tokens <= 1_000
    assert repair.cost == pytest.approx(repair.samples * (100 * 2 + 10 * 10) / 1e6)


def test_the_time_limit_ends_a_stalled_model_with_the_best_so_far(project, answers):
    release = []

    def script(_, index):
        while index == 2 and not release:
            time.sleep(0.01)
        return reply(RIGHT)

    answers(script)
    try:
        repair = fixvote.fix("calc.py::mean", shots=0, max_time=3)
    finally:
        release.append(True)
    assert (repair.status, repair.reason, repair.samples) == ("unverified", "budget", 2)


def test_a_repeated_bug_is_fixed_with_no_model(project):
    before = "def average(marks):\n    return sum(marks) / (len(marks) + 1)\n"
    project.commit("Add average", {"marks.py": before})
    commit = project.commit("Fix average", {"marks.py": before.replace("(len(marks) + 1)", "len(marks)")})
    repair = fixvote.fix("calc.py::mean", model="none")
    best = repair.candidates[0]
    assert (repair.status, repair.samples, best.votes) == ("unverified", 0, 0)
    assert commit in best.replayed_from
    assert "+    return sum(values) / len(values)\n" in repair.patch


def test_a_replay_that_brings_a_name_that_the_file_lacks_gets_a_note(project):
    before = "def average(marks):\n    return sum(marks) / (len(marks) + 1)\n"
    project.commit("Add average", {"marks.py": before})
    after = before.replace("(len(marks) + 1)", "abs(size_of(marks))")
    project.commit("Fix average", {"marks.py": after})
    repair = fixvote.fix("calc.py::mean", model="none")
    assert "abs(size_of(values))" in repair.patch
    assert [note for note in repair.notes if "the patch uses" in note] == [
        "the patch uses size_of, which is new to calc.py; check that it exists"
    ]


def test_no_model_and_no_evidence_is_no_fix(project):
    assert fixvote.fix("calc.py::spread", model="none").status == "no_fix"


def test_a_candidate_that_the_encoding_cannot_hold_is_passed_over(project, answers):
    project.write({"calc.py": f"# coding: latin-1\n# café\n{CALC}".encode("latin-1")})
    foreign = reply('def mean(values):\n    return "平均"')
    answers([foreign, foreign, reply(RIGHT)])
    repair = fixvote.fix("calc.py::mean", samples=3)
    assert [fix.votes for fix in repair.candidates] == [1]
    project.git("apply", stdin=repair.patch.encode())
