"""OpenAI's Responses API, for the models that `/chat/completions` does not serve."""

import json
from dataclasses import asdict

from fixvote.models.protocol import Finish, Request
from fixvote.models.served.address import Address
from fixvote.models.served.exchange import Answer, Json, count
from fixvote.models.served.faults import read_fault
from fixvote.models.served.openai import OpenAiApi, prompt_id
from fixvote.models.usage import Usage

# By the reason why a response is incomplete, or else by its status.
_FINISH: dict[str, Finish] = {"completed": "stop", "max_output_tokens": "length", "content_filter": "refused"}


class ResponsesApi(OpenAiApi):
    path = "/responses"

    def __init__(self, address: Address, model: str, key: str, timeout: float) -> None:
        super().__init__(address, model, key, timeout)
        self.max_n = 1

    def body(self, request: Request, n: int, seed: int) -> Json:
        return {
            "model": self._model,
            "input": [asdict(message) for message in request.messages],
            "temperature": request.temperature,
            "max_output_tokens": request.max_tokens,
            "prompt_cache_key": prompt_id(request),
            "store": False,  # by default, this API keeps the user's code for later requests
            "stream": True,
        }

    def read(self, event: Json, answer: Answer) -> None:
        response = event.get("response") or event  # the last event wraps what an unstreamed response is
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details")
            answer.usage = Usage(
                count(usage, "input_tokens"),
                count(usage, "output_tokens"),
                count(details, "cached_tokens"),
                count(details, "cache_write_tokens"),
            )
        if response.get("error") or event.get("type") == "error":
            answer.fault = read_fault(200, json.dumps(response), {})
            return
        choice = answer.choices[0]
        if event.get("type") == "response.output_text.delta":
            choice.text += event["delta"]
        items = [event.get("item") or {}, *(response.get("output") or ())]
        choice.reasoned |= any(item.get("type") == "reasoning" for item in items)
        if response.get("status") in ("completed", "incomplete", "failed", "cancelled"):
            parts = [part for item in items if item.get("type") == "message" for part in item["content"]]
            choice.text = choice.text or "".join(part.get("text") or "" for part in parts)
            reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
            is_refusal = any(part.get("type") == "refusal" for part in parts)
            choice.finish = "refused" if is_refusal else _FINISH.get(reason, "error")
