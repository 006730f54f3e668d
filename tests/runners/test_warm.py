"""Warm trials must give the verdicts that cold ones would."""

import glob
import os
import shutil
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from fixvote.runners import thresholds
from fixvote.runners.sifting import Entry
from fixvote.runners.workbench import OutOfTime
from fixvote.support.progress import SILENT, NoteKeeper
from fixvote.support.storage import cache_folder
from tests.support.testing import CALC, PYTEST, doing, edit, fix, snapshot

UNITTEST = {
    "calc.py": CALC,
    "test_calc.py": "import unittest, calc\nclass T(unittest.TestCase):\n"
    "    def test_zero(self): self.assertEqual(calc.mean([0]), 0)\n"
    "    def test_mean(self): self.assertEqual(calc.mean([2, 4]), 3)\n",
}
THREE_TESTS = """from calc import *
def test_zero(): assert mean([0]) == 0
def test_pair(): assert mean([2, 4]) == 3
def test_one(): assert mean([5]) == 5
"""


class Warm:
    """A harness whose cold runs are counted."""

    def __init__(self, harness, notes):
        self.harness, self.notes, self.cold_runs = harness, notes, 0
        self.failure, run = harness.reproduce(), harness.run

        def counted(*arguments, **options):
            self.cold_runs += 1
            return run(*arguments, **options)

        harness.run = counted

    def verdicts(self, *candidates, long_shot=False, confirm=False):
        entries = (Entry(changes, long_shot) for changes in candidates)
        verdicts = zip(self.harness.sift(entries, confirm=confirm), candidates, strict=True)
        return [self.harness.confirm(changes) if each.is_unconfirmed else each for each, changes in verdicts]

    def outcomes(self, *candidates, **options):
        return [verdict.outcome for verdict in self.verdicts(*candidates, **options)]


