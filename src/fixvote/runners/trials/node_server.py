"""Keeping a Node test tool running. It cannot fork, so it loads the project anew for each trial."""

import json
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fixvote.runners.adapters.javascript.base import PACKAGES, REPORT, full_names
from fixvote.runners.commands.rewriting import serving
from fixvote.runners.environment import command_in
from fixvote.runners.reports import Result
from fixvote.runners.request import AS_GIVEN, Record, Selection
from fixvote.runners.trials.channel import Channel, NeedsCold, ServerEnded
from fixvote.runners.trials.server import Fork, Launch, Order
from fixvote.runners.workbench import Run, Workbench
from fixvote.sandbox.folders import remove
from fixvote.sandbox.process import Exit
from fixvote.source.patch import Change


@dataclass
class _Seen:
    """What a trial has shown so far."""

    results: dict[str, list[Result]] = field(default_factory=dict)  # by file
    errors: list[str] = field(default_factory=list)  # from outside any test
    hangs: bool = False

    def named(self, outcome: str) -> set[str]:
        return {each.test for its in self.results.values() for each in its if each.outcome == outcome}


class NodeServer:
    """It runs one test file at a time. A process that hangs is ended, and the next trial starts another."""

    collects_in_forks = False
    shares = True  # nothing tells whether the tests use a port, so no two trials run at once

    def __init__(self, bench: Workbench, tests: Mapping[str, Result], cancelled: threading.Event) -> None:
        """`tests` are those of the cold run."""
        self._bench, self._tests, self._cancelled = bench, tests, cancelled
        self._channel: Channel | None = None
        self._usual_processes = 0
        self.is_serving = False

    def start(self, launch: Launch, seconds: float) -> None:
        """Raises NeedsCold, and then needs no closing."""
        self._launch, self._seconds_to_start = launch, seconds
        self._start_process()
        self.is_serving = True

    def run(
        self,
        changes: Sequence[Change],
        order: Order,
        tests: Selection = AS_GIVEN,
        record: Record | None = None,
    ) -> Fork:
        """Raises NeedsCold if the tool would not see these changes as a new process does."""
        if any(change.creates or change.deletes for change in changes if change not in self._launch.base):
            raise NeedsCold("a candidate adds or removes a file")
        try:
            channel = self._channel or self._start_process()
            started = time.monotonic()
            seen = self._trial(channel, changes, order, tests)
        except ServerEnded:
            self.is_serving = False
            raise
        if seen.hangs:
            self._end_process()
        else:
            count = channel.count_processes()
            self._usual_processes = self._usual_processes or count
            self.is_serving &= count <= self._usual_processes
        seconds, report = time.monotonic() - started, self._bench.report()
        report.add_results(each for file in sorted(seen.results) for each in seen.results[file])
        self._bench.find_places(report)
        unloaded = (report.problems[test].message for test in report.problems if test in report.modules)
        output = self._bench.clean("\n".join([*unloaded, *seen.errors]))
        status = int(bool(seen.hangs or seen.errors or report.named("failed")))
        done = Exit(status, "time" if seen.hangs else None, seconds, output)
        return Fork(self._bench.note_refusals(Run(done, report)), seconds, 0, self.shares)

    def close(self) -> None:
        self.is_serving = False
        self._end_process()

    def _start_process(self) -> Channel:
        bench, launch = self._bench, self._launch
        self._channel = channel = Channel(bench, self._cancelled)
        self._loaded: set[str] = set()  # the test files that this process has run
        self._usual_processes = 0
        try:
            bench.hold(launch.base)
            command = command_in(bench.scratch, launch.command)
            if not (tool := serving(command, bench.scratch.cwd, channel.folder)):
                raise NeedsCold("the test tool cannot be kept running with these arguments")
            self._tool = tool
            channel.start(tool.command, launch.memory)
            if self._errors(channel, self._seconds_to_start) is None:
                raise ServerEnded
        except ServerEnded:
            self.close()
            raise NeedsCold("the test tool did not stay running") from None
        except BaseException:
            self.close()
            raise
        bench.scratch.keep_all()
        return channel

    def _end_process(self) -> None:
        channel, self._channel = self._channel, None
        if channel:
            channel.close()

    def _trial(self, channel: Channel, changes: Sequence[Change], order: Order, tests: Selection) -> _Seen:
        seen = _Seen()
        asked = ((file, (), order.cpu) for file in self._by_file(tests.only))
        for file, names, seconds in asked if order.as_asked else self._steps(order, seen):
            if (
                file in seen.results or not seen.results
            ):  # a file's second run must not see what its first left
                self._bench.hold(changes)
            self._run_file(channel, file, names, seconds, order, seen)
            is_broken = seen.errors or not seen.named("failed") <= self._known(order)
            if seen.hangs or (is_broken and not order.as_asked):
                break
        return seen

    def _steps(self, order: Order, seen: _Seen) -> Iterator[tuple[str, Sequence[Result], float]]:
        """Each file to run, its tests unless all are to run, and the limit. Later ones depend on `seen`."""
        screen, partly_run = self._by_file(order.screen), set[str]()
        for file, tests in screen.items():
            is_part = order.first and all(test.is_test for test in tests) and tests != self._all_in(file)
            partly_run.update([file] if is_part else [])
            yield file, tests if is_part else (), min(order.cpu, order.screen_cpu + order.screen_idle)
        if order.screen_only or (seen.named("failed") and seen.named("passed").isdisjoint(order.failing)):
            return
        needed = self._by_file([*order.screen, *order.first, *sorted(order.failing)])
        yield from ((file, (), order.cpu) for file in needed if file in partly_run or file not in screen)
        until = time.monotonic() + order.patience
        for file in self._by_file(list(self._tests)):
            if file not in needed and time.monotonic() < until:
                yield file, (), order.cpu

    def _run_file(
        self, channel: Channel, file: str, names: Sequence[Result], seconds: float, order: Order, seen: _Seen
    ) -> None:
        assert self._tool.call
        for folder in (channel.folder, channel.folder / PACKAGES):
            remove(folder / REPORT)
        path = os.path.realpath(Path(self._tool.call.folder, file))
        request = {"file": path, "names": full_names(names) if names else "", "changed": list(order.files)}
        channel.send(json.dumps(request).encode() + b"\n")
        # A file's first run also compiles all that it imports.
        errors = self._errors(channel, seconds if file in self._loaded else max(seconds, order.idle))
        self._loaded.add(file)
        if errors is None:
            seen.hangs = True
            return
        results, chosen = self._tool.results("", list), {test.test for test in names}
        if not results:
            raise NeedsCold("the warm test process wrote no report")
        seen.results[file] = [
            each for each in results if not chosen or not each.is_test or each.test in chosen
        ]
        seen.errors += errors

    def _errors(self, channel: Channel, seconds: float) -> list[str] | None:
        """Those of the next answer. None if it does not come in time."""
        if not (line := channel.receive(time.monotonic() + seconds)):
            return None
        try:
            answer = json.loads(line)
            refusal, errors, is_spent = answer["refused"], list(map(str, answer["errors"])), answer["spent"]
        except (LookupError, TypeError, ValueError):  # the code under test can write to the pipe
            raise ServerEnded("a candidate disturbed the warm test process") from None
        self.is_serving &= not is_spent
        if refusal:
            raise NeedsCold(refusal)
        return errors

    def _known(self, order: Order) -> set[str]:
        """The failing tests, without the numbers that tell namesakes apart."""
        return {self._tests[test].test for test in order.failing if test in self._tests}

    def _all_in(self, file: str) -> list[Result]:
        return [test for test in self._tests.values() if test.group == file and test.is_test]

    def _by_file(self, tests: Sequence[str]) -> dict[str, list[Result]]:
        files: dict[str, list[Result]] = {}
        for result in filter(None, map(self._tests.get, tests)):
            files.setdefault(result.group, []).append(result)
        return files
