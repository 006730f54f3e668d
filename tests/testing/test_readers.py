"""The readers of runners' output, reports and traces: on sample and mangled input."""

import random

import pytest

from fixvote.testing.output import clean, without_warnings
from fixvote.testing.printed import failed_in_output
from fixvote.testing.reports import Report, read_junit, read_records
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
    ],
    ids=["mocha", "minitest", "dotnet", "test-unit", "rspec", "junit-console"],
)
def test_each_failed_test_has_a_name_of_its_own(text, names):
    assert failed_in_output(clean(text, [])) == names


def test_namesakes_in_a_report_are_told_apart(tmp_path):
    (tmp_path / "report.xml").write_text(JUNIT)
    read_junit([tmp_path / "report.xml"], report := Report())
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
        read_junit([path], read_records(path))
