"""Ordinary test set-ups. In each, the fault is located and the right fix passes, warm and cold."""

import importlib.util

import pytest

from fixvote.locating.ranking import locate
from fixvote.runners import thresholds
from fixvote.runners.refusals import NotReproduced
from fixvote.runners.sifting import Entry
from fixvote.source.targets import resolve_target
from fixvote.support.progress import SILENT, NoteKeeper
from tests.support.testing import CALC, PYTEST, doing, edit, fix, needs

# With this many files, a function is not a suspect merely because there is nowhere else to look.
OTHERS = {f"other{n}.py": f"def helper{n}():\n    return {n}\n" for n in range(4)}
UNITTEST = "import unittest, calc\nfrom unittest import mock\nclass T(unittest.TestCase):\n"
MOCKED = "builtins.open io.open os.open os.write os.makedirs os.mkdir os.path.exists os.path.abspath os.lstat"
# Like Django's parallel runner, this keeps nothing in its result object and runs in a forked worker.
WORKER = """
import multiprocessing, sys, unittest
class Result(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.failures = self.errors = self.skipped = None
    def addFailure(self, test, error):
        self.shouldStop = True
def work(_):
    return unittest.defaultTestLoader.discover(".").run(Result()).shouldStop
sys.exit(multiprocessing.get_context("fork").Pool(1).map(work, [0])[0])
"""
TRACED = {
    "mocks": (
        "python -m unittest",
        UNITTEST
        + "".join(f"    @mock.patch('{name}')\n" for name in MOCKED.split())
        + "    def test_mean(self, *mocks):\n        import colorsys\n"
        "        self.assertEqual(calc.mean([2, 4]), 3)\n        assert not any(m.called for m in mocks)\n",
    ),
    "worker": (
        "python -m tests.run",
        UNITTEST + "    def test_it(self):\n        assert calc.mean([2, 4]) == 3\n",
    ),
    "xdist": ("pytest -p xdist.plugin -n 1", PYTEST["test_calc.py"]),
    "own environment": (
        "pytest",
        "import subprocess, sys\ndef test_it():\n"
        '    code = \'import os, cli; print(cli.VALUE, [n for n in os.environ if n[:2] in ("PY", "FI")])\'\n'
        "    assert subprocess.check_output([sys.executable, '-c', code], env={}) == b'3.0 []\\n'\n",
    ),
    "forked child": (
        "pytest",
        "import multiprocessing, calc\ndef test_it():\n"
        "    with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        "        assert pool.apply(calc.mean, [[2, 4]]) == 3\n",
    ),
    "shared fixture": (
        "pytest",
        "import pytest, calc\n@pytest.fixture(scope='module')\ndef value():\n    return calc.mean([2, 4])\n"
        "def test_first(value):\n    assert value\ndef test_second(value):\n    assert value == 3\n",
    ),
    "on import": ("pytest", "import cli\ndef test_it():\n    assert cli.VALUE == 3\n"),
    "set-up hook": (
        "python -m unittest",
        UNITTEST + "    def test_it(self):\n        pass\nclass U(T):\n"
        "    @classmethod\n    def setUpClass(cls):\n        assert calc.mean([2, 4]) == 3\n",
    ),
}


@pytest.fixture(autouse=True)
def warm_from_the_first_trial(monkeypatch):
    monkeypatch.setattr(thresholds, "COLD_AT_FIRST", 0)


def passes(harness, changes):
    """Warm wherever the set-up allows it, and then cold."""
    [warm] = harness.sift([Entry(changes, False)], confirm=False)
    return warm.outcome == harness.run(changes).outcome == "passed"


@pytest.mark.parametrize("setup", TRACED)
def test_the_fault_is_traced_and_its_fix_passes(repo, start, setup):
    if setup == "xdist" and not importlib.util.find_spec("xdist"):
        pytest.skip("needs pytest-xdist")
    command, test = TRACED[setup]
    files = {"calc.py": CALC, "cli.py": "import calc\nVALUE = calc.mean([2, 4])\n", "tests/run.py": WORKER}
    harness = start(command, OTHERS | files | {"test_calc.py": test}, timeout=120)
    first = next(s for s in locate(harness, harness.reproduce()) if not s.target.function.is_statement)
    assert (first.target.function.name, first.traced) == ("mean", True)
    assert harness.reaches(first.target)
    assert passes(harness, fix(repo))


