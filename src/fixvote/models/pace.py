"""How fast an embedded model computes on the device in use."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

_USUAL_PASS = 32  # tokens; fast mode and the search for a gap's text decode about this many at once


@dataclass(frozen=True)
class Pace:
    """A pass of n tokens takes `pass_seconds + n * token_seconds`."""

    pass_seconds: float  # mostly for reading the weights
    token_seconds: float

    @property
    def pass_cost(self) -> float:
        """The price of one more pass, in tokens."""
        return self.pass_seconds / self.token_seconds

    @property
    def tokens_a_second(self) -> float:
        return _USUAL_PASS / self.seconds(_USUAL_PASS)

    def seconds(self, tokens: int) -> float:
        return self.pass_seconds + tokens * self.token_seconds


@runtime_checkable
class Paced(Protocol):
    def pace(self) -> Pace | None:
        """None until the model has run once on this machine. Asking does not load it."""