@pytest.fixture
def warm(start, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setattr(thresholds, "COLD_AT_FIRST", 0)
    monkeypatch.setattr(thresholds, "MOST_LANES", 1)

    def warm(command, files, **options):
        progress = NoteKeeper(SILENT)
        files = {name: textwrap.dedent(text) for name, text in files.items()}
        return Warm(start(command, files, progress=progress, **options), progress.notes)

    return warm


def wrong(repo, number=2):
    return edit(repo, "+ 1)", f"+ {number})")


@pytest.mark.parametrize(("command", "files"), [("pytest -x", PYTEST), ("python -m unittest", UNITTEST)])
def test_failures_are_warm_and_a_pass_is_run_cold(repo, warm, command, files):
    tests = warm(command, files)
    before = snapshot(repo.path)
    first, second = tests.verdicts(wrong(repo, 2), wrong(repo, 4), confirm=True)
    assert (first.outcome, first.failing) == ("failed", tests.failure.failing)
    assert "1.5" in first.output and "1.0" in second.output and tests.cold_runs == 0
    assert tests.outcomes(fix(repo), confirm=True) == ["passed"] and tests.cold_runs == 1
    assert first.output == tests.harness.run(wrong(repo, 2)).output
    assert snapshot(repo.path) == before and not tests.notes


def test_the_process_starts_once_and_cold_turns_that_off(repo, warm, granted):
    counting = PYTEST | {"conftest.py": f"print(end='x', file=open('{granted}/starts', 'a'))"}
    for cold, starts in ((False, 1), (True, 3)):
        tests = warm("pytest", counting, cold=cold)
        (granted / "starts").unlink()
        assert tests.outcomes(wrong(repo), wrong(repo, 3), fix(repo)) == ["failed", "failed", "passed"]
        assert (granted / "starts").read_text() == "x" * starts
        assert tests.harness.trial_seconds > 0


def test_partial_fixes_and_broken_tests_are_told(repo, warm):
    tests = warm("pytest", {"calc.py": CALC, "test_calc.py": THREE_TESTS})
    hopeless, partial, harmful, again = tests.verdicts(
        wrong(repo),
        edit(repo, "return sum", "return 5 if xs == [5] else sum"),
        doing(repo, "if xs == [0]: return 1"),
        doing(repo, "if xs == [0]: return 2"),
    )
    assert (hopeless.mended, hopeless.missing) == ((), ("test_calc.py::test_zero",))
    assert (partial.mended, partial.failing) == (("test_calc.py::test_one",), ("test_calc.py::test_pair",))
    assert not partial.broken and not partial.missing
    assert harmful.broken == again.broken == ("test_calc.py::test_zero",) and len(harmful.mended) == 2
    assert tests.cold_runs == 0


# In each, changing 2 to 3 mends `assert value() == 3`.
ON_IMPORT = {
    "constant": "N = 2\ndef value(): return N",
    "table": "def make(): return 2\nTABLE = [make()]\ndef value(): return TABLE[0]",
    "default": "def value(n=2): return n",
    "cache": "import functools\n@functools.lru_cache()\ndef value(): return 2\nvalue()",
    "decorator": "def add(f):\n    n = 2\n    return lambda: f() + n\n@add\ndef value(): return 0",
    "closure": "def add(f):\n    def inner(): return f() + 2\n    return inner\n@add\ndef value(): return 0",
    "docstring": "def f():\n    '2'\ndef value():\n    f()\n    return int(f.__doc__)",
    "annotation": "def f(x: 2): pass\ndef value(): return f.__annotations__['x']",
    "generator": "def numbers():\n    while True: yield 2\nG = numbers()\ndef value(): return next(G)",
    "compiled anew": "import inspect\ndef f(): return 2\nS = {}\n"
    "exec(inspect.getsource(f), S)\nvalue = S['f']",
    "private name": "class B:\n    def f(self): return 0\nclass A(B):\n    __n = 0\n"
    "    def f(self): return super().f() + self.__n + 2\nvalue = A().f",
    "lambdas on one line": "a, value = (lambda: 0), (lambda: 2)",
}


@pytest.mark.parametrize("name", ON_IMPORT)
def test_code_that_runs_on_import_gets_true_verdicts_warm(repo, warm, name):
    check = "import unittest\nfrom calc import value\nclass T(unittest.TestCase):\n"
    check += "    def test(self): self.assertEqual(value(), 3)\n"
    tests = warm("python -m unittest", {"calc.py": ON_IMPORT[name] + "\n", "test_calc.py": check})
    verdicts = tests.verdicts(*(edit(repo, "2", number) for number in "435"))
    assert [verdict.outcome for verdict in verdicts] == ["failed", "passed", "failed"]
    assert "5 != 3" in verdicts[2].output and tests.cold_runs == 0


def test_new_imports_and_test_ids_made_from_the_code(repo, warm):
    check = (
        "import pytest, calc\n@pytest.mark.parametrize('n', [calc.mean([2, 4])])\ndef test(n): assert n == 3"
    )
    tests = warm("pytest", {"calc.py": CALC, "test_calc.py": check})
    importing = edit(repo, CALC, "import statistics\ndef mean(xs): return statistics.mean(xs)\n")
    assert tests.outcomes(wrong(repo), importing, fix(repo)) == ["failed", "passed", "passed"]
    assert tests.cold_runs == 0
    assert tests.outcomes(edit(repo, "return sum", "return ((sum")) == ["failed"]


def test_a_fork_that_imports_collects_other_tests_only_for_a_candidate_that_mends(repo, warm, granted):
    other = f"import calc\nopen('{granted}/n', 'a').write('x')\ndef test(): assert calc.unused() == 1\n"
    check = "import calc, pytest\nclass TestA:\n    @pytest.mark.parametrize('n', [3])\n"
    check += "    def test(self, n): assert calc.MEAN == n\n"
    tests = warm(
        "pytest", {"calc.py": CALC + "MEAN = mean([2, 4])\n", "test_a.py": check, "test_z.py": other}
    )
    (granted / "n").write_text("")
    assert tests.outcomes(wrong(repo), wrong(repo, 3)) == ["failed", "failed"]
    assert (granted / "n").read_text() == "x"  # by the server that forks before the first test
    harmful, right = tests.verdicts(
        edit(repo, "return 1\nMEAN = mean([2, 4])", "return 2\nMEAN = 3"), fix(repo)
    )
    assert (harmful.mended, harmful.broken) == (("test_a.py::TestA::test[3]",), ("test_z.py::test",))
    assert right.outcome == "passed" and tests.cold_runs == 0


def test_lines_below_a_longer_candidate_keep_their_numbers(repo, warm):
    calc = "def mean(xs):\n    return share(xs, 1)\n\ndef share(xs, n):\n    return sum(xs) / (len(xs) + n)\n"
    tests = warm("pytest", PYTEST | {"calc.py": calc})
    changes = edit(repo, "return share(xs, 1)", "n = 2\n    n = -n\n    return share(xs, n)")
    _, verdict = tests.verdicts(changes, changes, confirm=True)
    assert "calc.py: return sum(xs) / (len(xs) + n)" in verdict.output and tests.cold_runs == 1


@pytest.mark.parametrize(
    ("conftest", "why"),
    [
        (
            "import threading, time; threading.Thread(target=time.sleep, args=[99], daemon=True).start()",
            "thread",
        ),
        ("import socket; pair = socket.socketpair()", "connection"),
        ("import pytest; pytest.register_assert_rewrite('calc')", "usual way"),
    ],
)
def test_what_cannot_be_forked_runs_cold_with_a_note(repo, warm, conftest, why):
    calc = CALC.replace("    return sum", "    assert xs\n    return sum")
    tests = warm("pytest", PYTEST | {"calc.py": calc, "conftest.py": conftest})
    assert tests.outcomes(wrong(repo), fix(repo)) == ["failed", "passed"] and tests.cold_runs == 2
    assert len(tests.notes) == 1 and why in tests.notes[0]


def test_a_thread_that_the_changed_file_starts_is_started_in_each_fork(repo, warm):
    pool = (
        "from concurrent.futures import ThreadPoolExecutor\nPOOL = ThreadPoolExecutor(1)\nPOOL.submit(int)\n"
    )
    check = "from calc import *\ndef test(): assert POOL.submit(mean, [2, 4]).result() == 3\n"
    tests = warm("pytest", {"calc.py": pool + CALC, "test_calc.py": check})
    assert tests.outcomes(wrong(repo), fix(repo)) == ["failed", "passed"] and tests.cold_runs == 0


@pytest.mark.parametrize(
    "second",
    [
        "assert calc.mean(SEEN) == 3",
        "assert calc.mean([2, 4]) == len(SEEN) + 1",
        "assert calc.mean([2, 4]) == 3\n    assert SEEN",  # only a fix gets as far as the dependence
    ],
)
def test_a_test_that_needs_the_one_before_it(repo, warm, second):
    check = f"import calc\nSEEN = []\ndef test_a(): SEEN.extend([2, 4])\ndef test_b():\n    {second}\n"
    tests = warm("pytest", {"calc.py": CALC, "test_calc.py": check})
    assert tests.outcomes(wrong(repo), fix(repo), confirm=True) == ["failed", "passed"]
    cold_runs = tests.cold_runs
    assert tests.outcomes(wrong(repo, 3), doing(repo, "pass")) == ["failed", "passed"]
    assert tests.cold_runs == cold_runs


def test_a_test_that_fails_only_in_a_fork_ends_the_warm_trials(repo, warm):
    check = "import calc, os\nPID = os.getpid()\ndef test():\n    assert calc.mean([2, 4]) == 3\n"
    tests = warm("pytest", {"calc.py": CALC, "test_calc.py": check + "    assert os.getpid() == PID\n"})
    assert tests.outcomes(fix(repo), doing(repo, "pass"), doing(repo, "0"), confirm=True) == ["passed"] * 3
    assert "failed in a fork" in tests.notes[0]


def test_one_trial_leaves_nothing_for_the_next(repo, warm):
    check = """
        import calc, os, random, tempfile
        random.seed(1)
        DATA, SEEN = open("calc.py"), []
        def test(tmp_path):
            assert DATA.read() and not SEEN and random.random() == random.Random(1).random()
            SEEN.append(1)
            assert calc.mean([2, 4]) == 3
        """
    tests = warm("pytest", {"calc.py": CALC, "test_calc.py": check})
    leaving = doing(repo, "import os, tempfile; os.mkdir('made'); os.mkdir(tempfile.gettempdir() + '/made')")
    assert tests.outcomes(leaving, leaving, fix(repo)) == ["passed"] * 3 and tests.cold_runs == 0


def test_subprocesses_and_late_imports_see_the_candidate(repo, warm):
    check = """
        import subprocess, sys
        def test():
            import calc
            code = "import calc; print(calc.mean([2, 4]))"
            printed = subprocess.check_output([sys.executable, "-c", code])
            assert (calc.mean([2, 4]), float(printed)) == (3, 3)
        """
    tests = warm("pytest", {"calc.py": CALC, "test_calc.py": check})
    assert tests.outcomes(wrong(repo), fix(repo)) == ["failed", "passed"] and tests.cold_runs == 0


@pytest.mark.parametrize(
    "step",
    [
        "cp calc.py made.py",
        "python -c 'import calc; print(\"mean = lambda _:\", calc.mean([2, 4]))' > made.py",
    ],
)
def test_an_earlier_step_of_the_command_that_uses_the_code(repo, warm, step):
    files = {"calc.py": CALC, "test_calc.py": PYTEST["test_calc.py"].replace("calc", "made")}
    tests = warm(f"{step} && python -B -m pytest", files)
    assert tests.outcomes(wrong(repo), fix(repo)) == ["failed", "passed"] and tests.notes


def test_unruly_candidates_fail_and_the_next_still_runs(repo, warm):
    tests = warm("pytest -s", PYTEST, memory_mb=300)
    for statement, outcome in [
        ("while True: pass", "timeout"),
        ("10**10**10", "timeout"),
        ("__import__('time').sleep(600)", "timeout"),
        ("xs = b'x' * 400_000_000; __import__('time').sleep(60)", "failed"),
        ("while True: print('x' * 1_000_000)", "failed"),
        ("input()", "failed"),
        ("__import__('sys').exit(0)", "failed"),
        ("__import__('os')._exit(0)", "failed"),
        ("__import__('pytest').skip()", "failed"),
    ]:
        is_hang = outcome == "timeout"
        assert tests.outcomes(doing(repo, statement), long_shot=is_hang, confirm=True) == [outcome], statement
    cold_runs = tests.cold_runs
    assert tests.outcomes(fix(repo)) == ["passed"] and tests.cold_runs == cold_runs


def test_a_helper_that_ends_after_its_parent_is_seen_to_be_gone(repo, warm):
    check = """import calc, os, subprocess, time, pytest
def test():
    assert calc.mean([2, 4]) == 3
    helper = int(subprocess.check_output("sleep 0.1 > /dev/null & echo $!", shell=True))
    with pytest.raises(ProcessLookupError):
        while os.kill(helper, 0) is None:
            time.sleep(0.05)
"""
    assert warm("pytest", {"calc.py": CALC, "test_calc.py": check}).outcomes(fix(repo)) == ["passed"]


def test_a_slow_fix_is_not_taken_for_a_hang(repo, warm):
    tests = warm("pytest", PYTEST, timeout=20)
    slow = doing(repo, "import time\n    while time.process_time() < 0.8: pass")
    assert tests.outcomes(slow, slow, long_shot=True, confirm=True) == ["passed", "passed"]


def test_a_bug_that_hangs(repo, warm):
    tests = warm("pytest", PYTEST | {"calc.py": "def mean(xs):\n    while True: pass\n"}, timeout=4)
    candidates = (edit(repo, "while True: pass", code) for code in ("return 2", "return 2.5", "return 3"))
    assert tests.outcomes(*candidates, long_shot=True) == ["failed", "failed", "passed"]
    assert tests.cold_runs == 0


@pytest.mark.skipif(sys.platform != "linux", reason="orphans are inherited only on Linux")
@pytest.mark.parametrize("escapes", [False, True])
def test_no_process_outlives_its_trial(repo, warm, granted, escapes):
    tests = warm("python -m unittest", UNITTEST)
    daemon = f"__import__('subprocess').Popen(['/bin/sleep', '60'], start_new_session={escapes}, env={{}})"
    tests.verdicts(doing(repo, f"open('{granted}/pid', 'w').write(str({daemon}.pid))"))
    assert not psutil.pid_exists(int((granted / "pid").read_text()))
    assert tests.outcomes(fix(repo)) == ["passed"] and tests.cold_runs == 0


def test_closing_leaves_no_process_and_no_copy(repo, warm):
    others = set(psutil.Process().children(recursive=True))
    tests = warm("python -m unittest", UNITTEST)
    tests.verdicts(wrong(repo))
    started = set(psutil.Process().children(recursive=True)) - others
    tests.harness.__exit__()
    assert len(started) >= 3 and not any(process.is_running() for process in started)
    assert not list(cache_folder("scratch").glob("run-*"))


def test_the_deadline_is_no_warm_verdict(repo, warm, monkeypatch):
    tests = warm("python -m unittest", UNITTEST, timeout=600)
    tests.verdicts(wrong(repo))
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 300)
    with pytest.raises(OutOfTime):
        tests.verdicts(doing(repo, "while True: pass"))


