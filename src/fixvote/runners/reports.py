"""What happened to each test, as the probe's records or a runner's results tell it."""

import contextlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from fixvote.runners.results import Result
from fixvote.runners.traces import Frame
from fixvote.sandbox.policy import Logged, Refusal
from fixvote.support.python_syntax import read_literal

_PYTEST_FOUND_NO_TESTS = 5
OUTSIDE_TESTS = ""  # in place of a test's name: imports, class-level set-up, or a plain script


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


@dataclass
class Report:
    outcomes: dict[str, str] = field(default_factory=dict)  # passed, failed or skipped
    problems: dict[str, Problem] = field(default_factory=dict)  # by failed test, or OUTSIDE_TESTS
    modules: set[str] = field(default_factory=set)  # outcomes of loading or setting up tests
    running: str | None = None  # the test that began and did not end; "" for the runner itself
    no_tests: bool = False
    narrowed: bool | None = (
        None  # whether pytest was told to run fewer tests than by default; None without it
    )
    is_probed: bool = False  # the probe named the tests, so it can also choose among them
    is_partly_traced: bool = False  # `lines` lacks the later tests
    collected: int = 0
    observed: list[dict[str, Any]] = field(default_factory=list)  # see `behaviour.py`
    shadowed: dict[str, str] = field(default_factory=dict)  # source file: the installed file imported for it
    lines: dict[str, list[Frame]] = field(default_factory=lambda: defaultdict(list))  # by test
    calls: dict[str, list[tuple[Frame, Frame]]] = field(default_factory=lambda: defaultdict(list))
    sightings: list[Sighting] = field(default_factory=list)
    refused: dict[str, set[Refusal]] = field(default_factory=dict)  # by the test that ran, or OUTSIDE_TESTS
    results: dict[str, Result] = field(default_factory=dict)  # the outcomes that are not from the probe

    def named(self, outcome: str) -> tuple[str, ...]:
        return tuple(test for test, its in self.outcomes.items() if its == outcome)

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


def read_records(path: Path, refusals: Iterable[Logged] = ()) -> Report:
    reader, waiting, position = _RecordReader(), deque(refusals), 0
    for line in path.read_bytes().splitlines(keepends=True) if path.is_file() else ():
        while waiting and waiting[0].progress <= position:
            reader.add_refusal(waiting.popleft())
        position += len(line)
        # A record is cut off if its process is stopped, and the next one then continues its line.
        with contextlib.suppress(
            SyntaxError, ValueError, TypeError, LookupError, MemoryError, RecursionError
        ):
            reader.add(dict(read_literal(line.decode())))
    for entry in waiting:
        reader.add_refusal(entry)
    return reader.finish()


class _RecordReader:
    def __init__(self) -> None:
        self._report = Report()
        self._open_sessions = 0
        self._unfinished: dict[str, int | None] = {}  # each with its process
        self._fixtures: dict[str, list[str]] = {}
        self._sightings: dict[tuple[Any, ...], Sighting] = {}
        self._places = cache(_place)  # most tests run the same lines

    def add(self, record: dict[str, Any]) -> None:
        report = self._report
        frames = tuple(Frame(*frame) for frame in reversed(record.get("frames", record.get("stuck", ()))))
        if "test" in record:
            if "outcome" in record:
                report.add(record["test"], record["outcome"])
                self._unfinished.pop(record["test"], None)
            if "collecting" in record:
                report.modules.add(record["test"])
            if "message" in record:
                report.problems.setdefault(record["test"], Problem(record["message"], frames))
        elif "again" in record:  # a plugin reruns the test, and only its last try counts
            report.outcomes.pop(record["again"], None)
            self._unfinished[record["again"]] = None
        elif record.get("began"):
            self._unfinished[record["began"]] = record.get("process")
        elif "began" in record:
            self._open_sessions += 1
        elif "finished" in record:
            self._open_sessions -= 1
            report.no_tests = record["finished"] == _PYTEST_FOUND_NO_TESTS
        elif "covered" in record:
            lines, ends = (
                list(map(self._places, str(record[k]).split("\0")[:-1])) for k in ("lines", "calls")
            )
            report.lines[record["covered"]] += lines
            report.calls[record["covered"]] += zip(ends[::2], ends[1::2], strict=True)
        elif "called" in record:
            report.observed.append(record)
        elif "narrowed" in record:
            report.narrowed = bool(report.narrowed or record["narrowed"])
        elif "partly_traced" in record:
            report.is_partly_traced = True
        elif "collected" in record:
            report.collected = int(record["collected"])
        elif "watched" in record:
            test, place, _ = key = tuple(record["watched"])
            if key not in self._sightings:
                self._sightings[key] = Sighting(test, place, dict(record["variables"]), set())
                report.sightings.append(self._sightings[key])
            self._sightings[key].outcomes.update(record.get("outcomes", ()))
        elif "fixtures" in record:
            self._fixtures[record["user"]] = list(record["fixtures"])
        elif "shadowed" in record:
            report.shadowed[record["shadowed"]] = record["by"]
        elif frames or "uncaught" in record:
            report.problems.setdefault(OUTSIDE_TESTS, Problem(record.get("uncaught", ""), frames))

    def add_refusal(self, entry: Logged) -> None:
        """Tests may run side by side. If the refused process is none of theirs, any may have started it."""
        own = [test for test, process in self._unfinished.items() if process == entry.process]
        for test in own or self._unfinished or [OUTSIDE_TESTS]:
            self._report.refused.setdefault(test, set()).add(entry.refusal)

    def finish(self) -> Report:
        report = self._report
        report.is_probed = bool(report.outcomes)
        report.running = next(iter(self._unfinished), "" if self._open_sessions > 0 else None)
        for test in report.named("passed"):
            report.problems.pop(test, None)
        # The lines of a shared fixture count for every test that uses it.
        for test, fixtures in self._fixtures.items():
            report.lines[test][:0] = [line for name in fixtures for line in report.lines.get(name, ())]
            report.calls[test][:0] = [call for name in fixtures for call in report.calls.get(name, ())]
        return report


def _place(text: str) -> Frame:
    path, _, line = text.rpartition(":")
    return Frame(path, int(line))


class Namesakes:
    """Numbers the tests that share a name, from the second on."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def distinct(self, name: str) -> str:
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name} ({self._seen[name]})"
