"""The readers of runners' output, reports and traces: on sample and mangled input."""

import random

import pytest

from fixvote.runners.adapters.junit import read_junit
from fixvote.runners.adapters.python.records import read_records
from fixvote.runners.adapters.shell.printed import failed_in_output, passed_in_output
from fixvote.runners.output import clean, without_warnings
from fixvote.runners.reports import Report
from tests.support.outputs import (
    DOTNET,
    JUNIT,
    JUNIT_CONSOLE,
    MINITEST,
    MOCHA,
    RSPEC,
    SAMPLES,
    TEST_UNIT,
    WARNINGS,
    read_as_output,
)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (MOCHA, ("cart when empty adds", "alone", "alone (2)")),
        (MINITEST, ("CartTest#test_total", "Shop::TaxTest#test_total")),
        (DOTNET, ("Shop.CartTests.Adds(n: 2)", "Shop.TaxTests.Adds")),
        (TEST_UNIT, ("test_total(CartTest)", "test_tax(Shop::TaxTest)")),
        (RSPEC, ("Cart adds",)),
        (JUNIT_CONSOLE, ("shop.CartTest.adds", "shop.TaxTest.rounds")),
        (
            "--- FAIL: TestA (0.00s)\nFAIL\ta\t0.1s\n--- FAIL: TestA (0.00s)\nFAIL\tb\t0.1s\n",
            ("a::TestA", "b::TestA"),
        ),
    ],
    ids=["mocha", "minitest", "dotnet", "test-unit", "rspec", "junit-console", "go"],
)
def test_each_failed_test_has_a_name_of_its_own(text, names):
    assert failed_in_output(clean(text, [])) == names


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
            ("shop/a::TestA", "shop/b::TestA"),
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


def test_namesakes_in_a_report_are_told_apart(tmp_path):
    (tmp_path / "report.xml").write_text(JUNIT)
    (report := Report()).add_results(read_junit([tmp_path / "report.xml"], tmp_path))
    assert report.outcomes == {"cart.adds": "passed", "cart.adds (2)": "failed"}


def test_warnings_are_left_out():
    assert without_warnings(f"{WARNINGS}panicked at src/lib.rs:4:5").strip() == "panicked at src/lib.rs:4:5"


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_mangled_input_raises_nothing(tmp_path):
    chance, path = random.Random(0), tmp_path / "file"
    for _ in range(1500):
        text = chance.choice(SAMPLES)
        for _ in range(chance.randrange(1, 5)):
            at, other = chance.randrange(len(text) + 1), chance.choice(SAMPLES)
            start = chance.randrange(len(other))
            piece = chance.choice([other[start : start + 30], chance.choice("\0\n\r([{'9é") * 300, ""])
            text = text[:at] + piece + text[at + chance.randrange(20) :]
        read_as_output(text)
        path.write_text(text, encoding=chance.choice(["utf-8", "utf-8", "utf-16"]))
        read_records(path).add_results(read_junit([path], path.parent))
