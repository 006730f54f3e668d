"""With a failing test and a service: what it is told, what it may answer, and what is bought."""

import pytest

import fixvote
from fixvote.errors import PromptTooLong
from tests.support.fixing import BUGGY, PYTHON, RIGHT, TEST, UNITTEST, WRONG
from tests.support.models import reply

PYTEST = f"{PYTHON} -m pytest -q -p no:cacheprovider"


@pytest.fixture
def service(answers, monkeypatch):
    """The scripted model, under the name of a service. No request leaves the process."""
    monkeypatch.setenv("FIXVOTE_MODEL", "openai:scripted")
    monkeypatch.setenv("FIXVOTE_TEMPLATES", "false")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return answers


def text_of(request):
    return request.messages[-1].content


def waves(model):
    return [len(request.indices) for request in model.requests]


def test_the_prompt_holds_the_whole_test_the_values_and_the_code_in_use(project, service):
    padding = "".join(f"    step{n} = {n}\n" for n in range(30))
    files = {
        "rates.py": "def rate(n):\n    return n // 1234\n",
        "calc.py": "import rates\n\n\ndef fee(n, login):\n    base = n * 1013\n    return rates.rate(base)\n",
        "conftest.py": "import pytest\n\n\n@pytest.fixture\ndef amount():\n    return 6 * 707\n",
        "test_calc.py": "import calc\n\n\ndef wanted(n):\n    return n * 7919\n\n\n"
        f"def test_fee(amount):\n{padding}    login = {{'password': 'hunter' + '2x9'}}\n"
        "    got = calc.fee(amount, login)\n    assert got == wanted(amount)\n",
    }
    project.commit("Fees", files)
    model = service(["No idea."])
    fixvote.fix("calc.py::fee", test=PYTEST, samples=1)
    prompt = text_of(model.requests[0])
    for text in (
        "n // 1234",
        "n * 7919",
        "6 * 707",
        padding,
        "fee(n=4242, ",
        "base=4297146",
        "returned 3482",
    ):
        assert text in prompt
    assert "hunter2x9" not in prompt


def test_a_first_answer_that_is_right_is_the_only_one_bought(project, service):
    model = service([reply(RIGHT)])
    repair = fixvote.fix(test=TEST)
    assert (repair.status, waves(model), repair.precedents) == ("verified", [1], ())


def test_waves_grow_while_the_answers_differ(project, service):
    model = service(lambda _, index: reply(RIGHT if index == 9 else f"{WRONG} + {index}"))
    assert fixvote.fix("calc.py::mean", test=TEST, samples=8).status == "verified"
    votes = [
        len(request.indices) for request in model.requests if text_of(request) == text_of(model.requests[0])
    ]
    assert votes == [1, 1, 2, 4]


def test_one_wrong_answer_is_not_bought_again_and_again(project, service):
    model = service([reply(WRONG)])
    assert fixvote.fix(test=TEST).status == "no_fix"
    assert sum(waves(model)) == 6


def test_one_reply_changes_two_files_and_what_it_does_not_need_is_trimmed(project, service):
    files = {
        "parts.py": "def count(values):\n    return len(values)\n\n\n"
        "def add(values):\n    return sum(values)\n",
        "calc.py": "from parts import *\n\n\ndef mean(values):\n    return add(values) * count(values)\n",
    }
    project.commit("Parts", files | {"parts.py": files["parts.py"].replace("len(values)", "1")})
    count = "def count(values):\n    return len(values)"
    add, mean = "def add(values):\n    return 0 + sum(values)", files["calc.py"].replace(") *", ") /")
    service([reply(f"{mean}\n\n{count}\n\n{add}")])
    repair = fixvote.fix("calc.py::mean", test=TEST)
    assert (repair.status, [part.target.name for part in repair.parts]) == ("verified", ["mean", "count"])
    repair.apply()
    assert (project.path / "parts.py").read_text() == files["parts.py"]


def test_a_reply_may_fix_another_function_than_the_one_asked_about(project, service):
    count = "def count(values):\n    return len(values)"
    project.commit("Two", {"calc.py": f"{count} + 1\n\n\n{RIGHT.replace('len', 'count')}\n"})
    service([reply(count)])
    repair = fixvote.fix("calc.py::mean", test=TEST)
    assert (repair.status, repair.targets[0].name, repair.parts[0].votes) == ("verified", "count", 1)


def test_the_model_is_shown_what_it_asks_for(project, service):
    project.commit("Notes", {"notes.py": "def advice():\n    return 'divide by n'\n"})
    model = service(lambda request, _: reply(RIGHT) if "divide by n" in text_of(request) else "SHOW advice")
    repair = fixvote.fix(test=TEST)
    assert (repair.status, repair.rejected, waves(model)) == ("verified", {"asked_to_see": 1}, [1, 1])


def test_a_function_that_a_test_imports_is_added_to_its_module(project, service):
    test = "from calc import double\n\n\ndef test_double():\n    assert double(4) == 8\n"
    project.commit("Ask for more", {"test_calc.py": test})
    service([reply("def double(value):\n    return 2 * value")])
    repair = fixvote.fix(test=PYTEST)
    assert repair.status == "verified" and "+def double(value):" in repair.patch


def test_asking_has_a_bound(project, service):
    model = service(lambda _, index: f"SHOW name{index}")
    assert fixvote.fix(test=TEST).status == "no_fix"
    assert text_of(model.requests[-1]).count("is not in the project") == 3
    assert sum(waves(model)) < 10


def test_the_next_round_is_told_what_an_attempt_mended_and_broke(project, service):
    tests = (
        "import unittest, calc\n\nclass Test(unittest.TestCase):\n"
        "    def test_mean(self):\n        self.assertEqual(calc.mean([2, 4]), 3)\n"
        "    def test_zero(self):\n        self.assertEqual(calc.mean([0]), 0)\n"
    )
    project.commit("Tests", {"test_calc.py": tests})
    wrong = "def mean(values):\n    return max(values) - 1"
    model = service(lambda request, _: reply(RIGHT if "It broke" in text_of(request) else wrong))
    assert fixvote.fix(test=UNITTEST).status == "verified"
    told = text_of(model.requests[-1]).removeprefix(text_of(model.requests[0]))
    for text in (
        wrong,
        "mended: test_calc.Test.test_mean",
        "before: test_calc.Test.test_zero",
        "def test_zero",
    ):
        assert text in told


def test_a_briefing_shrinks_to_the_window(project, service):
    long = "def padding():\n" + "".join(f"    x{n} = {n}\n" for n in range(150))
    project.commit("Long", {"calc.py": f"{long}\n\n{BUGGY} or padding()\n"})

    def script(request, _):
        if "x149" in text_of(request):
            raise PromptTooLong("too long")
        return reply(RIGHT)

    service(script)
    repair = fixvote.fix("calc.py::mean", test=TEST)
    assert repair.status == "verified" and any("too long for the model" in note for note in repair.notes)


def test_a_cap_on_money_stops_the_buying(project, service):
    model = service(lambda _, index: reply(f"{WRONG} + {index}"))
    # A scripted reply costs 11, and is estimated at about 40.
    repair = fixvote.fix(test=TEST, price=(1e5, 1e5), max_cost=100)
    assert repair.reason == "budget" and "--max-cost" in repair.detail
    assert 0 < repair.cost == 11 * sum(waves(model)) <= 100


def test_a_cap_on_money_needs_prices(project):
    with pytest.raises(fixvote.BadInput, match="needs --price"):
        fixvote.fix(test=TEST, max_cost=1)
