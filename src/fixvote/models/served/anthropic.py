"""Anthropic's Messages API."""

from dataclasses import replace

import anthropic

from fixvote.models.protocol import Finish, Request
from fixvote.models.served.address import Address
from fixvote.models.served.exchange import Answer, Json, count
from fixvote.models.served.sdk import SdkApi
from fixvote.models.usage import Usage

_FINISH: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refused",
}


class AnthropicApi(SdkApi):
    sdk = anthropic
    path = "/v1/messages"
    max_n = 1

    def __init__(self, address: Address, model: str, key: str, timeout: float) -> None:
        self._model = model
        is_token = address.variable == "ANTHROPIC_AUTH_TOKEN"
        credentials = {"Authorization": f"Bearer {key}"} if is_token else {"X-Api-Key": key}
        super().__init__(anthropic.Anthropic, address, credentials if key else {}, timeout)

    def body(self, request: Request, n: int, seed: int) -> Json:
        turns: list[Json] = [
            {"role": message.role, "content": [{"type": "text", "text": message.content}]}
            for message in request.messages
            if message.role != "system"
        ]
        # Writing to the cache costs extra, and a greedy prompt is sent only once.
        if request.temperature:
            # The mark after the examples serves a later round, which changes only the last turn.
            for turn in turns[-2:]:
                turn["content"][0]["cache_control"] = {"type": "ephemeral"}
        body: Json = {
            "model": self._model,
            "messages": turns,
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
            "stream": True,
        }
        if system := "\n\n".join(message.content for message in request.messages if message.role == "system"):
            body["system"] = system
        return body

    def read(self, event: Json, answer: Answer) -> None:
        message = event.get("message") or event  # message_start wraps what an unstreamed response is
        if usage := message.get("usage"):
            read = count(usage, "cache_read_input_tokens")
            written = count(usage, "cache_creation_input_tokens")
            now = Usage(
                count(usage, "input_tokens") + read + written, count(usage, "output_tokens"), read, written
            )
            # The last event may repeat only the count that changed.
            if answer.usage and now.prompt_tokens < answer.usage.prompt_tokens:
                now = replace(answer.usage, completion_tokens=now.completion_tokens)
            answer.usage = now
        if event.get("error"):
            return
        choice, delta = answer.choices[0], event.get("delta") or {}
        for block in (*(message.get("content") or ()), event.get("content_block") or {}, delta):
            if block.get("type") in ("text", "text_delta"):
                choice.text += block.get("text") or ""
            choice.reasoned |= "thinking" in str(block.get("type"))
        if reason := delta.get("stop_reason") or message.get("stop_reason"):
            choice.finish = _FINISH.get(reason, "error")
