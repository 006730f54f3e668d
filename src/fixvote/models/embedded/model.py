"""The embedded model: loading at first use, and the prompts that it keeps between requests.

Modules that need torch are imported only when the model is first used.
"""

from __future__ import annotations

import importlib
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from fixvote.errors import BadInput, FixvoteError, ModelFailed, PromptTooLong
from fixvote.models.embedded.hub import find_model, likely_default
from fixvote.models.protocol import EditReply, EditRequest, Message, Reply, Request
from fixvote.models.spec import has_local_extra
from fixvote.models.usage import Usage
from fixvote.support.progress import SILENT, Progress

if TYPE_CHECKING:
    from fixvote.models.embedded.checkpoint import Checkpoint, Precision
    from fixvote.models.embedded.fast import FastSampler
    from fixvote.models.embedded.network import Network
    from fixvote.models.embedded.plain import PlainModel
    from fixvote.models.embedded.tree import Tree

R = TypeVar("R", Reply, EditReply)

_KEPT_PROMPTS = 6  # a study has five for each bug, two of which share their start with the next bug's
_KEPT_BYTES = 800 << 20
_MESSAGE_AND_EDITS = 128  # tokens that a reply needs beyond the code that it copies


@dataclass
class _Reading:
    """A prompt that has been read, and what fast mode has worked out from it."""

    tree: Tree
    unbilled: Usage
    fast: FastSampler | None = None

    def billed(self, reply: R) -> R:
        """The first reply pays for the prompt."""
        usage, self.unbilled = self.unbilled, Usage()
        return replace(reply, usage=reply.usage + usage)


