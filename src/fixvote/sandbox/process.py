"""Running one command within limits, through the supervisor."""

import contextlib
import json
import math
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

from fixvote.errors import BadInput
from fixvote.sandbox.policy import Policy


@dataclass(frozen=True)
class Limits:
    total: float  # wall-clock seconds
    stall: float  # CPU seconds without a record from the plugin
    silence: float  # CPU seconds without output, for a command that has no plugin
    memory: int  # resident bytes of all the command's processes
    dump: bool = False  # whether to ask for stack traces before stopping the command
    retries: bool = True  # whether it may go on waiting for something that the sandbox keeps refusing
    poll: float = 0.1  # seconds between looks at its processes
    building: float = 0.0  # up to this many seconds in which a compiler runs count towards no limit
    quiet: float = math.inf  # wall-clock seconds without progress
    grace: float = math.inf  # seconds that it may go on once the plugin says that enough has been seen


@dataclass(frozen=True)
class Exit:
    status: int
    stopped: Literal["time", "memory", "output", "processes", "access", "enough"] | None
    seconds: float
    output: str
    quiet: float = 0.0  # the seconds since it last made progress


class Supervisor:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._supervisor: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        limits: Limits,
        policy: Policy,
        records: Path | None = None,
    ) -> Exit:
        """The run makes progress for as long as the file of `records` grows."""
        request = {"argv": argv, "cwd": str(cwd), "env": env, "records": str(records or ""), **asdict(limits)}
        request["policy"] = asdict(policy)
        supervisor = self.start()
        assert supervisor.stdin and supervisor.stdout
        answer = ""
        try:
            with contextlib.suppress(BrokenPipeError):
                supervisor.stdin.write(json.dumps(request) + "\n")
                supervisor.stdin.flush()
            answer = supervisor.stdout.readline()
        finally:
            if not answer:  # the supervisor died, or Ctrl-C interrupted the wait
                self.close()
        if not answer:
            raise BadInput("the process that watches the tests ended early")
        return Exit(**json.loads(answer))

    def start(self) -> subprocess.Popen[str]:
        if self._supervisor is None:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", "-m", "fixvote.sandbox.supervisor"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=self._environment,
                text=True,
                start_new_session=True,
            )
        return self._supervisor

    def close(self) -> None:
        """Closing its input makes the supervisor end whatever still runs."""
        supervisor, self._supervisor = self._supervisor, None
        if supervisor:
            with contextlib.suppress(BrokenPipeError):
                supervisor.__exit__(None, None, None)
