"""What a model must do, and the abilities that it may add."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from fixvote.values import Usage


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Request:
    """Samples to draw from one prompt. A run is drawn in waves: several requests that differ in `indices`."""

    messages: tuple[Message, ...]
    indices: tuple[int, ...]
    seed: int
    temperature: float  # 0 is greedy
    max_tokens: int
    draft: str = ""  # text that the reply will mostly copy; it changes the speed, never the distribution


@dataclass(frozen=True)
class Reply:
    index: int
    text: str
    finish: Literal["stop", "length", "refused", "error"] = "stop"
    usage: Usage = field(default_factory=Usage)  # what this reply added, so that a run's usage is the sum


class Model(Protocol):
    @property
    def name(self) -> str:
        """The spec of the model that answers, such as "local:HUB_ID"."""

    def sample(self, request: Request) -> Iterator[Reply]:
        """Yield one reply for each index, as they finish. May raise PromptTooLong or ModelFailed."""


@runtime_checkable
class Scorer(Protocol):
    def score(self, messages: Sequence[Message], texts: Sequence[str]) -> list[float]:
        """The log-likelihood of each text as the start of the reply to `messages`."""
