"""Turning messages into a prompt with a model's chat template, as transformers does."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any, NoReturn

import jinja2.ext
import jinja2.nodes
import jinja2.parser
import jinja2.sandbox

from fixvote.errors import ModelFailed
from fixvote.models.protocol import Message

# Qwen3 thinks unless it is told not to. A reply has no tokens for that, and must start with the message.
_OPTIONS = {"tools": None, "documents": None, "add_generation_prompt": True, "enable_thinking": False}


class ChatTemplate:
    def __init__(self, source: str | None, special_tokens: Mapping[str, str]) -> None:
        """A base model has no template, and gets a plain transcript."""
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols, _Generation]
        )
        sandbox.filters["tojson"] = _to_json
        # The time is fixed, so that one run's prompts stay the same.
        sandbox.globals.update(special_tokens, raise_exception=_refuse, strftime_now=datetime.now().strftime)
        self._template = sandbox.from_string(source) if source else None
        self._start = special_tokens.get("bos_token", "")

    def render(self, messages: Sequence[Message]) -> str:
        if self._template is None:
            turns = "".join(f"{message.role.title()}:\n{message.content}\n\n" for message in messages)
            return f"{self._start}{turns}Assistant:\n"
        try:
            text = self._template.render(messages=list(map(asdict, messages)), **_OPTIONS)
            # A template that opens the thinking regardless is given an empty thought.
            return f"{text}\n</think>\n\n" if text.rstrip().endswith("<think>") else text
        except jinja2.TemplateError as error:
            if len(messages) < 2 or messages[0].role != "system":
                raise ModelFailed(f"the model's chat template fails: {error}") from None
        # Some templates refuse a system turn.
        system, first, *rest = messages
        return self.render([Message(first.role, f"{system.content}\n\n{first.content}"), *rest])


class _Generation(jinja2.ext.Extension):
    """`{% generation %}` marks the assistant's text for training, and changes nothing in a prompt."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _to_json(value: object, **options: Any) -> str:
    """Unlike Jinja's own filter, this does not escape HTML."""
    return json.dumps(value, **{"ensure_ascii": False, **options})


def _refuse(reason: str) -> NoReturn:
    raise jinja2.TemplateError(reason)
