"""The plain path, for any architecture that transformers knows: one sample and one token at a time."""

import copy
import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.exact import push
from fixvote.models.embedded.torch_network import placement
from fixvote.models.embedded.tree import Logits
from fixvote.models.embedded.walks import log_softmax, pick, randomness
from fixvote.models.protocol import Finish, Message, Reply, Request
from fixvote.models.usage import Usage


class PlainPath:
    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self._checkpoint, (self._device, kind) = checkpoint, placement(device)
        with _quiet():
            model: Any = transformers.AutoModelForCausalLM.from_pretrained(
                checkpoint.folder, dtype=kind, trust_remote_code=False, use_safetensors=True
            )
        self._model = model.eval()  # it is moved at first use, when a failure can fall back to the CPU
        self._takes = inspect.signature(model.forward).parameters
        # The cache's name depends on the architecture and on the version of transformers.
        self._cache = next(
            (name for name in ("cache", "past_key_values", "cache_params") if name in self._takes), ""
        )
        self._latest: tuple[Sequence[int], Logits, Any] | None = None

    def sample(self, request: Request) -> Iterator[Reply]:
        prompt, request = self._checkpoint.fitted(request)
        unbilled = 0 if self._latest and self._latest[0] == prompt else len(prompt)
        for index in request.indices:
            random = randomness(request.seed, index, prompt)
            tokens: list[int] = []
            logits, cache = self._read(prompt)
            finish: Finish | None = None
            written = 0
            while not finish and written < request.max_tokens:
                if tokens:
                    logits, cache = self._forward([*prompt, *tokens], 1, cache)
                token, written = pick(logits[-1], request.temperature, random), written + 1
                finish = push(tokens, token, self._checkpoint, request)
            usage, unbilled = Usage(unbilled, written), 0
            yield Reply(index, self._checkpoint.decode(tokens), finish or "length", usage)

    def score(self, messages: Sequence[Message], texts: Sequence[str], draft: str) -> list[float]:
        replies = [self._checkpoint.encode(text) for text in texts]
        prompt = self._checkpoint.prompt(messages, max(map(len, replies)))
        totals = []
        for reply in replies:
            first, cache = self._read(prompt)
            rows = [*first, *self._forward([*prompt, *reply], len(reply), cache)[0][:-1]] if reply else []
            totals.append(sum(float(log_softmax(row)[token]) for row, token in zip(rows, reply, strict=True)))
        return totals

    def _read(self, prompt: Sequence[int]) -> tuple[Logits, Any]:
        if not self._latest or self._latest[0] != prompt:
            self._model.to(self._device)
            self._latest = prompt, *self._forward(prompt, 1, None)
        return self._latest[1], copy.deepcopy(self._latest[2])

    def _forward(self, tokens: Sequence[int], count: int, cache: Any) -> tuple[Logits, Any]:
        """Logits for the last `count` tokens. `cache`, if any, holds all the others."""
        options = {"logits_to_keep": count} if "logits_to_keep" in self._takes else {}
        if cache is not None:
            tokens, options[self._cache] = tokens[-count:], cache
        with torch.no_grad(), _quiet():
            output = self._model(torch.tensor([tokens], device=self._device), use_cache=True, **options)
        return output.logits[0, -count:].float().cpu().numpy(), getattr(output, self._cache, None)


@contextmanager
def _quiet() -> Iterator[None]:
    logging: Any = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            logging.disable_progress_bar()
            yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