@pytest.fixture
def two_lanes(repo, warm, monkeypatch):
    """Entries are read ahead only once a second lane has joined."""
    if len(psutil.Process().cpu_affinity() if sys.platform == "linux" else range(psutil.cpu_count())) < 2:
        pytest.skip("needs two cores")
    monkeypatch.setattr(thresholds, "MOST_LANES", 2)
    tests, until = warm("python -m unittest", UNITTEST), time.monotonic() + 120
    while True:
        assert time.monotonic() < until
        entries = iter([Entry(wrong(repo))] * 2)
        next(tests.harness.sift(entries, confirm=False))
        if not list(entries):
            return tests


def test_lanes_keep_the_order_and_each_verdict_is_its_own(repo, two_lanes):
    tests = two_lanes
    verdicts = tests.verdicts(*(wrong(repo, number) for number in range(2, 30)), fix(repo))
    assert all(f"{6 / (2 + n)} != 3" in verdict.output for n, verdict in enumerate(verdicts[:-1], 2))
    assert verdicts[-1].outcome == "passed" and tests.cold_runs == 0


def test_trials_that_share_a_file_run_one_at_a_time(repo, granted, two_lanes):
    tests = two_lanes
    locking = doing(repo, f"import os, time; p = '{granted}/lock'; os.mkdir(p); time.sleep(0.1); os.rmdir(p)")
    assert tests.outcomes(*[locking] * 4) == ["passed"] * 4


