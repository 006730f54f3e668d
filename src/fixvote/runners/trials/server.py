"""Starting the user's command as a warm server, and asking it for one trial at a time."""

import os
import select
import tempfile
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.runners.environment import command_in, without_keys
from fixvote.runners.request import AS_GIVEN, Record, Selection
from fixvote.runners.workbench import Run, Workbench
from fixvote.sandbox.process import Exit, Limits, Supervisor
from fixvote.source.patch import Change
from fixvote.support.python_syntax import read_literal

_KEPT_BYTES = 20_000  # of the end of a fork's output
_SECONDS_TO_TIDY = 3
_POLL = 0.3  # a look at all processes costs a few milliseconds, for each server


class NeedsCold(Exception):
    """A candidate cannot be tried this way. The message says why."""


class ServerEnded(NeedsCold):
    pass


@dataclass(frozen=True)
class Launch:
    """What a server runs."""

    command: str
    base: tuple[Change, ...]
    memory: int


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


class Server:
    """Forks just before the first test or, given `before`, just before one of those files is imported."""

    def __init__(self, bench: Workbench, before: Collection[str], cancelled: threading.Event) -> None:
        self._bench, self._before, self._cancelled = bench, before, cancelled
        self._folder = Path(tempfile.mkdtemp(prefix="w", dir=bench.scratch.exchange))
        self._requests, self._answers = self._pipe("requests"), self._pipe("answers")
        self._supervisor = Supervisor(without_keys())
        self._thread: threading.Thread | None = None
        self._first_records = b""
        self.collects_in_forks = bool(before)
        self.is_serving = False
        self.shares: bool | None = None  # whether it used something outside its copy, once it has told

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
        # The supervisor limits memory and processes, and ends them all. Each fork has its own time limit.
        left = bench.time_left()
        limits = Limits(left, left, left, launch.memory, poll=_POLL)
        arguments = (command_in(bench.scratch, launch.command), limits)
        self._supervisor.start()
        self._thread = threading.Thread(target=self._supervise, args=arguments, daemon=True)
        self._thread.start()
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
        self._send(ascii(vars(replace(order, without=sorted(bench.left_out)))).encode() + b"\n")
        answer = self._receive(float("inf"))
        self.is_serving = not answer["left_processes"]
        report = bench.report()
        output = "" if report.problems else bench.clean(self._output())
        done = Exit(answer["status"], answer["stopped"], time.monotonic() - started, output)
        return Fork(bench.note_refusals(Run(done, report)), answer["cpu"], answer["idle"], answer["shares"])

    def close(self) -> None:
        """The end of its requests makes the server tidy up and exit."""
        self.is_serving = False
        os.close(self._requests)
        if self._thread:
            self._thread.join(0 if self.shares is None else _SECONDS_TO_TIDY)
            self._supervisor.interrupt()
            self._thread.join()
        self._supervisor.close()
        os.close(self._answers)

    def _pipe(self, name: str) -> int:
        """A named pipe reaches through a shell, tox or the sandbox, where a descriptor may not."""
        os.mkfifo(self._folder / name)
        return os.open(self._folder / name, os.O_RDWR | os.O_NONBLOCK)

    def _supervise(self, command: str, limits: Limits) -> None:
        with suppress(BadInput):  # the supervisor was interrupted
            self._bench.supervise(self._supervisor, command, limits)

    def _send(self, data: bytes) -> None:
        while data:
            if select.select([], [self._requests], [], 0.05)[1]:
                data = data[os.write(self._requests, data) :]
            else:
                self._check_alive(float("inf"))

    def _receive(self, deadline: float) -> dict[str, Any]:
        line = b""
        while not line.endswith(b"\n"):
            if select.select([self._answers], [], [], 0.05)[0]:
                line += os.read(self._answers, 1 << 16)
            else:
                self._check_alive(deadline)
        answer: dict[str, Any] = read_literal(line.decode())
        self.shares = self.shares or answer["shares"]
        if answer["refused"]:
            raise NeedsCold(answer["refused"])
        return answer

    def _check_alive(self, deadline: float) -> None:
        self._bench.time_left()
        is_alive = self._thread and self._thread.is_alive()
        if not is_alive or self._cancelled.is_set() or time.monotonic() > deadline:
            self.is_serving = False
            raise ServerEnded("a candidate ended the warm test process")

    def _output(self) -> str:
        try:
            with (self._folder / "output").open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _KEPT_BYTES))
                return file.read().decode(errors="replace")
        except OSError:
            return ""
