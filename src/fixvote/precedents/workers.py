"""Running jobs on every core.

`multiprocessing` would run the caller's script again wherever it cannot fork, and forking is unsafe beside
threads. These workers are fresh interpreters that import only the function that they are sent.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_START = "import sys; sys.path[:] = sys.argv[1:]; from fixvote.precedents.workers import serve; serve()"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(
    work: Callable[[Job], Result], jobs: Sequence[Job]
) -> Generator[tuple[Job, Result | None], None, None]:
    """Each job with its result, as they finish. The result is None if the job killed its worker.

    `work` must be importable. Close the iterator to end the workers early.
    """
    size = min(cores(), len(jobs))
    if size < 2 or not sys.executable or getattr(sys, "frozen", False):
        yield from ((job, work(job)) for job in jobs)
        return
    waiting = deque(jobs)
    workers: list[subprocess.Popen[bytes]] = []
    idle: list[subprocess.Popen[bytes]] = []
    running: dict[Future[Any], tuple[Job, subprocess.Popen[bytes]]] = {}
    threads = ThreadPoolExecutor(size)
    try:
        while waiting or running:
            while waiting and len(running) < size:
                if not idle:
                    workers.append(_start())
                    idle.append(workers[-1])
                job, worker = waiting.popleft(), idle.pop()
                running[threads.submit(_ask, worker, work, job)] = job, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, worker), result = running.pop(future), future.result()
                if isinstance(result, Exception):
                    raise result
                if result is not None:
                    idle.append(worker)
                yield job, result
    finally:
        for worker in workers:
            worker.kill()
        threads.shutdown()
        for worker in workers:
            with suppress(OSError):
                worker.__exit__(None, None, None)
            worker.wait()


def _start() -> subprocess.Popen[bytes]:
    # The current folder is left out, because the user's modules there may shadow the standard library.
    paths = [path for path in sys.path if path]
    return subprocess.Popen(
        [sys.executable, "-c", _START, *paths],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # only the parent gets Ctrl-C, and it kills the workers
    )


def _ask(worker: subprocess.Popen[bytes], work: object, job: object) -> Any:
    assert worker.stdin and worker.stdout
    try:
        pickle.dump((work, job), worker.stdin)
        worker.stdin.flush()
        return pickle.load(worker.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        return None


def serve() -> None:
    """The main loop of a worker. An EOFError ends it when the parent exits or is killed."""
    gc.set_threshold(50_000)  # jobs make many short-lived objects, and few cycles
    while True:
        work, job = pickle.load(sys.stdin.buffer)
        try:
            result = work(job)
        except Exception as error:
            result = error
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()
