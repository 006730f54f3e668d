import pytest

from fixvote.errors import BadInput
from fixvote.proof.guard.suites import Suites
from fixvote.runners.refusals import NotReproduced
from fixvote.source.targets import resolve_target
from fixvote.support.progress import SILENT
from tests.support.testing import CALC, PYTEST, SCRIPT, doing, edit, fix


def test_pytest_failure_and_verdicts(repo, start):
    later = "def test_later():\n    assert mean([0]) == 0\n"
    harness = start("pytest -x --tb=no", PYTEST | {"test_calc.py": PYTEST["test_calc.py"] + later})
    failure = harness.reproduce()
    assert failure.failing == ("test_calc.py::test_mean",)
    assert failure.test_source == "def test_mean():\n    assert mean([2, 4]) == 3"
    assert "assert 2.0 == 3" in failure.output
    verdict = harness.run(fix(repo))
    assert (verdict.outcome, verdict.mended) == ("passed", failure.failing)
    for statement in (
        "import os; os._exit(0)",
        "import os; xs == [0] and os._exit(0)",
        "__import__('pytest').skip()",
    ):
        assert harness.run(doing(repo, statement)).outcome == "failed", statement


def test_a_pipe_does_not_hide_the_failure(repo, start):
    files = {"test_calc.py": "import unittest, calc\nclass T(unittest.TestCase):\n"}
    files["test_calc.py"] += "    def test_mean(self):\n        self.assertEqual(calc.mean([2, 4]), 3)\n"
    files["test_calc.py"] += "    def test_other(self):\n        self.assertEqual(calc.mean([0]), 0)\n"
    harness = start("python -m unittest 2>&1 | cat", files | {"calc.py": CALC})
    assert harness.reproduce().failing == ("test_calc.T.test_mean",)
    assert harness.run(fix(repo)).outcome == "passed"
    verdict = harness.run(doing(repo, "return 3"))
    assert (verdict.mended, verdict.broken) == (("test_calc.T.test_mean",), ("test_calc.T.test_other",))


def test_a_script_shows_values_and_cannot_be_exited(repo, start):
    harness = start("python check.py", SCRIPT)
    assert harness.reproduce().output == "assert mean([2, 4]) == 3\nAssertionError: assert 2.0 == 3"
    for statement in ("import sys; sys.exit(0)", "import os; os._exit(0)", "raise SystemExit"):
        assert "ends the process" in harness.run(doing(repo, statement)).output
    assert harness.run(doing(repo, "xs or exit(2)")).outcome == "passed"


def test_candidates_of_equal_size_get_their_own_verdicts(repo, start):
    harness = start("python check.py", SCRIPT)
    outcomes = [harness.run(edit(repo, "+ 1)", f"+ {n})")).outcome for n in (0, 2, 0, 3)]
    assert outcomes == ["passed", "failed", "passed", "failed"]
    assert harness.run(fix(repo)).outcome == "passed"
    assert harness.run(()).outcome == "failed"


def test_only_code_that_runs_is_reached(repo, start):
    swallowing = "import calc\ntry: calc.mean([1])\nexcept Exception: pass\nassert False\n"
    harness = start("python check.py", SCRIPT | {"check.py": swallowing})
    assert harness.reaches(resolve_target("calc.py::mean", repo.path))
    assert not harness.reaches(resolve_target("calc.py::unused", repo.path))


@pytest.mark.parametrize(
    ("command", "files", "message"),
    [
        (f"echo '[ERROR] Failed to run {'a' * 300}: b could not be resolved'; false", {}, "b could not be"),
        ("no-such-runner", {}, "cannot run: .*not found"),
        ("python missing.py", {}, "can't open file"),
        ("python -m unittest", {}, "collects no test"),
        ("pytest", {}, "collects no test"),
        ("pip install -e . && pytest", {}, "would install the scratch copy"),
    ],
)
def test_a_command_that_runs_no_test_is_refused(start, command, files, message):
    with pytest.raises(BadInput, match=message):
        start(command, files).reproduce()


