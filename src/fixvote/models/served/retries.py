"""How long to wait for a service that is failing, and when to give up."""

import random
import time
from dataclasses import dataclass

from fixvote.models.served.faults import Fault


@dataclass(frozen=True)
class Patience:
    """In seconds, except for `tries`."""

    silence: float = 300  # a reasoning model, or a queue on a CPU, is silent for minutes
    first_delay: float = 0.5
    tries: int = 6  # in a row; rate limits are bounded by `outage` alone
    outage: float = 120
    grace: float = 5  # after a fatal error, for the replies that are already paid for


class Backoff:
    """Shared by the requests of a wave, so that all of them wait when one is told to."""

    def __init__(self, patience: Patience) -> None:
        self.until = 0.0
        self.round = 0  # requests that were in flight together and failed count as one try
        self._patience = patience
        self._tries = 0
        self._since = 0.0

    def succeeded(self) -> None:
        self._tries = 0

    def failed(self, fault: Fault, sent_in_round: int, *, ever_answered: bool) -> bool:
        """Set the time of the next try. False means give up."""
        patience, now = self._patience, time.monotonic()
        delay = fault.retry_after or 0.0
        if not self._tries:
            self._since = now
        if sent_in_round == self.round:
            self.round += 1
            self._tries += 1
            # The jitter keeps the workers of a cluster from all coming back at once.
            doubled = patience.first_delay * min(2 ** (self._tries - 1), 32) * random.uniform(1, 1.25)
            delay = max(delay, doubled)
        self.until = max(self.until, now + delay)
        # An address that has never answered is more likely wrong than down.
        most = 2 if fault.cause == "unreachable" and not ever_answered else patience.tries
        return self.until - self._since <= patience.outage and (fault.cause == "rate" or self._tries < most)
