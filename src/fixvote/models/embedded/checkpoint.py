"""A model's folder: its settings, its tokenizer and its chat template. No code in it is ever run."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NoReturn

import jinja2.sandbox
import tokenizers

from fixvote.errors import ModelFailed
from fixvote.models.protocol import Message

# "packed" is float32 arithmetic on 16-bit weights, and "half" is for accelerators.
Precision = Literal["float32", "packed", "int8", "half"]


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = self._json("config.json")
        self.weight_files = sorted(folder.glob("model*.safetensors"))
        self.rope: dict[str, Any] = {
            "rope_theta": self.config.get("rope_theta", 10_000.0),
            **(self.config.get("rope_scaling") or self.config.get("rope_parameters") or {}),
        }
        sizes = self.config.get("text_config", self.config)
        self.context: int = sizes.get("max_position_embeddings") or sizes.get("n_positions") or 2**31
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.post_processor = None  # it would trim spaces from offsets

        settings = self._json("special_tokens_map.json") | self._json("tokenizer_config.json")
        self._special = {
            name: value["content"] if isinstance(value, dict) else value
            for name, value in settings.items()
            if name.endswith("_token") and isinstance(value, str | dict)
        }
        ends = self._json("generation_config.json").get("eos_token_id", sizes.get("eos_token_id"))
        named = self._tokenizer.token_to_id(self._special.get("eos_token", ""))
        self.ends: frozenset[int] = frozenset(
            token for token in [*(ends if isinstance(ends, list) else [ends]), named] if token is not None
        )

        own_file = folder / "chat_template.jinja"
        template = own_file.read_text("utf-8") if own_file.exists() else settings.get("chat_template")
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._template = sandbox.from_string(template) if template else None

    @property
    def tuned(self) -> bool:
        """Whether `Network` computes this architecture."""
        config = self.config
        unknown = ("attention_bias", "mlp_bias", "use_sliding_window", "quantization_config")
        return (
            config.get("model_type") in ("llama", "qwen2")
            and config.get("hidden_act", "silu") == "silu"
            and self.rope.get("rope_type", self.rope.get("type", "default")) == "default"
            and not any(config.get(setting) for setting in unknown)
        )

    def prompt(self, messages: Sequence[Message]) -> list[int]:
        if self._template is None:  # a base model
            text = "".join(f"{message.role.title()}:\n{message.content}\n\n" for message in messages)
            return self.encode(f"{self._special.get('bos_token', '')}{text}Assistant:\n")
        try:
            return self.encode(self._render(self._template, messages))
        except jinja2.TemplateError as error:
            if len(messages) < 2 or messages[0].role != "system":
                raise ModelFailed(f"the chat template in {self.folder} fails: {error}") from None
        # Some templates refuse a system turn.
        system, first, *rest = messages
        return self.prompt([Message(first.role, f"{system.content}\n\n{first.content}"), *rest])

    def encode(self, text: str) -> list[int]:
        return list(self._encoding(text).ids)

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Each token's characters. The tokens that hold the bytes of one character share its range."""
        return list(self._encoding(text).offsets)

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

    def _render(self, template: jinja2.Template, messages: Sequence[Message]) -> str:
        def refuse(reason: str) -> NoReturn:
            raise jinja2.TemplateError(reason)

        turns = [asdict(message) for message in messages]
        return template.render(
            messages=turns, add_generation_prompt=True, raise_exception=refuse, **self._special
        )

    def _json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
