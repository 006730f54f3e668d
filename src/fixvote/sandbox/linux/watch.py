"""Starting a command so that the kernel asks about its calls, and answering for as long as it runs."""

import errno
import os
import select
import socket
import struct
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from fixvote.sandbox.linux import files, kernel, landlock, network, seccomp, signals
from fixvote.sandbox.linux.seccomp import Call
from fixvote.sandbox.linux.sinks import Sinks
from fixvote.sandbox.policy import Logged, Policy, Refusal, log_refusal


class Watch:
    def __init__(self, policy: Policy, records: str) -> None:
        self._policy, self._records = policy, records
        self._listener = -1
        self._files, self._sinks = files.Files(policy, self._refuse), Sinks()
        self._network = network.Network(policy, self._files, self._sinks, self._refuse)
        self.refused_at: dict[Refusal, list[float]] = defaultdict(list)

    def start(self, spawn: Callable[[], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
        """Restrictions bind a thread and what it starts. So a thread of its own takes them on, and ends."""

        def restrict_and_spawn() -> subprocess.Popen[bytes]:
            rules = files.RULES | network.RULES
            kernel.forbid_new_privileges()
            if self._policy.way == "landlock":  # bubblewrap does these three things itself
                landlock.restrict(files.landlock_writable(self._policy))
                kernel.drop_capabilities()
                rules |= signals.RULES
            self._listener = seccomp.install(rules)
            return spawn()

        if kernel.MACHINE not in kernel.ARCHITECTURES:
            raise OSError(f"system calls cannot be watched on {kernel.MACHINE}")
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(restrict_and_spawn).result()

    def wait(self, descriptors: Collection[int], seconds: float) -> list[int]:
        """Answer calls until one of the descriptors can be read, or the time is over. Returns those."""
        until, waiting = time.monotonic() + seconds, select.poll()
        sinks: dict[int, socket.socket] = {}
        for descriptor in (self._listener, *descriptors):
            waiting.register(descriptor, select.POLLIN)
        while (left := until - time.monotonic()) > 0:
            if len(sinks) != len(self._sinks.open) or any(sink.fileno() < 0 for sink in sinks.values()):
                sinks = {sink.fileno(): sink for sink in self._sinks.open}
                for descriptor in sinks:
                    waiting.register(descriptor, select.POLLIN)
            events = dict(waiting.poll(left * 1000))
            for descriptor in events.keys() & sinks.keys():
                self._sinks.receive(sinks[descriptor])
            if events.get(self._listener, 0) & select.POLLIN:
                with suppress(OSError):  # the caller has died
                    self._answer(Call(self._listener))
            elif self._listener in events:  # all of the run's processes have ended
                waiting.unregister(self._listener)
            if ready := [descriptor for descriptor in descriptors if descriptor in events]:
                return ready
        return []

    def close(self) -> None:
        self._sinks.close()
        self._files.close()
        if self._listener >= 0:
            os.close(self._listener)

    def _answer(self, call: Call) -> None:
        answer: seccomp.Answer
        try:
            if call.name in files.RULES:
                answer = self._files.judge(call)
            elif call.name in network.RULES:
                answer = self._network.judge(call)
            else:
                answer = signals.judge(call, self._refuse)
        except FileNotFoundError:
            answer = errno.EBADF
        except (OSError, ValueError, OverflowError, struct.error) as fault:
            # A call that cannot be read is refused, unless the walls judge it too.
            answer = None if self._files.is_walled(call) else errno.EACCES
            if answer and isinstance(fault, PermissionError):
                self._refuse(
                    call, Refusal("other", "", f"call {call.name} from a process that hides its memory")
                )
        call.answer(answer)

    def _refuse(self, call: Call, refusal: Refusal) -> None:
        process = progress = 0
        with suppress(OSError):
            if call.field("status", "Name") == "bwrap":  # it is still building the run's view of the files
                return
            process = int(call.field("status", "NStgid"))
        with suppress(OSError):
            progress = os.path.getsize(self._records)
        self.refused_at[refusal].append(time.monotonic())
        log_refusal(self._policy.log, Logged(refusal, process, progress))
