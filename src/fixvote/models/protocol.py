"""What a model must do, and the abilities that it may add."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from fixvote.errors import ModelFailed
from fixvote.models.usage import Usage
from fixvote.source.edits import Replacement

Finish = Literal["stop", "length", "refused", "error"]


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Completion:
    """A prompt as plain text, to be continued with a message and one fenced block."""

    text: str
    fence: str
    longest_message: int  # in characters
    of_edit: bool = False  # the block holds only the lines that change

    def finish(self, text: str) -> Finish | None:
        """How a reply ends that has come this far, or None if it goes on."""
        message, opened, block = text.partition(self.fence)
        if opened:
            return "stop" if f"\n{self.fence}" in block else None
        return "length" if len(message) > self.longest_message else None


@dataclass(frozen=True)
class Request:
    """Samples to draw from one prompt. A run is drawn in waves: several requests that differ in `indices`."""

    messages: tuple[Message, ...]
    indices: tuple[int, ...]
    seed: int
    temperature: float  # 0 is greedy
    max_tokens: int
    draft: str = ""  # text that the reply will mostly copy; it changes the speed, never the distribution
    completion: Completion | None = None  # in place of the messages, for a model that can take plain text
    rough: bool = False  # whether precision may be given up for speed


@dataclass(frozen=True)
class Reply:
    index: int
    text: str
    finish: Finish = "stop"
    usage: Usage = field(default_factory=Usage)  # what this reply added, so that a run's usage is the sum
    # Its own tokens when it was drawn, where `usage` is not that: a service bills a request's replies
    # together, and a cached reply is not billed at all.
    first_usage: Usage | None = field(default=None, compare=False)


class FailedAtACost(ModelFailed):
    """Requests that gave no reply were billed all the same."""

    def __init__(self, message: str, usage: Usage | None = None) -> None:
        super().__init__(message)
        self.usage = usage or Usage()


class Model(Protocol):
    @property
    def name(self) -> str:
        """The spec of the model that answers, such as "local:HUB_ID"."""

    def sample(self, request: Request) -> Iterator[Reply]:
        """Yield one reply for each index, as they finish. May raise PromptTooLong or ModelFailed."""


def is_taught(model: object) -> bool:
    """Whether it has learned fixvote's own prompt, and answers that with an edit."""
    return bool(getattr(model, "is_taught", False))


@runtime_checkable
class Batcher(Protocol):
    def expect(self, requests: Sequence[Request]) -> None:
        """These will be sampled next, so work on them may begin. Those expected before are forgotten."""


@runtime_checkable
class Scorer(Protocol):
    def score(self, messages: Sequence[Message], texts: Sequence[str], draft: str = "") -> list[float]:
        """The log-likelihood of each text as the start of the reply to `messages`.

        `draft` is a text that each differs from by a small edit. It allows a far cheaper estimate: from a few
        tokens after its edit, a text may be taken to be as likely as the draft is there.
        """


@dataclass(frozen=True)
class EditRequest:
    """Replies made of a message, `opening`, edited `code` and `closing`. Only the edits are decoded."""

    messages: tuple[Message, ...]
    indices: tuple[int, ...]
    seed: int
    temperature: float
    opening: str
    code: str
    closing: str
    with_message: bool
    banned: tuple[str, ...]  # no token of an edit starts with one of these: the openers of comments
    unlikely: tuple[tuple[int, int], ...]  # ranges of `code` that are free to differ, and seldom the bug
    # What edits amount to, equal for the same candidate; None if they change nothing or break the code.
    identify: Callable[[Sequence[Replacement]], str | None]
    # None asks for independent draws. Otherwise: the likeliest candidates whose identity is not among these.
    avoid: frozenset[str] | None = None


@dataclass(frozen=True)
class EditReply:
    index: int
    message: str
    replacements: tuple[Replacement, ...]  # in order; none if the draw found no usable edit
    score: float = 0.0  # higher is likelier; comparable within one prompt
    usage: Usage = field(default_factory=Usage)


@runtime_checkable
class Editor(Protocol):
    def can_edit(self) -> bool:
        """Whether `sample_edits` works with the model that answers."""

    def sample_edits(self, request: EditRequest) -> Iterator[EditReply]:
        """Yield one reply for each index. With `avoid`, fewer once there is nothing new to find."""


@dataclass(frozen=True)
class Gap:
    """A place for new lines of code. `before` ends with a line break."""

    before: str
    old: str  # the line that they replace, without its line break; empty if they are inserted
    after: str
    # In nats, how much less likely a text is than the model thinks. It is also asked about unfinished texts.
    penalty: Callable[[str], float]
    # With this, `before` is the whole prompt, and ends within an edit whose new lines each begin so.
    mark: str = ""


@dataclass(frozen=True)
class Fillings:
    """What one step of the search for a gap's text has found. A cost is in nats, and lower is likelier."""

    found: tuple[tuple[float, str], ...]  # each with its cost, in no order
    reach: float  # the next step looks for texts of up to this cost
    usage: Usage = field(default_factory=Usage)


@runtime_checkable
class Filler(Protocol):
    def can_fill(self) -> bool:
        """Whether the model that answers was trained to fill in the middle."""

    def fill(self, gap: Gap) -> Iterator[Fillings]:
        """Search in short steps, from the likeliest texts to ever less likely ones."""

    def surprise(self, before: str, code: str) -> list[float]:
        """For each line of `code`, the cost of its least expected token."""
