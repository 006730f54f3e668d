"""A warm server that loads the tests on another core, while the first run is under way."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from fixvote.runners.trials.lane import Lane
from fixvote.runners.trials.server import seconds_to_start
from fixvote.runners.workbench import Run


class HeadStart:
    def __init__(self) -> None:
        self._lane: Lane | None = None
        self._key: Hashable = None
        self._ready: Future[None] = Future()

    def begin(self, key: Hashable, new_lane: Callable[[], Lane]) -> None:
        """`key` stands for what the server is to load. One that has loaded something else is replaced."""
        if not self._lane or key != self._key:
            self.close()
            self._key, self._lane, pool = key, new_lane(), ThreadPoolExecutor(1, "fixvote-lane")
            self._ready = pool.submit(self._lane.prepare)
            pool.shutdown(wait=False)

    def may_have_spoiled(self, first: Run) -> bool:
        """Whether the run may have failed only because the server took a port or a file that it needed."""
        if not self._lane or first.passed or first.exit.stopped:
            return False
        is_ready = bool(wait([self._ready], seconds_to_start(first)).done)
        return not is_ready or self._lane.may_share

    def take(self, key: Hashable) -> Lane | None:
        if key != self._key or not self._ready.done() or self._ready.exception():
            self.close()
        lane, self._lane = self._lane, None
        return lane

    def close(self) -> None:
        lane, self._lane = self._lane, None
        if lane:
            lane.cancel()
            wait([self._ready])
            lane.close()
