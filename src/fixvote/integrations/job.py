"""One fixvote command in a process of its own, which can be polled and ended."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from fixvote.errors import BadInput

_SECONDS_TO_END = 10


class Job:
    """Use it in a `with` block, or call `close`."""

    def __init__(
        self,
        command: str,
        args: Sequence[str],
        cwd: Path,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="fixvote-job-")
        # Files, since a pipe that nobody reads would block the command.
        given, self._output, self._log = (Path(self._folder.name, name) for name in ("in", "out", "log"))
        given.write_bytes(stdin)
        # With -P, a module of the project cannot take the place of one that fixvote imports.
        argv = [sys.executable, "-P", "-m", "fixvote", command, "--json", *args]
        try:
            with given.open("rb") as source, self._output.open("wb") as out, self._log.open("wb") as log:
                self._process = subprocess.Popen(argv, cwd=cwd, env=env, stdin=source, stdout=out, stderr=log)
        except (OSError, ValueError) as error:  # such as a missing folder, or a NUL in an argument
            self._folder.cleanup()
            raise BadInput(f"cannot run `fixvote {command}`: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self, seconds: float) -> int | None:
        """The exit status, or None if the command still runs after this long."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(seconds)
        return None

    def log(self) -> list[str]:
        """The whole lines of progress so far."""
        return self._log.read_bytes().decode(errors="replace").split("\n")[:-1]

    def last_line(self) -> str:
        return next(filter(None, reversed(self.log())), "starting")

    def result(self) -> dict[str, Any]:
        """What the command printed with `--json`, once it has ended."""
        try:
            return dict(json.loads(self._output.read_bytes()))
        except ValueError:
            status = self._process.returncode
            detail = f"fixvote ended with status {status} and no result, at: {self.last_line()}"
            return {"status": "error", "reason": "interrupted" if status < 0 else None, "detail": detail}

    def cancel(self) -> None:
        """End the command as Ctrl-C does, so that it gives the best so far, and leave no process."""
        if self._process.poll() is not None:
            return
        started = []
        with suppress(psutil.Error):
            started = psutil.Process(self._process.pid).children(recursive=True)
        self._process.terminate()
        if self.wait(_SECONDS_TO_END) is None:
            self._process.kill()
            self._process.wait()
        for process in psutil.wait_procs(started, timeout=2)[1]:
            with suppress(psutil.Error):
                process.kill()

    def close(self) -> None:
        self.cancel()
        self._folder.cleanup()
