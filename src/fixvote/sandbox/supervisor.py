"""A program that runs commands contained and within limits, and ends all that they start.

It is a process of its own so that it can outlive a killed fixvote for long enough to clean up, and so that on
Linux it inherits the orphans of a test. It reads one JSON request a line and answers each with one line.
"""

import contextlib
import json
import os
import re
import resource
import select
import signal
import subprocess
import sys
import time
from typing import Any

import psutil

from fixvote.sandbox.policy import Policy, is_watched

if sys.platform == "linux":
    from fixvote.sandbox.bubblewrap import prefix
    from fixvote.sandbox.linux.kernel import adopt_orphans
    from fixvote.sandbox.linux.watch import Watch
else:
    from fixvote.sandbox.seatbelt import prefix

_POLL = 0.1
_KEPT_BYTES = 1_000_000  # this much of the output's beginning is kept, and as much of its end
_MAX_BYTES = 64_000_000
_MAX_PROCESSES = 500
# A command that uses no CPU may be waiting for a busy machine, so it gets this many times its limit.
_IDLE_FACTOR = 3
_COMPILERS = re.compile(r"compile|link|asm|vet|cgo|rustc|cc1(plus)?|clang(\+\+)?(-\d+)?|ld(\.\w+)?|javac")
# Opened once, since the thread that starts a run may already be unable to open a file without asking.
_NO_INPUT = os.open(os.devnull, os.O_RDWR)
_RETRIES, _SECONDS_OF_RETRYING = 3, 3.0


