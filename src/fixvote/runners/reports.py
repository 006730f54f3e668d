"""What one run showed of each test."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from fixvote.runners.traces import Frame
from fixvote.sandbox.policy import Refusal

OUTSIDE_TESTS = ""  # in place of a test's name: imports, class-level set-up, or a plain script
UNSEEN = Frame("", 0)


def function_name(test: str) -> str:
    """A Python test's name without its file, class and parameters."""
    return test.partition("[")[0].replace("::", ".").rpartition(".")[2]


@dataclass(frozen=True)
class Result:
    test: str  # its name, with its file, package or project
    outcome: str  # passed, failed or skipped
    message: str = ""
    is_test: bool = True  # or else a file, package, suite or hook, which can fail outside any test
    group: str = ""  # the file, package or target by which the tool can choose it
    titles: tuple[str, ...] = ()  # and its name there, outermost part first


@dataclass(frozen=True)
class Problem:
    """Why one test, or a script, failed."""

    message: str
    frames: tuple[Frame, ...] = ()  # innermost first


@dataclass(frozen=True)
class Sighting:
    """The variables at a watched place, in the form that `fixvote_watch` gives them."""

    test: str
    place: int
    variables: dict[str, Any]
    outcomes: set[bool]  # of a watched condition; empty if it raised an exception


@dataclass(frozen=True)
class Evaluation:
    """What expressions gave in one place, at one visit. Those that raised an exception are missing."""

    test: str
    fails: bool
    local_names: list[str]
    outcomes: dict[str, str]  # by expression; they can be compared only within the visit
    same_type: set[str]  # as the expression that stands there
    nones: set[str]


@dataclass
class Report:
    outcomes: dict[str, str] = field(default_factory=dict)  # passed, failed or skipped
    problems: dict[str, Problem] = field(default_factory=dict)  # by failed test, or OUTSIDE_TESTS
    modules: set[str] = field(default_factory=set)  # outcomes of loading or setting up tests
    running: str | None = None  # the test that began and did not end; "" for the runner itself
    no_tests: bool = False
    narrowed: bool | None = None  # whether it ran fewer tests than it does by default, if the tool can tell
    is_from_plugin: bool = False  # the plugin named the tests, so it can also choose among them
    collected: int = 0
    files: dict[str, str] = field(default_factory=dict)  # by test
    seconds: dict[str, float] = field(default_factory=dict)  # by test
    places: dict[str, tuple[Frame, ...]] = field(default_factory=dict)  # by test: those named in its message
    failures: Counter[str] = field(
        default_factory=Counter
    )  # by test: one for each subtest or phase that failed
    fixtures: dict[str, list[str]] = field(default_factory=dict)  # by test: those that it shares with others
    spared: set[str] = field(default_factory=set)  # the tests of `Selection.without` that were found
    spared_files: set[str] = field(default_factory=set)
    loaded: set[str] = field(default_factory=set)  # the project's files that were imported before any test's
    packages: set[str] = field(default_factory=set)  # the folders of installed packages
    recorded: list[dict[str, Any]] = field(default_factory=list)  # what a `Record` asked to see of calls
    shadowed: dict[str, str] = field(default_factory=dict)  # source file: the installed file imported for it
    borrowed: dict[str, str] = field(default_factory=dict)  # source file: the other checkout that supplied it
    lines: dict[str, list[Frame]] = field(default_factory=lambda: defaultdict(list))  # by test
    calls: dict[str, list[tuple[Frame, Frame]]] = field(default_factory=lambda: defaultdict(list))
    sightings: list[Sighting] = field(default_factory=list)
    refused: dict[str, set[Refusal]] = field(default_factory=dict)  # by the test that ran, or OUTSIDE_TESTS
    results: dict[str, Result] = field(default_factory=dict)  # the outcomes that are not from the plugin

    def named(self, outcome: str) -> tuple[str, ...]:
        return tuple(test for test, its in self.outcomes.items() if its == outcome)

    def reaching(self, places: Collection[tuple[str, int]]) -> list[str]:
        """The tests that were recorded at any of these paths and lines."""
        return [test for test, lines in self.lines.items() if any(line in places for line in lines)]

    def add(self, test: str, outcome: str) -> None:
        """A test is reported once for each phase and subtest, and has failed if any of them did."""
        if self.outcomes.get(test) != "failed":
            self.outcomes[test] = outcome

    def add_results(self, results: Iterable[Result]) -> None:
        namesakes = Namesakes()
        for result in results:
            test = namesakes.distinct(result.test)
            self.results[test] = result
            self.add(test, result.outcome)
            if not result.is_test:
                self.modules.add(test)
            if result.outcome == "failed" and result.message:
                self.problems[test] = Problem(result.message)


def evaluations(report: Report) -> defaultdict[tuple[int, int], list[Evaluation]]:
    """Of a run that recorded `Alternatives`, by the index of the site and that of its place."""
    found = defaultdict(list)
    for visit in report.recorded:
        for place, text in enumerate(visit["places"]):
            rows = [row.split("\t") for row in text.split("\0") if row]
            outcomes = {expression: outcome for expression, outcome, _ in rows}
            same_type, nones = ({row[0] for row in rows if row[2] == kind} for kind in ("same", "none"))
            seen = Evaluation(visit["by"], visit["fails"], visit["names"], outcomes, same_type, nones)
            found[visit["called"], place].append(seen)
    return found


class Namesakes:
    """Numbers the tests that share a name, from the second on."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def distinct(self, name: str) -> str:
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name} ({self._seen[name]})"
