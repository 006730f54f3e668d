"""Reading the records that the plugin appends, one Python literal to a line."""

import contextlib
from collections import deque
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from fixvote.runners.reports import OUTSIDE_TESTS, Problem, Report, Sighting
from fixvote.runners.traces import Frame
from fixvote.sandbox.policy import Logged
from fixvote.support.python_syntax import read_literal

_PYTEST_FOUND_NO_TESTS = 5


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
        self._began: dict[str, float] = {}
        self._fixtures: dict[str, list[str]] = {}
        self._sightings: dict[tuple[Any, ...], Sighting] = {}
        self._places = cache(_place)  # most tests run the same lines

    def add(self, record: dict[str, Any]) -> None:
        report = self._report
        frames = tuple(Frame(*frame) for frame in reversed(record.get("frames", record.get("stuck", ()))))
        if "test" in record:
            if "outcome" in record:
                report.add(record["test"], record["outcome"])
                report.failures[record["test"]] += record.get("failures", record["outcome"] == "failed")
                self._unfinished.pop(record["test"], None)
            if "at" in record and record["test"] in self._began:
                report.seconds[record["test"]] = record["at"] - self._began[record["test"]]
            if "collecting" in record:
                report.modules.add(record["test"])
            if "message" in record:
                report.problems.setdefault(record["test"], Problem(record["message"], frames))
        elif "again" in record:  # a plugin reruns the test, and only its last try counts
            report.outcomes.pop(record["again"], None)
            self._unfinished[record["again"]] = None
        elif record.get("began"):
            self._unfinished[record["began"]] = record.get("process")
            self._began[record["began"]] = record["at"]
            report.files[record["began"]] = record["file"] or ""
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
            report.recorded.append(record)
        elif "narrowed" in record:
            report.narrowed = bool(report.narrowed or record["narrowed"])
        elif kind := next((kind for kind in ("spared", "loaded", "packages") if kind in record), None):
            getattr(report, kind).update(filter(None, record[kind]))
        elif "spared_file" in record:
            report.spared_files.add(record["spared_file"])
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
        elif "borrowed" in record:
            report.borrowed[record["borrowed"]] = record["checkout"]
        elif frames or "uncaught" in record:
            report.problems.setdefault(OUTSIDE_TESTS, Problem(record.get("uncaught", ""), frames))

    def add_refusal(self, entry: Logged) -> None:
        """Tests may run side by side. If the refused process is none of theirs, any may have started it."""
        own = [test for test, process in self._unfinished.items() if process == entry.process]
        for test in own or self._unfinished or [OUTSIDE_TESTS]:
            self._report.refused.setdefault(test, set()).add(entry.refusal)

    def finish(self) -> Report:
        report = self._report
        report.is_from_plugin = bool(report.outcomes)
        report.running = next(iter(self._unfinished), "" if self._open_sessions > 0 else None)
        for test in report.named("passed"):
            report.problems.pop(test, None)
        # The lines of a shared fixture count for every test that uses it.
        for test, fixtures in self._fixtures.items():
            report.fixtures[test] = [name for name in fixtures if name in report.lines]
            report.lines[test][:0] = [line for name in fixtures for line in report.lines.get(name, ())]
            report.calls[test][:0] = [call for name in fixtures for call in report.calls.get(name, ())]
        return report


def _place(text: str) -> Frame:
    path, _, line = text.rpartition(":")
    return Frame(path, int(line))
