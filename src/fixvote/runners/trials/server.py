"""Starting the user's command as a warm server, and asking it for one trial at a time."""

import os
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from fixvote.runners.environment import command_in
from fixvote.runners.reports import Result
from fixvote.runners.request import AS_GIVEN, Record, Selection
from fixvote.runners.trials.channel import Channel, NeedsCold, ServerEnded
from fixvote.runners.workbench import Run, Workbench
from fixvote.sandbox.process import Exit
from fixvote.source.patch import Change
from fixvote.support.python_syntax import read_literal

_KEPT_BYTES = 20_000  # of the end of a fork's output
_SECONDS_TO_TIDY = 3


@dataclass(frozen=True)
class Launch:
    """What a server runs."""

    command: str
    base: tuple[Change, ...]
    memory: int
    node_tests: Mapping[str, Result] | None = None  # of the cold run, if Node runs them and so cannot fork


def seconds_to_start(cold: Run) -> float:
    return 30 + 5 * cold.exit.seconds


@dataclass(frozen=True)
class Order:
    """What one fork is to do."""

    failing: Collection[str]  # the tests that fail without a candidate
    screen: Sequence[str]  # a few of them; a candidate that mends none of these is dropped
    first: Sequence[str]  # the tests to run before all others
    patience: float  # seconds for other tests, once the failing ones have run
    cpu: float  # seconds that one test may compute
    idle: float  # and that it may wait
    screen_cpu: float  # the same for the whole screen
    screen_idle: float
    files: Sequence[str] = ()  # those that differ from what the server loaded
    collects: Sequence[str] = ()  # where each fork collects the tests, it collects only these
    without: Sequence[str] = ()  # tests that were set aside, perhaps after the server loaded them
    screen_only: bool = False
    logs_calls: bool = False  # the server is to learn which functions the tests reach
    as_asked: bool = False  # no trial: it runs the tests of a `Selection` in their order, and to the end
    reseeds: bool = False


@dataclass(frozen=True)
class Fork:
    """What one fork of the server did."""

    run: Run
    cpu: float
    idle: float  # seconds asleep, or waiting for another process
    shares: bool  # it used something outside its copy


class Server(Protocol):
    collects_in_forks: bool
    is_serving: bool  # False once it is unfit for another trial

    @property
    def shares(self) -> bool | None:
        """Whether it used something outside its copy, once it has told."""

    def start(self, launch: Launch, seconds: float) -> None: ...

    def run(
        self, changes: Sequence[Change], order: Order, tests: Selection = ..., record: Record | None = ...
    ) -> Fork: ...

    def close(self) -> None: ...


class ForkServer:
    """Forks just before the first test or, given `before`, just before one of those files is imported."""

    def __init__(self, bench: Workbench, before: Collection[str], cancelled: threading.Event) -> None:
        self._bench, self._before = bench, before
        self._channel = Channel(bench, cancelled)
        self._folder = self._channel.folder
        self._first_records = b""
        self.collects_in_forks = bool(before)
        self.is_serving = False
        self.shares: bool | None = None

    def start(self, launch: Launch, seconds: float) -> None:
        """Raises NeedsCold, and then needs no closing."""
        try:
            self._start(launch, seconds)
        except BaseException:
            self.close()
            raise

    def _start(self, launch: Launch, seconds: float) -> None:
        bench, plugin = self._bench, self._bench.plugin
        bench.hold(launch.base, bench.scoped(launch.command))
        places = {"folder": str(self._folder), "before": sorted(self._before)}
        plugin.invitation.write_text(ascii(places))
        self._channel.start(command_in(bench.scratch, launch.command), launch.memory)
        try:
            self._receive(time.monotonic() + seconds)
        except ServerEnded:
            raise NeedsCold("the command did not stop at a point where it can be forked") from None
        finally:
            plugin.invitation.unlink(missing_ok=True)
        self._first_records = plugin.records.read_bytes() if plugin.records.exists() else b""
        self.is_serving = True
        bench.scratch.keep_all()

    def run(
        self,
        changes: Sequence[Change],
        order: Order,
        tests: Selection = AS_GIVEN,
        record: Record | None = None,
    ) -> Fork:
        """Raises NeedsCold if a fork of this server would not be the same as a new start."""
        bench, started = self._bench, time.monotonic()
        bench.hold(changes, tests, record)
        bench.plugin.records.write_bytes(self._first_records)
        request = ascii(vars(replace(order, without=sorted(bench.left_out)))).encode() + b"\n"
        try:
            self._channel.send(request)
            answer = self._receive(float("inf"))
        except ServerEnded:
            self.is_serving = False
            raise
        self.is_serving = not answer["left_processes"]
        report = bench.report()
        output = "" if report.problems else bench.clean(self._output())
        done = Exit(answer["status"], answer["stopped"], time.monotonic() - started, output)
        return Fork(bench.note_refusals(Run(done, report)), answer["cpu"], answer["idle"], answer["shares"])

    def close(self) -> None:
        self.is_serving = False
        self._channel.close(0 if self.shares is None else _SECONDS_TO_TIDY)

    def _receive(self, deadline: float) -> dict[str, Any]:
        if not (line := self._channel.receive(deadline)):
            raise ServerEnded
        answer: dict[str, Any] = read_literal(line.decode())
        self.shares = self.shares or answer["shares"]
        if answer["refused"]:
            raise NeedsCold(answer["refused"])
        return answer

    def _output(self) -> str:
        try:
            with (self._folder / "output").open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _KEPT_BYTES))
                return file.read().decode(errors="replace")
        except OSError:
            return ""
