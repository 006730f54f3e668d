"""Spreading bugs over Dask workers. They need no shared disk: each record goes to the run as it is made."""

import threading
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress

from distributed import Client, Event, Future, KilledWorker, Queue, WorkerPlugin, get_worker, wait
from distributed.comm.core import CommClosedError

from fixvote.errors import BadInput, ModelFailed
from fixvote.models.protocol import Model
from fixvote.precedents.precedent import Precedent
from fixvote.settings import Settings
from fixvote.study.bench import Bench, Store, Task
from fixvote.study.corpus import Corpus
from fixvote.study.records import from_line, to_line
from fixvote.support.progress import NoteKeeper, Progress

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.2
_MOST_DEATHS = 3


class Station(WorkerPlugin):
    """The study on a worker. The scheduler hands it to every worker, also to those that join later."""

    def __init__(self, corpus: Corpus, settings: Settings, model: Model | None) -> None:
        self._corpus, self._settings, self._model = corpus, settings, model

    def setup(self, worker: object) -> None:
        self.notes = NoteKeeper(Progress())
        self.bench = Bench(self._corpus, self._settings, self.notes, self._model)
        # One bug at a time: a bench is not made for threads, and an embedded model uses every core.
        self.turn = threading.Lock()


def spread(
    address: str,
    station: Station,
    bugs: Sequence[Precedent],
    task_for: Callable[[Precedent], Task],
    store: Store,
    progress: Progress,
) -> Iterator[Precedent]:
    """Yield each bug when it is done."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot reach a Dask scheduler at {address}: {error}") from None
    name = f"fixvote-{uuid.uuid4().hex}"
    with client:
        try:
            client.register_plugin(station, name=name)
        except Exception as error:  # whatever unpickling raised there
            raise BadInput(f"the scheduler and each worker need this version of fixvote: {error}") from None
        try:
            yield from _drive(client, name, bugs, task_for, store, progress)
        except (CancelledError, CommClosedError):
            raise ModelFailed("the Dask scheduler is gone; the same command resumes") from None
        finally:
            with suppress(Exception):  # the cluster may be gone
                client.unregister_worker_plugin(name)


def _drive(
    client: Client,
    name: str,
    bugs: Sequence[Precedent],
    task_for: Callable[[Precedent], Task],
    store: Store,
    progress: Progress,
) -> Iterator[Precedent]:
    lines, waiting = Queue(name, client), deque(bugs)
    running: dict[Future[list[str] | None], Precedent] = {}
    deaths: Counter[str] = Counter()
    while waiting or running:
        threads = sum(client.nthreads().values())
        if not threads:
            progress.note("the cluster has no workers; waiting for one")
        while waiting and len(running) <= threads:
            bug = waiting.popleft()
            attempt = f"{name}-{uuid.uuid4().hex}"
            running[client.submit(_work, name, attempt, _Sealed(task_for(bug)), key=attempt)] = bug
        with suppress(TimeoutError):
            wait(list(running), _POLL_SECONDS, return_when="FIRST_COMPLETED")
        # Taken before the records are, so that all of a finished task's are stored by then.
        finished = [future for future in running if future.done()]
        for line in lines.get(batch=True):
            store(from_line(line))
        for future in finished:
            bug = running.pop(future)
            with suppress(KilledWorker):
                for note in future.result() or ():
                    progress.note(note)
            Event(future.key, client).clear()
            if not task_for(bug).methods:
                yield bug
                continue
            deaths[bug.id] += 1
            if deaths[bug.id] == _MOST_DEATHS:
                raise ModelFailed(f"{_MOST_DEATHS} workers died on {bug.id}; they may need more memory")
            progress.note(f"a worker was lost; another goes on with {bug.id}")
            waiting.appendleft(bug)


class _Sealed:
    """Dask would look inside a dataclass for tasks of its own."""

    def __init__(self, task: Task) -> None:
        self.task = task


def _work(name: str, attempt: str, sealed: _Sealed) -> list[str] | None:
    """Returns the notes so far."""
    # Dask starts a dead worker's task afresh. That would redraw what was stored since, so it is handed back.
    started = Event(attempt)
    if started.is_set():
        return None
    started.set()
    station, lines = get_worker().plugins[name], Queue(name)
    assert isinstance(station, Station)
    with station.turn:
        station.bench.run(sealed.task, lambda record: lines.put(to_line(record)))
        return list(station.notes.notes)
