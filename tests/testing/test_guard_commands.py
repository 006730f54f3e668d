"""The wider command of each runner, and the tests that its output names."""

import json

import pytest

from fixvote.support.progress import SILENT
from fixvote.testing.guard.commands import to_the_end, wider_command
from fixvote.testing.guard.suites import Suites
from fixvote.testing.printed import passed_in_output
from tests.support.testing import CALC, fix


@pytest.mark.parametrize(
    ("given", "wider"),
    [
        ("python -m unittest -v pkg.test_a.T.test_b", "python -m unittest discover -v"),
        ("python -m unittest tests.test_a", "python -m unittest discover -s tests"),
        ("python -m unittest discover -s t -p 'a*.py' -f", "python -m unittest discover -s t"),
        ("python manage.py test shop.T --exclude-tag slow", "python manage.py test --exclude-tag slow"),
        (
            "cargo test -p a --features x --test fee -- --exact b",
            "cargo test -p a --features x --no-fail-fast",
        ),
        ("cd a && go test -short -run TestB ./b 2>&1 | tail", "cd a && go test -short -v ./..."),
        ("./mvnw -q -pl core test -Dtest=Fee#a", "./mvnw -q -pl core test --fail-at-end"),
        ("./gradlew test --tests Fee", "./gradlew test --continue"),
        ("npx mocha -r setup.js -g 'a b' test/a.js", "npx mocha -r setup.js --no-bail --reporter spec"),
        (
            "npx jest -c j.json a.test.js -t fee",
            "npx jest -c j.json --verbose --coverage=false --passWithNoTests "
            "--findRelatedTests 'my src/a.js'",
        ),
        (
            "npx vitest run a.test.js",
            "npx vitest related 'my src/a.js' --run --passWithNoTests "
            "--coverage.enabled=false --reporter=verbose",
        ),
    ],
)
def test_what_chooses_tests_goes_and_other_options_stay(tmp_path, given, wider):
    (tmp_path / "tests").mkdir()
    found = wider_command(given, tmp_path, ["my src/a.js"])
    assert (found.command, found.is_wider) == (wider, True)


@pytest.mark.parametrize(
    "given", ["cargo test", "go test ./...", "mvn -q test", "npx vitest run", "npm test"]
)
def test_a_whole_suite_is_not_run_again(tmp_path, given):
    (tmp_path / "package.json").write_text(json.dumps({"scripts": {"test": "jest"}}))
    assert not wider_command(given, tmp_path, ["a.js"]).is_wider


@pytest.mark.parametrize(
    ("given", "start"),
    [("npm test -- -g fee", "npm test --"), ("npx mocha a.js", "npx mocha 'spec/**/*.js'")],
)
def test_the_package_script_names_mochas_files(tmp_path, given, start):
    (tmp_path / "package.json").write_text(json.dumps({"scripts": {"test": "mocha 'spec/**/*.js'"}}))
    found = wider_command(given, tmp_path, ["a.js"])
    assert (found.command, found.is_wider) == (f"{start} --no-bail --reporter spec", True)


@pytest.mark.parametrize("given", ["python check.py", "make test", "node jest-like.js", "echo 'unclosed"])
def test_other_commands_have_no_guard(tmp_path, given):
    assert wider_command(given, tmp_path, ["a.js"]) is None


def test_a_check_is_made_to_reach_its_end():
    assert to_the_end("cargo test && npx jest --bail 1") == "cargo test --no-fail-fast && npx jest"


@pytest.mark.parametrize(
    ("output", "names"),
    [
        (
            "     Running tests/a.rs (a-1f)\ntest works ... ok\n     Running tests/b.rs (b-2e)\n"
            "test works ... ok\n   Doc-tests shop\ntest src/lib.rs - fee (line 3) ... ok\n",
            ("tests/a.rs: works", "tests/b.rs: works", "shop: src/lib.rs - fee"),
        ),
        (
            "--- PASS: TestA (0.00s)\nok  \tshop/a\t0.1s\n--- PASS: TestA (0.01s)\nFAIL\tshop/b\t0.1s\n",
            ("shop/a: TestA", "shop/b: TestA"),
        ),
        ("  a\n    ✔ works (41ms)\n  b\n    ✔ works\n", ("works", "works (2)")),
        ("ok 1 - one\nok 2 - two # SKIP\nnot ok 3 - three\n", ("one",)),
        (
            " ✓ a.test.js (2 tests) 3ms\n ✓ b.test.js > fee 1ms\n\n Test Files  2 passed\n",
            ("b.test.js > fee",),
        ),
        # These lines are gone once the file passes, and the tests would then seem lost.
        ("   ✓ fees > small 1ms\n   ✓ fees > a.js > b 1ms\n\n Test Files  1 failed\n", ()),
    ],
)
def test_passing_tests_have_the_same_names_in_every_run(output, names):
    assert passed_in_output(output) == names


GO = """#!/bin/sh
case "$*" in *-v*) echo '--- PASS: TestOther';; esac
if grep -q '+ 1' calc.py; then echo '--- FAIL: TestMean'; exit 1; fi
"""


def test_a_whole_suite_that_names_only_its_failures_is_asked_for_the_rest(repo, start, tmp_path):
    (tmp_path / "go").write_text(GO)
    (tmp_path / "go").chmod(0o755)
    harness = start(f"{tmp_path}/go test ./...", {"calc.py": CALC})
    assert harness.run(fix(repo)).outcome == "passed"
    assert Suites(harness, SILENT, guard=True).test(fix(repo), harness.last_run).guarded == 1
