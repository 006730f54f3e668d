"""What is shown when no fix is found, and what is left out when one is."""

import json
import re
import shutil
import time

import pytest

from tests.support.fixing import CALC, PYTHON, RIGHT, TEST, UNITTEST, WRONG
from tests.support.models import reply

FEE = "def fee(amount, rate):\n    base = amount * rate\n    return base + 40\n"
CHECK = "assert fee(37, 3) == 88231"
SCRIPT = f"from shop import fee\n\n{CHECK}\n"
RUN_SCRIPT = f"{PYTHON} test_shop.py"
SUITES = {
    f"{PYTHON} -m pytest": f"from shop import fee\n\ndef test_fee():\n    {CHECK}\n",
    UNITTEST: "import unittest\nfrom shop import fee\n\nclass Test(unittest.TestCase):\n"
    "    def test_fee(self):\n        self.assertEqual(fee(37, 3), 88231)\n",
    RUN_SCRIPT: SCRIPT,
}


@pytest.fixture
def shop(repo, monkeypatch):
    repo.commit("Add the fee", {"shop.py": FEE, "test_shop.py": SCRIPT})
    monkeypatch.chdir(repo.path)
    return repo


@pytest.fixture
def missing(answers, cli):
    """Runs a search whose only candidate fails. Returns the result, and what the user saw."""

    def run(test, *flags, script=None):
        answers(script or [reply(FEE.replace("+ 40", "- 41"))])
        _, out, err = cli("fix", "--test", test, "--json", *flags)
        return json.loads(out), err

    return run


@pytest.mark.parametrize("test", SUITES, ids=["pytest", "unittest", "script"])
def test_a_miss_shows_the_assertion_the_lines_and_their_values(shop, missing, test):
    shop.commit("Test it", {"test_shop.py": SUITES[test]})
    result, shown = missing(test)
    for part in ("88231", "test_shop.py:", "3 | return base + 40", "amount=37, rate=3", "base=111"):
        assert part in shown
    assert "reading the values" in shown
    assert "Next: mend it by hand, starting at shop.py:" in shown
    assert "- 41" not in shown and "--max-time" not in shown
    assert [fix["tests"] for fix in result["candidates"]] == ["failed"]
    assert "88231" in result["miss"]["assertion"] and "base=111" in result["miss"]["lines"][0]["values"][-1]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_another_language_gets_all_but_the_values(shop, missing):
    code = "function fee(a) {\n  return a + 40;\n}\nmodule.exports = { fee };\n"
    check = "const { fee } = require('./shop');\nrequire('assert').equal(fee(1), 88231);\n"
    shop.commit("Port", {"shop.py": None, "test_shop.py": None, "shop.js": code, "shop.test.js": check})
    result, shown = missing("node shop.test.js")
    assert "88231" in shown and "2 | return a + 40;" in shown
    assert not any(line["values"] for line in result["miss"]["lines"])


def test_a_miss_shows_the_change_that_broke_it(shop, missing):
    tests = "from shop import fee\n\ndef test_old():\n    assert fee(1, 1) == 41\n"
    shop.commit("Test it", {"test_shop.py": tests})
    new = "\ndef test_new():\n    assert fee(1, 2) == 156\n"
    shop.write({"shop.py": FEE.replace("40", "77 * rate"), "test_shop.py": tests + new})
    result, shown = missing(f"{PYTHON} -m pytest")
    assert "The change that broke it" in shown
    assert "was | return base + 40\n    now | return base + 77 * rate" in shown
    assert result["miss"]["next_step"].endswith("at shop.py:3 so that it also suits test_shop.py::test_old")


@pytest.mark.parametrize("model", ["local:scripted", "openai:scripted"])
def test_the_values_are_there_when_time_runs_out(shop, missing, model):
    flags = "--max-time", "10", "--model", model
    result, shown = missing(RUN_SCRIPT, *flags, script=lambda *_: time.sleep(11) or reply(FEE))
    assert result["reason"] == "budget" and "base=111" in shown
    # A service's first answer is likely to be right, and a small model's is not.
    assert ("Next: raise --max-time" in shown) == model.startswith("openai")


def test_secrets_and_control_characters_are_not_shown(shop, missing):
    secret = "vK3x9Qm2Lp7Zt4Rw8Yb"
    code = FEE.replace("    return", "    held = open('.env').read().split('=')[1]\n    return")
    check = SCRIPT.replace("88231", "88231, '\\x1b[2J\\x07' + open('.env').read().split('=')[1]")
    shop.commit("Read it", {"shop.py": code, "test_shop.py": check, ".env": f"API_TOKEN={secret}"})
    result, shown = missing(RUN_SCRIPT)
    assert "held=" in shown and not re.search("[\x1b\x07]", shown)
    assert secret not in shown + json.dumps(result)


def test_a_quick_fix_spends_no_run_on_the_values(repo, cli, monkeypatch):
    repo.commit("Add the fee", {"shop.py": FEE, "test_shop.py": SCRIPT.replace("88231", "151")})
    repo.write({"shop.py": FEE.replace("+", "-")})
    monkeypatch.chdir(repo.path)
    status, _, shown = cli("fix", "--test", RUN_SCRIPT, "--model", "none")
    assert status == 0 and "reading the values" not in shown


def test_a_good_patch_is_shown_without_failed_runners_up(project, answers, cli):
    answers([reply(WRONG), reply(WRONG), reply(RIGHT)])
    _, out, shown = cli("fix", "--test", TEST, "--json")
    result = json.loads(out)
    assert (result["miss"], [fix["tests"] for fix in result["candidates"]]) == (None, ["passed", "failed"])
    assert "Runners-up" not in shown
    assert cli("apply", "--candidate", "2")[0] == 0 and WRONG in (project.path / "calc.py").read_text()


def test_a_runner_up_that_is_a_revert_says_so(project, answers, cli):
    project.commit("Mend", {"calc.py": f"{RIGHT}\n"})
    added = "    count = len(values) + 1\n    values = [sum(values) / count] * count\n"
    code = RIGHT.replace("    return", f"{added}    return")
    project.write({"calc.py": f"{code}\n"})
    answers([reply(code.replace(" + 1", ""))])
    status, _, shown = cli("fix", "--test", TEST)
    assert status == 0 and re.search(r"2\. your edit taken back.*, passed, but is a revert: it ", shown)


def test_locate_fits_on_one_screen(project, cli):
    body = "    values = list(values)\n" * 4 + f"    return values  # {'long ' * 30}\n"
    steps = "".join(f"def step{n}(values):\n{body}\n" for n in range(12))
    calls = "".join(f"    values = step{n}(values)\n" for n in range(12))
    project.commit("Grow", {"calc.py": steps + CALC.replace("    return sum", f"{calls}    return sum")})
    rows = cli("locate", "--test", TEST)[1].splitlines()
    assert len(rows) <= 20 and max(map(len, rows)) <= 80 and "more; --json" in rows[-1]
