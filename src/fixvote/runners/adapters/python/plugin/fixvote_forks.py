"""The warm server: read a request, fork, watch the fork, and answer. Each message is one Python literal.

The user's command runs as usual up to a fork point, and then forks for each trial. The point is either just
before the first test, or just before one of the files that candidates change is imported.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import SourceFileLoader

from fixvote_calls import CALLS, module_key, project_file
from fixvote_records import REAL, RECORD, SETTINGS, read_bytes
from fixvote_sharing import watch_sharing
from fixvote_trial import PROGRESS, SHARING, TRIAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INVITATION = SETTINGS["invitation"]
SERVER = eval(read_bytes(INVITATION))
CALLS.path = SERVER["folder"] + "/calls"
_OUTPUT = SERVER["folder"] + "/output"
_POLL = 0.02
_MAX_OUTPUT = 64_000_000
_PR_SET_CHILD_SUBREAPER = 36


def _open_files() -> dict[int, os.stat_result]:
    found = {}
    for number in map(int, REAL.listdir("/dev/fd")):
        try:  # noqa: SIM105
            found[number] = REAL.fstat(number)
        except OSError:  # the listing's own descriptor
            pass
    return found


_INHERITED = {number: (status.st_dev, status.st_ino) for number, status in _open_files().items()}


def start() -> None:
    # Without bytecode, each fork would compile every file that it imports. This folder is fixvote's own.
    sys.pycache_prefix, sys.dont_write_bytecode = SETTINGS["bytecode"], False
    get_code = SourceFileLoader.get_code

    def fork_and_get_code(loader: Any, name: str) -> Any:
        if path := not TRIAL.has_begun and project_file(loader.path):
            CALLS.start_once()
            if path in SERVER["before"] and _claim():
                _serve(swaps_code=False)
        return get_code(loader, name)

    SourceFileLoader.get_code = fork_and_get_code  # type: ignore[assignment]
    watch_sharing()


def _claim() -> bool:
    """Of all the processes of the command, only the first to reach the fork point serves."""
    try:
        REAL.unlink(INVITATION)
    except OSError:
        return False
    return True


def before_first_test() -> Any:
    """The trial that the caller is now in, if any. A server itself never returns from here."""
    if not TRIAL.has_begun and _claim():
        _serve(swaps_code=True)
    return TRIAL if TRIAL.has_begun else None


def _serve(*, swaps_code: bool) -> None:
    """Returns in each fork. The server ends as on Ctrl-C, so that the runner tidies up."""
    saw_every_call = CALLS.stop()
    server = _Server(swaps_code)
    with REAL.FileIO(SERVER["folder"] + "/answers", "w") as answers:
        obstacle = server.obstacle() or ("" if saw_every_call else "a profiler is running")
        answers.write(ascii({"refused": obstacle, "shares": TRIAL.shares}).encode() + b"\n")
        if not obstacle and server.forks_for(answers):
            return
    raise KeyboardInterrupt


class _Server:
    def __init__(self, swaps_code: bool) -> None:
        from fixvote_swap import Swapper

        self._files = _open_files()
        self._ran = CALLS.take()
        self._reached: set[object] = set()
        self._swapper = Swapper(self._ran, self._reached) if swaps_code else None

    def obstacle(self) -> str:
        """Why a fork would not be a true copy of this process."""
        import stat

        if self._swapper and SERVER["before"]:
            return "the changed file is not imported in the usual way before the tests"
        if len(sys._current_frames()) > 1:
            return "a thread is started on import"
        if _has_children():
            return "a process is started on import"
        for status in self._files.values():
            is_plain = stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFCHR, stat.S_IFDIR)
            if not is_plain and (status.st_dev, status.st_ino) not in _INHERITED.values():
                return "a connection is opened on import"
        return ""

    def forks_for(self, answers: Any) -> bool:
        """True in a fork, and False in the server once its work is over."""
        import gc
        import io
        import stat

        _adopt_orphans()
        random = sys.modules.get("random")
        random_state = random.getstate() if random and hasattr(random, "getstate") else None
        regular = [number for number, status in self._files.items() if stat.S_ISREG(status.st_mode)]
        offsets = {number: REAL.lseek(number, 0, os.SEEK_CUR) for number in regular}
        gc.freeze()  # a collection in a fork would copy every page
        with io.BufferedReader(REAL.FileIO(SERVER["folder"] + "/requests")) as requests:
            for line in requests:
                request = eval(line)
                refusal, swaps = self._prepare(request)
                answer: dict[str, Any] = {"refused": refusal, "shares": False}
                if not refusal:
                    news, pipe = REAL.pipe()
                    pid = REAL.fork()
                    if not pid:
                        REAL.close(news)
                        self._enter_fork(swaps)
                        # A fork is seeded anew, which would undo a fixed seed.
                        if random and random_state and not request["reseeds"]:
                            random.setstate(random_state)
                        if request["logs_calls"]:
                            CALLS.start()
                        TRIAL.begin(request, pipe, is_swapped=bool(self._swapper))
                        if RECORD.get("kind") == "lines":
                            CALLS.record_lines()
                        return True
                    REAL.close(pipe)
                    answer.update(_watch(pid, news, requests, request))
                    REAL.close(news)
                    self._reached |= CALLS.take()
                    self._tidy(offsets)
                answers.write(ascii(answer).encode() + b"\n")
        return False

    def _prepare(self, request: dict[str, Any]) -> tuple[str, list[Any]]:
        """Why this candidate cannot run here, or else the functions to give new code."""
        from fixvote_swap import CannotSwap

        swaps = []
        for path in request["files"]:
            try:
                if self._swapper and module_key(path) in self._ran:
                    swaps += self._swapper.swaps(path)
                elif module_key(path) in self._ran or module_key(path) not in self._reached:
                    return "the test process does not import the changed file", []
            except CannotSwap as reason:
                return str(reason), []
        return "", swaps

    def _enter_fork(self, swaps: list[Any]) -> None:
        REAL.setsid()
        output = REAL.open(_OUTPUT, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
        for number, status in self._files.items():
            if number and (status.st_dev, status.st_ino) in (_INHERITED.get(1), _INHERITED.get(2)):
                REAL.dup2(output, number)
        REAL.close(output)
        for function, code in swaps:
            function.__code__ = code
        if "linecache" in sys.modules:
            sys.modules["linecache"].clearcache()

    def _tidy(self, offsets: dict[int, int]) -> None:
        """Forks share their open files with the server, and with them the position in each."""
        for number, offset in offsets.items():
            status = self._files[number]
            if not status.st_nlink and REAL.fstat(number).st_size > status.st_size:  # captured output
                REAL.ftruncate(number, status.st_size)
            REAL.lseek(number, offset, os.SEEK_SET)


def _watch(pid: int, news: int, requests: Any, request: dict[str, Any]) -> dict[str, Any]:
    """Wait for a fork's end. It limits its own CPU time, so only waiting and output are limited here."""
    import select
    import signal

    sources, stopped, shares = [requests, news], None, TRIAL.shares
    idle, patience = 0.0, request["screen_idle"]
    while True:
        pause = _POLL if news in sources else _POLL / 50
        ready = select.select(sources, [], [], pause)[0]
        if news in ready:
            told = REAL.read(news, 1 << 16)
            shares |= SHARING in told
            if PROGRESS in told:
                idle, patience = 0.0, request["idle"]
            if told:
                continue
            sources.remove(news)
        # This also reaps the fork's orphans, since a test may wait until one of them is gone.
        ended, status, usage = REAL.wait4(-1, os.WNOHANG)
        if ended == pid:
            break
        idle += 0 if _wants_cpu(pid) else pause
        if idle > patience or requests in ready:  # during a trial, the requests can only end
            stopped = "time"
        elif REAL.path.exists(_OUTPUT) and REAL.stat(_OUTPUT).st_size > _MAX_OUTPUT:
            stopped = "output"
        if stopped:
            REAL.kill(pid, signal.SIGKILL)
            _, status, usage = REAL.wait4(pid, 0)
            break
    code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return {
        "status": code,
        "stopped": "time" if code == -signal.SIGPROF else stopped,
        "cpu": usage.ru_utime + usage.ru_stime,
        "idle": idle,
        "shares": shares,
        "left_processes": _end_group(pid),
    }


def _wants_cpu(pid: int) -> bool:
    """Waiting for a core or the disk on a busy machine is no sign of a hang."""
    try:
        return read_bytes(f"/proc/{pid}/stat").rpartition(b") ")[2][:1] in (b"R", b"D")
    except OSError:
        return False


def _end_group(pid: int) -> bool:
    """End what a fork started. Returns whether a process escaped, which only the supervisor can find."""
    import select
    import signal

    try:  # noqa: SIM105
        REAL.killpg(pid, signal.SIGKILL)
    except OSError:
        pass
    for _ in range(25):
        if not _has_children():
            return False
        select.select([], [], [], _POLL)
    return True


def _has_children() -> bool:
    try:
        while REAL.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _adopt_orphans() -> None:
    try:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    except (ImportError, AttributeError):  # the supervisor still ends them, when this server ends
        pass