def test_a_function_whose_result_an_earlier_test_cached_is_a_suspect(start):
    shop = "import functools\n@functools.cache\ndef rate():\n    return 9\n"
    shop += "def gross(n):\n    return n + rate()\n"
    tests = (
        "from shop import *\ndef test_a():\n    assert gross(0)\ndef test_b():\n    assert gross(1) == 3\n"
    )
    harness = start("pytest", OTHERS | {"shop.py": shop, "test_shop.py": tests})
    assert [s.target.function.name for s in locate(harness, harness.reproduce())] == ["gross", "rate"]


def test_describing_a_failure_does_not_call_the_code_again(start):
    shop = "CALLS = []\ndef count():\n    CALLS.append(1)\n    return len(CALLS)\n"
    tests = "import unittest, shop\nclass T(unittest.TestCase):\n"
    tests += "    def test_a(self):\n        assert shop.count() == 0\n"
    tests += "    def test_b(self):\n        assert shop.count() == 2\n"
    harness = start("python -m unittest", {"shop.py": shop, "test_shop.py": tests})
    assert harness.reproduce().failing == ("test_shop.T.test_a",)


def test_code_that_a_jit_compiles_is_reached(repo, start):
    jit = (
        "import inspect\ndef jit(function):\n    source = inspect.getsource(function)\n"
        "    assert 'raise' not in source, f'cannot compile {source}'\n    return function\n"
    )
    files = PYTEST | {"jit.py": jit, "calc.py": f"from jit import jit\n@jit\n{CALC}"}
    assert start("pytest", files).reaches(resolve_target("calc.py::mean", repo.path))


@pytest.mark.parametrize("command", ["pytest --doctest-modules --tb=no calc.py", "python -m doctest calc.py"])
def test_a_doctest_is_passed_by_fixing_the_code_and_not_the_example(repo, start, command):
    documented = CALC.replace(":\n", ':\n    """Mean.\n\n    >>> mean([2, 4])\n    3.0\n    """\n', 1)
    harness = start(command, OTHERS | {"calc.py": documented})
    failure = harness.reproduce()
    assert "3.0" in failure.output and "2.0" in failure.output
    assert harness.reaches(locate(harness, failure)[0].target)
    assert passes(harness, fix(repo))
    assert "doctest" in harness.run(edit(repo, "3.0", "2.0")).output


def test_only_the_last_try_of_a_rerun_test_counts(repo, start):
    plugin = """
from _pytest.runner import runtestprotocol
def pytest_runtest_protocol(item, nextitem):
    for tries_left in (1, 0):
        for report in runtestprotocol(item, nextitem=nextitem, log=False):
            if report.failed and tries_left:
                report.outcome = "rerun"
            item.ihook.pytest_runtest_logreport(report=report)
            if report.outcome == "rerun":
                break
        else:
            return True
"""
    settles = "TRIES = []\ndef test_settles():\n    TRIES.append(1)\n    assert len(TRIES) > 1\n"
    harness = start("pytest", PYTEST | {"conftest.py": plugin, "test_a.py": settles})
    failure = harness.reproduce()
    assert failure.failing == ("test_calc.py::test_mean",) and "TRIES" not in failure.output
    assert passes(harness, fix(repo))


def test_a_case_may_be_renamed_by_the_fix_but_not_removed(repo, start):
    tests = "import pytest, calc\n@pytest.mark.parametrize('size', calc.SIZES)\n"
    tests += "def test_size(size):\n    assert size == size.strip()\n"
    harness = start("pytest -x", {"calc.py": "SIZES = ['s', 'm ', 'l']\n", "test_calc.py": tests})
    failing = harness.reproduce().failing
    verdict = harness.run(edit(repo, "'m '", "'m'"))
    assert (verdict.outcome, verdict.mended) == ("passed", failing)
    assert passes(harness, edit(repo, "'m '", "'m'"))
    assert harness.run(edit(repo, "'m ', ", "")).outcome == "failed"


