"""Running an iterator in a thread, so that a deadline can be kept however long an item takes."""

import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from fixvote.errors import OutOfBudget

T = TypeVar("T")


class Background(Generic[T]):
    """Starts at once. Iterating gives the items as they come, and raises what the iterator raised."""

    def __init__(self, items: Iterable[T], deadline: float, *, daemon: bool) -> None:
        self._deadline = deadline
        self._queue: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()
        self._cancelled = False
        threading.Thread(target=self._pump, args=(items,), daemon=daemon).start()

    def __iter__(self) -> Iterator[T]:
        try:
            while (entry := self._next()) is not None:
                if isinstance(entry, BaseException):
                    raise entry
                yield entry[0]
        finally:
            self._cancelled = True  # the thread stops after the item that it is working on

    def _next(self) -> tuple[T] | BaseException | None:
        while True:
            # Short waits, since a blocked queue does not see Ctrl-C everywhere.
            try:
                return self._queue.get(timeout=0.2)
            except queue.Empty:
                if time.monotonic() > self._deadline:
                    raise OutOfBudget from None

    def _pump(self, items: Iterable[T]) -> None:
        try:
            for item in items:
                self._queue.put((item,))
                if self._cancelled:
                    break
        except BaseException as error:
            self._queue.put(error)
        else:
            self._queue.put(None)