class EmbeddedModel:
    """A model from the Hugging Face hub or a folder; None names the default.

    `precision` overrides the choice: "packed" for exact mode, "int8" for fast mode and scores.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        offline: bool = False,
        progress: Progress = SILENT,
        precision: Precision | None = None,
    ) -> None:
        if not has_local_extra():
            raise BadInput(
                'an embedded model needs the "local" extra: run pip install ".[local]" in a clone of fixvote'
            )
        self._offline, self._progress, self._precision = offline, progress, precision
        self._answering = name  # None until `find` has chosen between the default and its fallback
        self._networks: dict[Precision, Network] = {}
        self._readings: list[_Reading] = []  # the latest last
        self._lock = threading.Lock()

    @property
    def name(self) -> str:
        """Never uses the network. For the default model this is a guess until `find` or the first use."""
        return f"local:{likely_default() if self._answering is None else self._answering}"

    def find(self) -> None:
        """Settle which model will answer, and download it if necessary. This does not load it."""
        _ = self._folder

    def can_edit(self) -> bool:
        return self._checkpoint.tuned

    def sample(self, request: Request) -> Iterator[Reply]:
        return self._guarded(self._sample(request))

    def sample_edits(self, request: EditRequest) -> Iterator[EditReply]:
        return self._guarded(self._sample_edits(request))

    def score(self, messages: Sequence[Message], texts: Sequence[str], draft: str = "") -> list[float]:
        if not texts:
            return []
        with self._lock, self._failing("failed"):
            checkpoint = self._checkpoint
            from fixvote.models.embedded.scoring import log_likelihoods

            replies = [checkpoint.encode(text) for text in texts]
            prompt = self._prompt(messages, max(map(len, replies)))
            if not checkpoint.tuned:
                return self._plain.log_likelihoods(prompt, replies)
            return log_likelihoods(self._read(prompt, "int8").tree, replies, checkpoint.encode(draft))

    def _sample(self, request: Request) -> Iterator[Reply]:
        checkpoint = self._checkpoint
        from fixvote.models.embedded.exact import sample_exactly

        prompt = self._prompt(
            request.messages, min(len(checkpoint.encode(request.draft)) + 1, request.max_tokens)
        )
        request = replace(request, max_tokens=min(request.max_tokens, checkpoint.context - len(prompt)))
        if checkpoint.tuned:
            reading = self._read(prompt, "packed")
            yield from map(reading.billed, sample_exactly(reading.tree, checkpoint, request))
        else:
            yield from self._plain.sample(prompt, request)

    def _sample_edits(self, request: EditRequest) -> Iterator[EditReply]:
        checkpoint = self._checkpoint
        from fixvote.models.embedded.fast import FastSampler

        prompt = self._prompt(request.messages, len(checkpoint.encode(request.code)) + _MESSAGE_AND_EDITS)
        reading = self._read(prompt, "int8")
        if reading.fast is None or not reading.fast.serves(request):
            reading.fast = FastSampler(reading.tree, checkpoint, request)
        yield from map(reading.billed, reading.fast.sample(request))

    def _prompt(self, messages: Sequence[Message], reply_tokens: int) -> tuple[int, ...]:
        prompt, context = tuple(self._checkpoint.prompt(messages)), self._checkpoint.context
        if len(prompt) + reply_tokens > context:
            raise PromptTooLong(
                f"a prompt of {len(prompt):,} tokens and a reply of {reply_tokens:,} "
                f"exceed the {context:,} that {self.name} can hold"
            )
        return prompt

    def _read(self, prompt: tuple[int, ...], precision: Precision) -> _Reading:
        from fixvote.models.embedded.tree import Tree

        network, readings = self._network(precision), self._readings
        reading = next((r for r in readings if r.tree.network is network and r.tree.prompt == prompt), None)
        if reading:
            readings.remove(reading)
        else:
            for other in readings:
                other.tree.shrink()
            tree = Tree(network, prompt, [other.tree for other in readings])
            reading = _Reading(tree, Usage(len(prompt), cached_tokens=tree.reused))
        readings.append(reading)
        while readings[1:] and (
            readings[_KEPT_PROMPTS:] or sum(r.tree.bytes for r in readings) > _KEPT_BYTES
        ):
            del readings[0]
        return reading

    def _network(self, wanted: Precision) -> Network:
        from fixvote.models.embedded.network import Network, usable_precision

        precision = usable_precision(self._precision or wanted)
        if precision not in self._networks:
            with self._failing("cannot be loaded"):
                self._networks[precision] = Network(self._checkpoint, precision)
        return self._networks[precision]

    @cached_property
    def _folder(self) -> Path:
        self._answering, folder = find_model(self._answering, offline=self._offline, progress=self._progress)
        return folder

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        folder = self._folder
        with self._failing("cannot be loaded"):
            _import_torch()
            from fixvote.models.embedded.checkpoint import Checkpoint

            return Checkpoint(folder)

    @cached_property
    def _plain(self) -> PlainModel:
        from fixvote.models.embedded.plain import PlainModel

        self._progress.note(
            f"{self.name} is not a plain Llama or Qwen2 model, so it runs without the speed-ups"
        )
        with self._failing("cannot be loaded"):
            return PlainModel(self._checkpoint)

    def _guarded(self, replies: Iterator[R]) -> Iterator[R]:
        """The lock is free between replies, so that a caller who stops early blocks no other."""
        while True:
            with self._lock, self._failing("failed"):
                reply = next(replies, None)
            if reply is None:
                return
            yield reply

    @contextmanager
    def _failing(self, how: str) -> Iterator[None]:
        try:
            yield
        except FixvoteError:
            raise
        except Exception as error:  # the tokenizer raises Exception itself, and torch has no error of its own
            reason = (str(error).strip().splitlines() or [""])[0]
            raise ModelFailed(f"{self.name} {how}: {type(error).__name__}: {reason}") from error


def _import_torch() -> None:
    """With threads that soon stop spinning: while tests hold a core, long spins make a pass far slower."""
    ours = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
    if ours:
        os.environ["GOMP_SPINCOUNT"] = "5000"
    try:
        importlib.import_module("torch")
    finally:
        if ours:  # OpenMP has read it by now, and the user's tests must not inherit it
            os.environ.pop("GOMP_SPINCOUNT", None)
