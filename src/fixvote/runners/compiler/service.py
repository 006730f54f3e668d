"""The process that holds the language service. It runs the project's code, so it is contained."""

import json
import os
import select
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.runners.environment import without_keys
from fixvote.sandbox.policy import Policy
from fixvote.sandbox.process import Limits, Supervisor
from fixvote.sandbox.scratch import Scratch

_PROGRAM = Path(__file__).with_name("service.cjs")
_POLL = 0.05


class ServiceFailed(Exception):
    """The message says how."""


class Service:
    """It reads the user's own files, since the copy holds one candidate after another."""

    def __init__(self, scratch: Scratch, limits: Limits, first: Path) -> None:
        """Returns at once, while the process loads the project of the `first` file."""
        self._folder = Path(tempfile.mkdtemp(prefix="compiler", dir=scratch.exchange))
        self._requests, self._answers = self._pipe("requests"), self._pipe("answers")
        self._last_words = ""
        # It needs nothing that was granted to the tests, and what it is refused is no fault of theirs.
        policy = Policy(scratch.policy.way, own=[str(self._folder)])
        command = ["node", str(_PROGRAM), str(self._folder), str(first)]
        environment = without_keys() | {"TMPDIR": str(self._folder)}
        self._supervisor = Supervisor(without_keys())
        self._orders = self._supervisor.start().stdin

        def supervise() -> None:
            with suppress(BadInput, ValueError):  # the supervisor's input was closed
                done = self._supervisor.run(command, scratch.cwd, environment, limits, policy)
                last_line = done.output.strip().rpartition("\n")[2][:200]
                self._last_words = f"it reached its limit of {done.stopped}" if done.stopped else last_line

        self._thread = threading.Thread(target=supervise, daemon=True)
        self._thread.start()

    def ask(self, request: Mapping[str, object], seconds: float) -> Any:
        """Raises ServiceFailed, after which it can only be closed."""
        unsent, line, deadline = json.dumps(request).encode() + b"\n", b"", time.monotonic() + seconds
        while not line.endswith(b"\n"):
            readable, writable, _ = select.select([self._answers], [self._requests] * bool(unsent), [], _POLL)
            if writable:
                unsent = unsent[os.write(self._requests, unsent) :]
            if readable:
                line += os.read(self._answers, 1 << 16)
            elif not self._thread.is_alive():
                raise ServiceFailed(self._last_words or "it ended")
            elif time.monotonic() > deadline:
                raise ServiceFailed(f"it gave no answer in {seconds:.0f} s")
        return json.loads(line)

    def close(self) -> None:
        # A signal could reach the supervisor while it starts the process, which it would then leave behind.
        assert self._orders
        with suppress(BrokenPipeError):
            self._orders.close()
        self._thread.join()
        self._supervisor.close()
        os.close(self._requests)
        os.close(self._answers)

    def _pipe(self, name: str) -> int:
        os.mkfifo(self._folder / name)
        return os.open(self._folder / name, os.O_RDWR | os.O_NONBLOCK)
