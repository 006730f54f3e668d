"""What happened to each test: from the probe's records, from JUnit XML, or else from the output."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from fixvote.testing.traces import Frame

_FAILED_IN_OUTPUT = re.compile(
    r"^(?:FAILED|ERROR) (\S+::\S+|\S+\.py)"  # pytest
    r"|^(?:FAIL|ERROR): (\w+ \([\w.]+\))"  # unittest
    r"|^ *--- FAIL: (\S+)"  # Go
    r"|^test (\S.*?) \.\.\. FAILED$|^---- (\S.*?) stdout ----$"  # cargo
    r"|^ *not ok \d+ -? ?(.+?)(?<!# TODO)$"  # TAP
    r"|^ *[●✖] (?!Console|failing tests)(.+)$"  # Jest, Node
    r"|^ FAIL  (\S+ > .+)$"  # Vitest
    r"|^ {0,2}\d+\) (.+)$",  # JUnit 4, Mocha, RSpec, PHPUnit
    re.MULTILINE,
)
_MAX_XML = 50_000_000
OUTSIDE_TESTS = ""  # in place of a test's name: imports, shared fixtures, or a plain script


@dataclass(frozen=True)
class Problem:
    """Why one test, or a script, failed."""

    message: str
    frames: tuple[Frame, ...] = ()  # innermost first


@dataclass
class Report:
    """Only the probe and JUnit XML name the tests that passed."""

    outcomes: dict[str, str] = field(default_factory=dict)  # passed, failed or skipped
    problems: dict[str, Problem] = field(default_factory=dict)  # "" is a failure outside any test
    modules: set[str] = field(default_factory=set)  # outcomes that are about importing a file of tests
    running: str | None = None  # the test that began and did not end; "" for the runner itself
    no_tests: bool = False
    lines: dict[str, list[Frame]] = field(default_factory=lambda: defaultdict(list))  # by test
    calls: dict[str, list[tuple[Frame, Frame]]] = field(default_factory=lambda: defaultdict(list))

    def named(self, outcome: str) -> tuple[str, ...]:
        return tuple(test for test, its in self.outcomes.items() if its == outcome)

    def add(self, test: str, outcome: str) -> None:
        if self.outcomes.get(test) != "failed":
            self.outcomes[test] = outcome


def read_records(path: Path) -> Report:
    report, sessions = Report(), 0
    begun: dict[str, None] = {}
    place = cache(_place)  # most tests run the same lines
    for record in _records(path):
        frames = tuple(Frame(*frame) for frame in reversed(record.get("frames", record.get("stuck", ()))))
        if "test" in record:
            report.add(record["test"], record["outcome"])
            begun.pop(record["test"], None)
            if "collecting" in record:
                report.modules.add(record["test"])
            if "message" in record:
                report.problems.setdefault(record["test"], Problem(record["message"], frames))
        elif "began" in record:
            sessions += not record["began"]
            begun |= {record["began"]: None} if record["began"] else {}
        elif "finished" in record:
            sessions -= 1
            report.no_tests = record["finished"] == 5
        elif "covered" in record:
            lines, ends = (list(map(place, record[key].split("\0")[:-1])) for key in ("lines", "calls"))
            report.lines[record["covered"]] += lines
            report.calls[record["covered"]] += zip(ends[::2], ends[1::2], strict=True)
        elif frames or "uncaught" in record:
            report.problems.setdefault("", Problem(record.get("uncaught", ""), frames))
    report.running = next(iter(begun), "" if sessions > 0 else None)
    return report


def _place(text: str) -> Frame:
    path, _, line = text.rpartition(":")
    return Frame(path, int(line))


def _records(path: Path) -> Iterator[dict[str, Any]]:
    for line in path.read_text(errors="replace").splitlines() if path.is_file() else ():
        try:
            yield ast.literal_eval(line)
        except (SyntaxError, ValueError):  # cut off when its process was stopped
            continue


def read_junit(files: Iterable[Path], report: Report) -> None:
    for path in files:
        try:
            if path.stat().st_size > _MAX_XML:
                continue
            top = ElementTree.parse(path).getroot()
        except (OSError, ElementTree.ParseError, ValueError, LookupError):
            continue
        for case in top.iter("testcase") if top.tag in ("testsuite", "testsuites") else ():
            test = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            fault = next((child for child in case if child.tag in ("failure", "error")), None)
            if fault is None:
                report.add(test, "passed" if case.find("skipped") is None else "skipped")
            else:
                report.add(test, "failed")
                text = (fault.text or "").strip() or fault.get("message", "")
                report.problems.setdefault(test, Problem(text))


def xml_files(copy: Path) -> dict[Path, int]:
    """Each XML file in the copy with its time, to tell which ones a run writes."""
    found = {}
    for folder, folders, names in os.walk(copy):
        folders[:] = [name for name in folders if name not in (".git", ".tox", "node_modules", "classes")]
        for path in (Path(folder, name) for name in names if name.endswith(".xml")):
            found[path] = path.lstat().st_mtime_ns
    return found


def failed_in_output(output: str) -> tuple[str, ...]:
    found = (match[match.lastindex or 0].strip() for match in _FAILED_IN_OUTPUT.finditer(output))
    return tuple(dict.fromkeys(found))
