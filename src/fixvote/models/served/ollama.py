"""Ollama's native API: unlike its `/v1`, it lets us size the context and forbid cutting the prompt."""

from dataclasses import asdict

import httpx2

from fixvote.models.protocol import Finish, Request
from fixvote.models.served.address import Address
from fixvote.models.served.exchange import Answer, Json, count, http_client
from fixvote.models.usage import Usage

_FINISH: dict[str, Finish] = {"stop": "stop", "length": "length"}
_NEUTRAL = {
    "top_k": 0,
    "top_p": 1.0,
    "min_p": 0.0,
    "repeat_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}


class OllamaApi:
    connection_error: type[Exception] = httpx2.HTTPError
    max_n = 1

    def __init__(self, address: Address, model: str, key: str, timeout: float) -> None:
        self._address, self._model = address, model
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = http_client(address, timeout)
        self._context = 4096

    def body(self, request: Request, n: int, seed: int) -> Json:
        # Code takes three to four bytes a token. Each new size reloads the model, so it never shrinks.
        needed = sum(len(message.content.encode()) // 2 + 8 for message in request.messages)
        while self._context < needed + request.max_tokens:
            self._context *= 2
        return {
            "model": self._model,
            "messages": [asdict(message) for message in request.messages],
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": {
                "temperature": request.temperature,
                "seed": seed,
                "num_predict": request.max_tokens,
                "num_ctx": self._context,
                **_NEUTRAL,
            },
        }

    def post(self, body: Json) -> httpx2.Response:
        url, query = f"{self._address.url}/api/chat", self._address.query
        request = self._client.build_request("POST", url, params=query, json=body, headers=self._headers)
        return self._client.send(request, stream=True)

    def read(self, event: Json, answer: Answer) -> None:
        if event.get("error"):
            return
        choice, message = answer.choices[0], event.get("message") or {}
        choice.text += message.get("content") or ""
        choice.reasoned |= bool(message.get("thinking"))
        if event.get("done"):
            choice.finish = _FINISH.get(str(event.get("done_reason")), "error")
            answer.usage = Usage(count(event, "prompt_eval_count"), count(event, "eval_count"))
