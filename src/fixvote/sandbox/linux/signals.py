"""Judging the calls that send a signal. Landlock does the same only since Linux 6.12, and says nothing."""

import errno
import os
import signal
from collections.abc import Callable
from contextlib import suppress

import psutil

from fixvote.sandbox.linux.seccomp import ALLOW, ASK, Answer, Call, If, Rule
from fixvote.sandbox.policy import Refusal

# For each call, the argument that holds the signal.
_SIGNAL = {
    "kill": 1,
    "tkill": 1,
    "rt_sigqueueinfo": 1,
    "pidfd_send_signal": 1,
    "tgkill": 2,
    "rt_tgsigqueueinfo": 2,
}
# Signal 0 only asks whether a process exists. Go sends itself SIGURG all the time, and others ignore it.
RULES: dict[str, Rule] = {
    name: [If(place, "is", 0, ALLOW), If(place, "is", signal.SIGURG, ALLOW), ASK]
    for name, place in _SIGNAL.items()
}


def judge(call: Call, refuse: Callable[[Call, Refusal], None]) -> Answer:
    target = call.number(0)
    if call.name == "pidfd_send_signal":
        target = int(call.field(f"fdinfo/{target}", "Pid"))
        if target <= 0:
            return errno.ESRCH
    try:
        # A group lies within one session, and a run has sessions of its own. 0 is the caller's group.
        is_own = target == 0 or (target != -1 and _is_own(target if target > 0 else _member_of(-target)))
    except (psutil.NoSuchProcess, ProcessLookupError):
        return errno.ESRCH
    if is_own:
        return None
    refuse(call, Refusal("other", "", "signal a process that it did not start"))
    return errno.EPERM


def _is_own(process: int) -> bool:
    """Orphans are handed to the supervisor, so each of the run's processes descends from it."""
    while process > 1:
        if (process := psutil.Process(process).ppid()) == os.getpid():
            return True
    return False


def _member_of(group: int) -> int:
    os.killpg(group, 0)
    for process in (group, *psutil.pids()):
        with suppress(ProcessLookupError):
            if os.getpgid(process) == group:
                return process
    raise ProcessLookupError
