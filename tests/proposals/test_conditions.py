import pytest

from fixvote.proposals.conditions.proposer import conditional_fixes
from fixvote.proposals.conditions.watching import watched
from fixvote.proposals.probes import probes_of
from fixvote.runners.reports import Sighting
from fixvote.source.bug import Bug
from fixvote.source.patch import Change
from tests.support.harness import quick_pytest, start

__all__ = ["quick_pytest", "start"]

CODE = "def f(a, b):\n    if a or b.size:\n        log(a)\n    return a"


def summary(value):
    return (type(value).__name__,), value, len(value) if isinstance(value, str) else None


def fixes(what, failing, passing, outcomes=frozenset()):
    bug = Bug("python", CODE)
    probe = next(probe for probe in probes_of(bug) if probe.summary == what)
    seen = [Sighting("bad", 0, {"a": summary(value)}, set(outcomes)) for value in failing]
    seen += [Sighting("good", 0, {"a": summary(value)}, {True}) for value in passing]
    return [sample.code for sample in conditional_fixes(bug, "f", CODE, probe, seen, {"bad"}, {"good"})]


@pytest.mark.parametrize(
    ("what", "outcomes", "written"),
    [
        ("forcing `a or b.size` to be false", {True}, "    if (a or b.size) and a >= 0:\n"),
        ("forcing `a or b.size` to be false", (), "    if a >= 0 and (a or b.size):\n"),  # it raised
        ("forcing `b.size` to be false", {True}, "    if a or b.size and a >= 0:\n"),
        ("skipping it", (), "        if a >= 0:\n            log(a)\n"),
        ("`return a` before it", (), "    if a < 0:\n        return a\n    if a or"),
        ("forcing `a` to be 0", (), "    return 0 if a < 0 else a"),
    ],
)
def test_each_kind_of_probe_becomes_conditional(what, outcomes, written):
    assert written in fixes(what, [-1, -5], [0, 2], outcomes)[0]


def test_a_condition_that_would_raise_in_a_passing_test_is_not_built():
    assert not any("a >= 0" in code for code in fixes("skipping it", [-1], [None, 3]))


def test_no_condition_names_a_value_of_the_test_or_is_built_without_passing_tests():
    assert fixes("skipping it", ["alice"], ["bob", "carol"]) == []
    assert fixes("skipping it", [None], []) == []


def test_watching_records_values_and_changes_no_result(repo, start):
    code = (
        "def size(self, extra):\n    if extra and self.length > 1:\n        return self.width\n    return 0"
    )
    box = "class Box:\n    width = 3\n    length = property(lambda self: size(self, 0) + 2)\n"
    tests = "from box import *\ndef test_a():\n    assert size(Box(), float('inf')) == 4\n"
    tests += "def test_b():\n    assert size(Box(), iter('ab')) == 3\n"
    harness = start("pytest", {"box.py": box + code, "test_box.py": tests})
    failure, places = harness.reproduce(), dict(enumerate(probes_of(Bug("python", code))))
    after = box + watched(code, places, failure.failing)
    report = harness.watch([Change(repo.path / "box.py", (box + code).encode(), after.encode())])
    assert [report.outcomes[f"test_box.py::test_{name}"] for name in "ab"] == ["failed", "passed"]
    seen = next(s for s in report.sightings if places[s.place].kind == "true" and s.test in failure.failing)
    assert (seen.variables["self.length"][1], seen.variables["self.width"][1], seen.outcomes) == (
        2,
        3,
        {True},
    )


def test_without_passing_tests_only_a_lack_of_what_is_used_there_is_a_condition():
    bug = Bug("python", "def f(rows, wide, pad):\n    if wide:\n        g(rows[0], pad)")
    probe = next(probe for probe in probes_of(bug) if probe.kind == "false")
    seen = [Sighting("bad", 0, {"rows": summary(""), "wide": summary(3), "pad": summary(None)}, {True})]
    samples = conditional_fixes(bug, "f", bug.code, probe, seen, {"bad"}, ())
    assert [sample.code.split("\n")[1] for sample in samples] == ["    if wide and rows:"]
