"""Any server that offers `/chat/completions`."""

import hashlib
from dataclasses import asdict

import openai

from fixvote.models.protocol import Finish, Request
from fixvote.models.served.address import Address
from fixvote.models.served.exchange import Answer, Json, count
from fixvote.models.served.sdk import SdkApi
from fixvote.models.usage import Usage

_FINISH: dict[str, Finish] = {
    "stop": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "refused",
}
# Servers that people run themselves cut the tail of the distribution unless told not to.
_NEUTRAL = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repeat_penalty": 1.0, "repetition_penalty": 1.0}


def prompt_id(request: Request) -> str:
    """Lets a provider send all requests for one prompt to the machine that has cached it."""
    return hashlib.sha256(repr(request.messages).encode()).hexdigest()[:32]


class OpenAiApi(SdkApi):
    sdk = openai
    path = "/chat/completions"

    def __init__(self, address: Address, model: str, key: str, timeout: float) -> None:
        self.max_n = 128 if address.provider is None or address.provider.takes_n else 1
        self._model = model
        self._provider = address.provider.name if address.provider else None
        credentials = {"Authorization": f"Bearer {key}"} if key else {}
        if self._provider == "Azure":
            credentials["api-key"] = key
        super().__init__(openai.OpenAI, address, credentials, timeout)

    def body(self, request: Request, n: int, seed: int) -> Json:
        limit = "max_completion_tokens" if self._provider in ("OpenAI", "Azure", "Groq") else "max_tokens"
        body: Json = {
            "model": self._model,
            "messages": [asdict(message) for message in request.messages],
            "temperature": request.temperature,
            "seed": seed,
            limit: request.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if n > 1:  # some models refuse even n = 1
            body["n"] = n
        # OpenAI may keep a chat unless told not to, and an unknown server may be a gateway to it.
        if self._provider in (None, "OpenAI", "Azure"):
            body["store"] = False
        match self._provider:
            case None:
                body |= _NEUTRAL
            case "OpenAI" | "Azure":
                body["prompt_cache_key"] = prompt_id(request)
            case "OpenRouter":
                body["session_id"] = prompt_id(request)  # stay with the upstream whose cache is warm
                body["plugins"] = [{"id": "context-compression", "enabled": False}]
                if self._model.startswith("anthropic/"):
                    last = body["messages"][-1]
                    mark = {"type": "ephemeral"}
                    last["content"] = [{"type": "text", "text": last["content"], "cache_control": mark}]
            case "DeepSeek":
                body["thinking"] = {"type": "disabled"}  # while it thinks, it ignores the temperature
        return body

    def read(self, event: Json, answer: Answer) -> None:
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details")
            prompt = count(usage, "prompt_tokens")
            # llama-server reports each choice separately; the others give a running total.
            earlier = answer.usage.completion_tokens if answer.usage and "timings" in event else 0
            answer.usage = Usage(
                prompt,
                # The total includes any reasoning, which is billed as output.
                earlier + max(count(usage, "completion_tokens"), count(usage, "total_tokens") - prompt),
                count(details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens"),
                count(details, "cache_write_tokens"),
            )
        if event.get("system_fingerprint") == "fp_ollama":
            answer.warning = (
                f"Ollama's /v1 endpoint cuts long prompts silently: use --model ollama:{self._model}"
            )
        for position, part in enumerate(event.get("choices") or ()):
            whole = "delta" not in part and "message" in part
            choice = answer.choices[position if whole else int(part.get("index") or 0)]
            message = part.get("delta") or part.get("message") or {}
            content = message.get("content") or ""
            if isinstance(content, list):
                choice.reasoned |= any(block.get("type") == "thinking" for block in content)  # Mistral
                content = "".join(block["text"] for block in content if block.get("type") == "text")
            choice.text += content
            choice.reasoned |= bool(message.get("reasoning") or message.get("reasoning_content"))
            if message.get("refusal"):
                choice.finish = "refused"
            elif (part.get("finish_reason") or whole) and choice.finish is None:
                choice.finish = _FINISH.get(str(part.get("finish_reason")).lower(), "error")
        if usage and _reasoning_tokens(usage):
            for choice in answer.choices.values():
                choice.reasoned = True


def _reasoning_tokens(usage: Json) -> int:
    """Gemini and xAI show no reasoning, and count it only in the total."""
    unlisted = (
        count(usage, "total_tokens") - count(usage, "prompt_tokens") - count(usage, "completion_tokens")
    )
    return max(count(usage.get("completion_tokens_details"), "reasoning_tokens"), unlisted)
