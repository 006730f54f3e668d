"""A command that keeps running in the sandbox, and the pipes through which it is asked for trials."""

import os
import select
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fixvote.errors import BadInput
from fixvote.runners.environment import without_keys
from fixvote.runners.workbench import Workbench
from fixvote.sandbox.process import Limits, Supervisor

_POLL = 0.3  # a look at all processes costs a few milliseconds, for each server


class NeedsCold(Exception):
    """A candidate cannot be tried this way. The message says why."""


class ServerEnded(NeedsCold):
    pass


class Channel:
    def __init__(self, bench: Workbench, cancelled: threading.Event) -> None:
        self._bench, self._cancelled = bench, cancelled
        self.folder = Path(tempfile.mkdtemp(prefix="w", dir=bench.scratch.exchange))
        self._requests, self._answers = self._pipe("requests"), self._pipe("answers")
        self._supervisor = Supervisor(without_keys())
        self._thread: threading.Thread | None = None

    def start(self, command: str, memory: int) -> None:
        """The supervisor limits memory and processes, and ends them all. A trial has its own time limit."""
        left = self._bench.time_left()
        limits = Limits(left, left, left, memory, poll=_POLL)
        self._process = self._supervisor.start()
        self._thread = threading.Thread(target=self._supervise, args=(command, limits), daemon=True)
        self._thread.start()

    def send(self, data: bytes) -> None:
        while data:
            if select.select([], [self._requests], [], 0.05)[1]:
                data = data[os.write(self._requests, data) :]
            else:
                self._check_alive()

    def receive(self, deadline: float) -> bytes:
        """One line, or nothing if the deadline passes first."""
        line = b""
        while not line.endswith(b"\n"):
            if select.select([self._answers], [], [], 0.05)[0]:
                line += os.read(self._answers, 1 << 16)
                continue
            self._check_alive()
            if time.monotonic() > deadline:
                return b""
        return line

    def count_processes(self) -> int:
        with suppress(psutil.Error):
            return len(psutil.Process(self._process.pid).children(recursive=True))
        return 0

    def close(self, seconds_to_tidy: float = 0) -> None:
        """The end of its requests makes the server tidy up and exit."""
        os.close(self._requests)
        if self._thread:
            self._thread.join(seconds_to_tidy)
            # A signal could reach the supervisor as it starts the command, which it would leave behind.
            assert self._process.stdin
            with suppress(BrokenPipeError):
                self._process.stdin.close()
            self._thread.join()
        self._supervisor.close()
        os.close(self._answers)

    def _pipe(self, name: str) -> int:
        """A named pipe reaches through a shell, tox or the sandbox, where a descriptor may not."""
        os.mkfifo(self.folder / name)
        return os.open(self.folder / name, os.O_RDWR | os.O_NONBLOCK)

    def _supervise(self, command: str, limits: Limits) -> None:
        with suppress(BadInput, ValueError):  # the supervisor's input was closed
            self._bench.supervise(self._supervisor, command, limits)

    def _check_alive(self) -> None:
        self._bench.time_left()
        if not (self._thread and self._thread.is_alive()) or self._cancelled.is_set():
            raise ServerEnded("a candidate ended the warm test process")
