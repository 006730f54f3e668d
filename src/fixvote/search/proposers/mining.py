"""Mining the project's past fixes, which templates and replays both wait for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fixvote.precedents.search import Pool
from fixvote.search import policy
from fixvote.search.offer import Offer


@dataclass
class Mining:
    pool: Callable[[], Pool]
    is_done: bool = False
    name = "mine the history"

    def offer(self, chances: Sequence[float]) -> Offer:
        """A proposer makes this offer in place of its own, with the chances of what it will then draw."""
        return Offer(self.name, self._run, policy.SECONDS_TO_MINE, chances)

    def _run(self) -> tuple[()]:
        self.pool()
        self.is_done = True
        return ()