def test_a_failed_hook_need_not_be_reported_as_passed(repo, start):
    runner = """
import calc
hook = '<testcase classname="cart" name="&quot;after all&quot; hook"><failure>wrong</failure></testcase>'
cases = '<testcase classname="cart" name="adds"/>' + hook * (calc.mean([2, 4]) != 3)
open("report.xml", "w").write(f"<testsuite>{cases}</testsuite>")
"""
    harness = start("python run.py", {"calc.py": CALC, "run.py": runner})
    assert passes(harness, fix(repo))


THRESHOLD = """
def pytest_sessionfinish(session):
    print("\\nFAIL Required test coverage of 90% not reached. Total coverage: 50.00%")
    session.exitstatus = 1
"""


def test_the_tests_decide_where_a_coverage_threshold_is_missed(repo, start):
    progress = NoteKeeper(SILENT)
    harness = start("pytest", PYTEST | {"conftest.py": THRESHOLD}, progress=progress)
    assert harness.run(doing(repo, "return 4")).outcome == "failed"
    assert passes(harness, fix(repo))
    assert any("coverage threshold" in note for note in progress.notes)
    assert start("pytest && false").run(fix(repo)).outcome == "failed"
    with pytest.raises(NotReproduced, match="fails only on a coverage threshold"):
        harness.reproduce(fix(repo))


@needs("node")
def test_a_syntax_error_is_a_bug_only_if_a_function_throws_it(start):
    test = {"test.js": "require('./calc').read('[1]');\n"}
    read = "exports.read = function (text) {\n  return JSON.parse(text.slice(1));\n};\n"
    assert "SyntaxError" in start("node test.js", test | {"calc.js": read}).reproduce().output
    assert not start("node test.js").reproduce().is_early
    assert start("node test.js", {"calc.js": read.replace("1))", "1)")}).reproduce().is_early


def test_a_source_file_that_is_named_like_a_test_is_a_suspect(start):
    tests = "from ab_test import mean\nfrom data_test import XS\ndef test_it():\n    assert mean(XS()) == 3\n"
    data = "def XS():\n    return [2, 4]\ndef test_xs():\n    assert XS()\n"
    harness = start("pytest", {"ab_test.py": CALC, "data_test.py": data, "test_ab.py": tests})
    assert [s.target.function.name for s in locate(harness, harness.reproduce())] == ["mean"]


def test_rust_below_an_inline_test_module_is_a_suspect(start):
    rust = "#[cfg(test)]\nmod tests {\n    fn two() -> u32 { 2 }\n    #[test]\n    fn adds() {\n"
    rust += "        assert_eq!(super::total(two()), 3);\n    }\n}\npub fn total(a: u32) -> u32 {\n    a\n}\n"
    harness = start("echo panicked at src/lib.rs:6:9; false", {"src/lib.rs": rust})
    assert [s.target.function.name for s in locate(harness, harness.reproduce())] == ["total"]


@needs("cc")
def test_a_compilers_warning_is_no_stack_trace(start):
    calc = "int idle(int a) {\n    int expected;\n    return a;\n}\nint one(void) { return 2; }\n"
    test = '#include <assert.h>\n#include "calc.c"\nint main(void) {\n    assert(one() == 1);\n}\n'
    failure = start("cc -Wall test.c && ./a.out", {"calc.c": calc, "test.c": test}, timeout=120).reproduce()
    assert failure.traces == ((("test.c", 4),),) and "expected" not in failure.output


def test_a_package_with_a_vitest_setup_file_lies_inside_the_copy(start):
    files = {
        ".gitignore": "node_modules\n",
        "vitest.config.js": "export default { test: { setupFiles: ['@dom/matchers/vitest'] } };\n",
        "node_modules/@dom/matchers/vitest.js": "",
        "node_modules/@dom/other/index.js": "",
    }
    command = "test -f node_modules/@dom/matchers/vitest.js && find node_modules -type l; false"
    assert start(command, files).reproduce().output == "node_modules/@dom/other"