def test_a_flaky_test_cannot_make_a_fix_fail_for_good(repo, warm, granted):
    flaky = f"import os\ndef test_flaky():\n    p = '{granted}/bad'\n"
    flaky += "    if os.path.exists(p): os.remove(p); 1 / 0\n"
    (granted / "bad").touch()
    tests = warm("pytest", PYTEST | {"test_flaky.py": flaky})
    tests.verdicts(wrong(repo))
    (granted / "bad").touch()
    assert tests.outcomes(fix(repo), doing(repo, "pass"), confirm=True) == ["passed", "passed"]
    assert tests.cold_runs == 2 and not tests.notes


def test_xdist_and_doctests(repo, warm):
    pytest.importorskip("xdist")
    calc = CALC.replace("    return sum", '    """\n    >>> mean([2, 4])\n    3.0\n    """\n    return sum')
    tests = warm("pytest -p xdist.plugin -n 1 --doctest-modules", {"calc.py": calc})
    first, second = tests.verdicts(wrong(repo), fix(repo))
    assert "1.5" in first.output and second.outcome == "passed" and tests.cold_runs == 0


def test_the_sandbox_holds_for_warm_trials(repo, warm):
    tests = warm(f"{sys.executable} -m unittest", UNITTEST)
    assert tests.outcomes(wrong(repo), fix(repo)) == ["failed", "passed"] and tests.cold_runs == 0
    assert tests.outcomes(doing(repo, f"open('{repo.path}/escaped', 'w')")) == ["failed"]
    assert not (repo.path / "escaped").exists()


