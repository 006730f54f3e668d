"""A model's folder: its settings, its tokenizer and its chat template. No code in it is ever run."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers

from fixvote.errors import PromptTooLong
from fixvote.models.embedded.adapter import Adapter
from fixvote.models.embedded.architecture import read_architecture
from fixvote.models.embedded.chat import ChatTemplate
from fixvote.models.embedded.weights import Weights
from fixvote.models.protocol import Message, Request


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        config = self._json("config.json")
        self.architecture = read_architecture(config)
        sizes = config.get("text_config", config)
        self.context: int = sizes.get("max_position_embeddings") or sizes.get("n_positions") or 2**31
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._start = self._tokenizer.encode("").ids[:1]  # the token that some models need before any text
        self._tokenizer.post_processor = None  # it would trim spaces from offsets

        settings = self._json("special_tokens_map.json") | self._json("tokenizer_config.json")
        special = {
            name: value["content"] if isinstance(value, dict) else value
            for name, value in settings.items()
            if name.endswith("_token") and isinstance(value, str | dict)
        }
        ends = self._json("generation_config.json").get("eos_token_id", sizes.get("eos_token_id"))
        named = self._tokenizer.token_to_id(special.get("eos_token", ""))
        self.ends: frozenset[int] = frozenset(
            token for token in [*(ends if isinstance(ends, list) else [ends]), named] if token is not None
        )

        own_file = folder / "chat_template.jinja"
        template = own_file.read_text("utf-8") if own_file.exists() else settings.get("chat_template")
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        self._template = ChatTemplate(template, special)

    def weights(self, adapter: Adapter | None = None) -> Weights:
        """Only a model with a known `architecture` has weights that fixvote can read itself."""
        assert self.architecture
        return Weights(self.architecture, sorted(self.folder.glob("model*.safetensors")), adapter)

    def prompt(self, messages: Sequence[Message], reply_tokens: int = 0) -> list[int]:
        """Raises PromptTooLong unless the prompt leaves room for the reply."""
        return self._with_room(self.encode(self._template.render(messages)), reply_tokens)

    def _with_room(self, prompt: list[int], reply_tokens: int) -> list[int]:
        if len(prompt) + reply_tokens > self.context:
            raise PromptTooLong(
                f"a prompt of {len(prompt):,} tokens and a reply of {reply_tokens:,} "
                f"exceed the {self.context:,} that the model can hold"
            )
        return prompt

    def fitted(self, request: Request) -> tuple[list[int], Request]:
        """A request's prompt, and the request with no more tokens than the context leaves."""
        least = min(len(self.encode(request.draft)) + 1, request.max_tokens)
        if request.completion:
            prompt = self._with_room([*self._start, *self.encode(request.completion.text)], least)
        else:
            prompt = self.prompt(request.messages, least)
        return prompt, replace(request, max_tokens=min(request.max_tokens, self.context - len(prompt)))

    def encode(self, text: str) -> list[int]:
        return list(self._encoding(text).ids)

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Each token's characters. The tokens that hold the bytes of one character share its range."""
        return list(self._encoding(text).offsets)

    def continuation(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """The tokens and offsets of a text that starts a later line.

        Mistral's and Llama 2's tokenizers put a space before a text. They join a line break to nothing.
        """
        lead = "\n" if self.fragments([self.encode("a")]) == [" a"] else ""
        skipped = len(self.encode(lead))
        offsets = [(start - len(lead), end - len(lead)) for start, end in self.offsets(lead + text)]
        return self.encode(lead + text)[skipped:], offsets[skipped:]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=False))

    def fragments(self, runs: Iterable[Sequence[int]]) -> list[str]:
        """Each run's text as it reads after other text: some tokenizers drop a text's first space."""
        before = self.encode("a")
        return [self.decode([*before, *run])[1:] for run in runs]

    @cached_property
    def pieces(self) -> list[str]:
        """The text of every token."""
        return self.fragments([token] for token in range(self._tokenizer.get_vocab_size()))

    def _encoding(self, text: str) -> tokenizers.Encoding:
        # A lone surrogate, from bytes that were not UTF-8, is more than the tokenizer takes.
        return self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False)

    def _json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
