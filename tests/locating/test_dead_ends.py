from dataclasses import replace

import pytest

from fixvote.locating.queue import NotLocated, SuspectQueue, listed_suspects
from fixvote.locating.scope import read_scope
from fixvote.runners.refusals import NotReproduced
from fixvote.support.progress import SILENT, NoteKeeper
from tests.support.testing import CALC, PYTEST, SCRIPT

MANY = {f"m{n}.py": f"def helper{n}():\n    return {n}\n" for n in range(4)}
BUILT = {
    "src/calc.ts": "export function mean() {\n  return 2;\n}\n",
    "calc.test.js": "const { mean } = require('./dist/calc');\nassert(mean() == 3);\n",
}
EXTENSION = {"fast.c": "int mean(void) {\n    return 2;\n}\n", "fast.py": "mean = int\n"}


@pytest.mark.parametrize(
    ("command", "files", "specs", "message"),
    [
        ("false", {"main.zig": "pub fn main() void {}\n"}, [], r"has \.zig files, and none in a language"),
        ("false", {"vendor/calc.py": CALC}, [], "such as vendor/calc.py, looks like a test or like vendored"),
        ("echo boom; false", MANY, [], "fails with `boom`, which names no test.*print a stack trace"),
        (
            "python test.py",
            MANY | {"test.py": "assert 1 > 2\n"},
            [],
            "test in test.py neither runs nor names",
        ),
        ("python check.py", SCRIPT | {"docs/a.txt": ""}, ["docs"], "no function that can be patched in docs"),
        (
            "python check.py",
            SCRIPT,
            ["calc.py::unused"],
            "calc.py::unused is broken.*assert 2.0 == 3.*never runs",
        ),
        ("docker() { false; }; docker run tests", SCRIPT, [], "`docker` seems to run the tests outside"),
        (
            "echo at calc.test.js:2; false",
            BUILT | {"dist/calc.js": ""},
            [],
            "load built files from dist/; put",
        ),
        ("echo at calc.test.js:2 dist/run.js:1; false", BUILT, [], "either never runs that code"),
        (
            "python test.py",
            EXTENSION | {"test.py": "import fast\nassert fast.mean() == 3\n"},
            [],
            "fast.c is compiled, and is out of reach",
        ),
        (
            "PYTHONPATH=env/site-packages python tests/check.py",
            {
                "calc.py": CALC,
                "env/site-packages/calc.py": f"{CALC}# old\n",
                "tests/check.py": SCRIPT["check.py"],
            },
            [],
            "import .*site-packages/calc.py, which differs from calc.py; install",
        ),
    ],
)
def test_each_cause_has_its_own_message(repo, start, command, files, specs, message):
    harness = start(command, files)
    scope = read_scope(specs, repo.path, "", with_test=True)
    with pytest.raises(NotLocated, match=message):
        SuspectQueue(harness, harness.reproduce(), scope, [], SILENT)


def test_a_run_that_hangs_before_it_reaches_the_code(start):
    harness = start("sleep 60", {"calc.js": "function mean() {}\n"}, timeout=0.3)
    with pytest.raises(NotLocated, match=r"passes the time limit before.*raise --test-timeout"):
        listed_suspects(harness, harness.reproduce(), [])


def test_a_command_that_is_stopped_at_no_known_place(repo, start):
    harness = start("sleep 300", MANY, timeout=0.2)
    with pytest.raises(NotLocated, match=r"was stopped after .* if it is only slow, raise --max-time"):
        SuspectQueue(harness, harness.reproduce(), read_scope([], repo.path, "", with_test=True), [], SILENT)


@pytest.mark.parametrize(("seconds", "taken"), [(1, 2), (60, 1)])
def test_after_a_proven_suspect_a_slow_test_is_not_run_for_the_others(repo, start, seconds, taken):
    check = "from calc import *\nassert mean([2, 4]) + unused() == 4\n"
    harness = start("python check.py", SCRIPT | {"check.py": check})
    failure, scope = (
        replace(harness.reproduce(), seconds=seconds),
        read_scope([], repo.path, "", with_test=True),
    )

    def reorder(found):
        return [replace(suspect, proven=suspect is found[0], traced=False) for suspect in found]

    queue = SuspectQueue(harness, failure, scope, [], SILENT, reorder)
    assert (len(queue.taken), len(queue)) == (taken, 2 - taken)


def test_a_compiled_extension_behind_a_wrapper_gets_a_note(repo, start):
    wrapper = "import fast\ndef average():\n    return fast.mean()\n"
    files = EXTENSION | {"shop.py": wrapper, "test.py": "import shop\nassert shop.average() == 3\n"}
    harness, progress = start("python test.py", files), NoteKeeper(SILENT)
    queue = SuspectQueue(
        harness, harness.reproduce(), read_scope([], repo.path, "", with_test=True), [], progress
    )
    assert [target.function.name for target in queue.taken] == ["average"]
    assert any("fast.c is compiled" in note for note in progress.notes)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pytest test_skip.py", r"\(0 passed, 1 skipped\); if the failing test is a skipped one"),
        ("false | cat", r"\(exit status 0\); a pipe"),
        (
            "test -e $FIXVOTE_ALLOW_WRITE/seen || { touch $FIXVOTE_ALLOW_WRITE/seen; pytest test_calc.py; }",
            "test_calc.py::test_mean failed, then passed",
        ),
    ],
)
def test_a_failure_that_does_not_show_says_what_was_seen(start, granted, command, message):
    skipped = "import pytest\ndef test_it():\n    pytest.skip()\n"
    with pytest.raises(NotReproduced, match=message):
        start(command, PYTEST | {"test_skip.py": skipped}).reproduce()
