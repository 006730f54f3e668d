"""What a run may spend, and what it has spent: seconds, tokens and money."""

import threading
import time
from collections.abc import Sequence

from fixvote.errors import BadInput, OutOfBudget
from fixvote.models.usage import Usage, cost
from fixvote.support.progress import Progress


class OutOfTokens(OutOfBudget):
    """No more samples can be paid for."""


class Budget:
    def __init__(
        self,
        seconds: float,
        tokens: int | None = None,
        price: Sequence[float] = (),
        money: float | None = None,
    ) -> None:
        if money is not None and not price:
            raise BadInput("--max-cost needs --price, to know what a token costs")
        self.usage = Usage()
        self._started = time.monotonic()
        self.deadline = self._started + seconds
        self._tokens, self._price, self._money = tokens, price, money
        self._lock = threading.Lock()

    @property
    def seconds_spent(self) -> float:
        return time.monotonic() - self._started

    @property
    def tokens_spent(self) -> int:
        return self.usage.prompt_tokens + self.usage.completion_tokens

    @property
    def money_spent(self) -> float | None:
        return cost(self.usage, self._price)

    def spend(self, usage: Usage) -> None:
        """Any thread may call this."""
        with self._lock:
            self.usage += usage

    def check_time(self, doing: str = "") -> None:
        if time.monotonic() > self.deadline:
            raise OutOfBudget("the time limit (--max-time) was reached" + (doing and f" while {doing}"))

    def affordable(self, samples: int, each: Usage) -> int:
        """How many of these samples can be paid for: at least one, or OutOfTokens."""
        samples = self._within_tokens(samples, each.prompt_tokens + each.completion_tokens)
        if self._money is None or not (price := cost(each, self._price)):
            return samples
        spent = self.money_spent or 0
        if count := int(max(0, self._money - spent) / price):
            return min(samples, count)
        raise OutOfTokens(
            f"the cost limit (--max-cost) was reached: {spent:.4f} of {self._money:g} is spent, "
            f"and a sample costs about {price:.4f}"
        )

    def _within_tokens(self, samples: int, tokens_each: int) -> int:
        if self._tokens is None or not tokens_each:
            return samples
        if count := max(0, self._tokens - self.tokens_spent) // tokens_each:
            return min(samples, count)
        raise OutOfTokens(
            f"the token budget was reached: {self.tokens_spent:,} of {self._tokens:,} are spent, "
            f"and a sample takes about {tokens_each:,}"
        )


class WithinTime(Progress):
    """Ends mining or learning at the deadline. The next run goes on from what was mined."""

    def __init__(self, budget: Budget, progress: Progress) -> None:
        self._budget, self._progress = budget, progress

    def note(self, text: str) -> None:
        self._progress.note(text)

    def step(self, label: str, done: int = 0, total: int | None = None, detail: str = "") -> None:
        self._budget.check_time(label)
        self._progress.step(label, done, total, detail)