def other_pythons():
    installed = glob.glob(os.path.expanduser("~/.pyenv/versions/3.*/bin/python"))  # noqa: PTH111, PTH207
    found = {
        int(Path(path).parts[-3].split(".")[1]): path for path in installed if Path(path).parts[-3].count(".")
    }
    found = {minor: shutil.which(f"python3.{minor}", path="/usr/bin") for minor in range(8, 16)} | found
    return [path for minor, path in found.items() if path and minor >= 8 and minor != sys.version_info.minor]


@pytest.mark.parametrize("python", other_pythons())
def test_other_versions_of_python(repo, warm, granted, python):
    calc = "import math\nclass A:\n    def mean(self, xs):\n        '''Doc.'''\n"
    calc += "        return math.fsum(x for x in xs) / (len(xs) + 1)\nmean = A().mean\n"
    calc += f"open('{granted}/n', 'a').write('x')\n"
    tests = warm(f"{python} -m unittest", UNITTEST | {"calc.py": calc})
    (granted / "n").unlink()
    assert tests.outcomes(wrong(repo), fix(repo)) == ["failed", "passed"]
    assert (granted / "n").read_text() == "x"
    assert tests.outcomes(edit(repo, "A().mean", "lambda xs: sum(xs) / len(xs)")) == ["passed"]
    assert tests.cold_runs == 0