class Run:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.started = self.progressed = self.checked = self.needed_until = time.monotonic()
        self.cpu_when_progressed = self.building = 0.0
        self.progress = 0
        self.last_work = self.started, 0.0, 0
        self.head, self.tail, self.size = bytearray(), bytearray(), 0
        self.cpu: dict[psutil.Process, float] = {}
        policy = Policy(**request["policy"])
        self.watcher = Watch(policy, request["records"]) if is_watched(policy.way) else None
        argv = [*([] if policy.way in ("landlock", "none") else prefix(policy)), *request["argv"]]

        def spawn() -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                argv,
                cwd=request["cwd"],
                env=request["env"],
                stdin=_NO_INPUT,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

        self.process = self.watcher.start(spawn) if self.watcher else spawn()
        assert self.process.stdout
        self.pipe = self.process.stdout
        self.open = True

    def finish(self) -> dict[str, Any]:
        try:
            stopped = self.watch()
            seconds, quiet = time.monotonic() - self.started, time.monotonic() - self.progressed
            if stopped == "enough":
                self.signal_all(signal.SIGINT)  # as on Ctrl-C, so that the tests tidy up
            elif stopped and self.request["dump"]:
                self.signal_all(signal.SIGQUIT)  # the JVM, Go and the plugin then tell where they are
        finally:
            self.end_all()
            if self.watcher:
                self.watcher.close()
                self.watcher = None
        drained = time.monotonic() + 1
        while self.open and time.monotonic() < drained:
            self.read()
        self.pipe.close()
        gap = b"\n...\n" if self.size > len(self.head) + len(self.tail) else b""
        return {
            "status": self.process.returncode,
            "stopped": stopped,
            "seconds": seconds,
            "quiet": quiet,
            "output": (self.head + gap + self.tail).decode(errors="replace"),
        }

    def watch(self) -> str | None:
        """Wait until the command ends or passes a limit. Return the name of that limit, if any."""
        while self.process.poll() is None:
            self.read()
            if self.size > _MAX_BYTES:
                return "output"
            if time.monotonic() - self.checked >= self.request["poll"]:
                if stopped := self.limit_passed():
                    return stopped
                self.checked = time.monotonic()
        return None

    def read(self) -> None:
        sources, seconds = ([0, self.pipe.fileno()], _POLL / 4) if self.open else ([0], 0.002)
        ready = (
            self.watcher.wait(sources, seconds)
            if self.watcher
            else select.select(sources, [], [], seconds)[0]
        )
        if 0 in ready:  # no request comes during a run, so fixvote has closed the pipe or died
            raise SystemExit
        if ready:
            data = os.read(self.pipe.fileno(), 1 << 16)
            self.open = bool(data)
            self.size += len(data)
            (self.head if len(self.head) < _KEPT_BYTES else self.tail).extend(data)
            del self.tail[:-_KEPT_BYTES]

    def limit_passed(self) -> str | None:
        request, memory, processes = self.request, 0, self.descendants()
        self.reap_orphans(processes)
        may_build, is_building = self.building < request["building"], False
        for process in processes:
            with contextlib.suppress(psutil.Error):
                is_building |= may_build and bool(_COMPILERS.fullmatch(process.name()))
                memory += process.memory_info().rss
                self.cpu[process] = sum(process.cpu_times()[:2])
        if len(processes) > _MAX_PROCESSES:
            return "processes"
        if memory > request["memory"]:
            return "memory"
        now, cpu = time.monotonic(), sum(self.cpu.values())
        self.building += is_building * (now - self.checked)
        if now - self.started - self.building > request["total"]:
            return "time"
        if not os.path.exists(f"{request['records']}.enough"):
            self.needed_until = now
        elif now - self.needed_until > request["grace"]:
            return "enough"
        # A new record from the plugin is progress. Without a plugin, any output is.
        try:
            progress, stall = os.path.getsize(request["records"]), request["stall"]
        except OSError:
            progress, stall = -self.size, request["silence"]
        if progress != self.progress or is_building:
            self.progress, self.progressed, self.cpu_when_progressed = progress, now, cpu
        waited = now - self.progressed
        if not request["retries"] and self.keeps_retrying(now, cpu, progress):
            return "access"
        if min(waited, cpu - self.cpu_when_progressed) > stall or waited > min(
            _IDLE_FACTOR * stall, request["quiet"]
        ):
            return "time"
        return None

    def keeps_retrying(self, now: float, cpu: float, progress: int) -> bool:
        """Whether it has done nothing for a while but ask again for what was refused. Printing is no work."""
        since, cpu_then, progress_then = self.last_work
        if max(progress, 0) != progress_then or cpu - cpu_then > _SECONDS_OF_RETRYING / 5:
            self.last_work = now, cpu, max(progress, 0)
            return False
        refused = self.watcher.refused_at.values() if self.watcher else ()
        tries = ([at for at in times if at > since] for times in refused)
        return any(len(times) >= _RETRIES and times[-1] - times[0] > _SECONDS_OF_RETRYING for times in tries)

    def reap_orphans(self, processes: list[psutil.Process]) -> None:
        """A test may wait until its detached helper is gone, which a zombie never is."""
        for process in processes:
            if process.pid != self.process.pid:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(process.pid, os.WNOHANG)

    def descendants(self) -> list[psutil.Process]:
        """The command's processes. Only Linux hands orphans to this one, so those seen earlier are added."""
        living = [process for process in self.cpu if process.is_running()]
        return list({*psutil.Process().children(recursive=True), *living})

    def signal_all(self, number: int) -> None:
        """The processes get a moment to end by themselves."""
        for process in self.descendants():
            with contextlib.suppress(psutil.Error):
                if process.name() != "bwrap":
                    process.send_signal(number)
        until = time.monotonic() + 1.5
        while self.open and time.monotonic() < until:
            self.read()

    def end_all(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        until = time.monotonic() + 10
        while (processes := self.descendants()) and time.monotonic() < until:
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(0.002)
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass


def serve() -> None:
    if sys.platform == "linux":
        adopt_orphans()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # An ignored signal would be ignored by the tests too.
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    for line in sys.stdin:
        try:
            answer = Run(json.loads(line)).finish()
        except (OSError, subprocess.SubprocessError) as error:
            answer = {"status": 127, "stopped": None, "seconds": 0.0, "output": str(error)}
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    serve()