def test_an_import_error_inside_a_function_is_a_bug(start):
    harness = start("python check.py", SCRIPT | {"calc.py": "def mean(xs):\n    import statistic\n"})
    assert "No module named 'statistic'" in harness.reproduce().output


@pytest.mark.parametrize(("command", "reason"), [("true", "already_passing"), ("! mkdir {}/once", "flaky")])
def test_not_reproduced(start, granted, command, reason):
    with pytest.raises(NotReproduced) as caught:
        start(command.format(granted)).reproduce()
    assert caught.value.reason == reason


def test_junit_xml_must_show_the_failing_test_passing(repo, start):
    runner = (
        "import calc\nvalue = calc.mean([2, 4])\n"
        "inner = {3: '', None: '<skipped/>'}.get(value, f'<failure>expected 3, got {value}</failure>')\n"
        'case = f\'<testcase classname="T" name="mean">{inner}</testcase>\'\n'
        "open('report.xml', 'w').write(f'<testsuite>{case}</testsuite>')\n"
    )
    stale = '<testsuite><testcase name="old"><failure/></testcase></testsuite>'
    harness = start("python run.py", {"calc.py": CALC, "run.py": runner, "old.xml": stale})
    failure = harness.reproduce()
    assert (failure.failing, failure.output) == (("T.mean",), "expected 3, got 2.0")
    assert harness.run(doing(repo, "return None")).outcome == "failed"
    assert harness.run(fix(repo)).outcome == "passed"


def test_check_forgives_only_what_failed_already(repo, start):
    wide = (
        PYTEST["test_calc.py"]
        + "def test_old():\n    assert 0\ndef test_zero():\n    assert mean([0]) == 0\n"
    )
    harness = start("python check.py", SCRIPT | {"test_wide.py": wide}, check="pytest -x")
    harness.reproduce()
    suites = Suites(harness, SILENT, guard=True)
    guard = suites.test(fix(repo), None)
    assert (guard.broken, guard.guarded, guard.check_passed) == ((), 1, False)
    assert suites.test(doing(repo, "return 3"), None).broken == ("test_wide.py::test_zero",)


def test_a_check_that_cannot_run_is_refused_at_once(start):
    with pytest.raises(BadInput, match="no-such-runner"):
        start("python check.py", SCRIPT, check="no-such-runner").reproduce()


def test_going_on_from_a_partial_fix(repo, start):
    check = SCRIPT["check.py"] + "import calc\nassert calc.unused() == 2\n"
    harness = start("python check.py", SCRIPT | {"check.py": check})
    second = resolve_target("calc.py::unused", repo.path)
    assert not harness.reaches(second)
    assert "assert 1 == 2" in harness.reproduce(doing(repo, "pass")).output
    assert harness.reaches(second)


def test_a_statement_is_reached_if_it_runs(repo, start):
    rates = "A = 1; B = 2\nfor n in ():\n    pass\nclass C:\n    D = 4\n"
    files = {"rates.py": rates, "idle.py": "E = 5\n", "check.py": "import rates\nassert not rates.A\n"}
    harness = start("python check.py", files)
    harness.reproduce(edit(repo, "A = 1", "# moves the rest\nA = 3", "rates.py"))
    specs = ["rates.py:2", "rates.py:5", "idle.py:1"]
    assert [harness.reaches(resolve_target(spec, repo.path)) for spec in specs] == [True, True, False]


def test_a_failing_test_that_a_partial_fix_makes_vanish_is_still_due(repo, start):
    tests = (
        "import unittest, calc\nclass T(unittest.TestCase):\n    def test_b(self):\n        assert calc.B\n"
    )
    tests += "    if calc.A:\n        def test_a(self):\n            assert False\n"
    harness = start("python -m unittest", {"calc.py": "A = 1\nB = 0\n", "test_calc.py": tests})
    harness.reproduce()
    harness.reproduce(edit(repo, "A = 1", "A = 0"))
    assert harness.run(edit(repo, "A = 1\nB = 0", "A = 0\nB = 1")).failing == ("test_calc.T.test_a",)
