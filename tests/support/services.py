"""A loopback server that speaks the OpenAI, Anthropic and Ollama formats, and misbehaves on request."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KINDS = {"/chat/completions": "openai", "/v1/messages": "anthropic", "/api/chat": "ollama"}
KINDS["/responses"] = "responses"


@dataclass
class Call:
    """A request that the server received, and what it billed."""

    number: int
    kind: str
    path: str
    headers: dict
    body: dict
    time: float = field(default_factory=time.monotonic)
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def prompt(self):
        messages = self.body.get("messages") or self.body["input"]
        contents = [self.body.get("system", ""), *(message["content"] for message in messages)]
        return "\n".join(c if isinstance(c, str) else "".join(b["text"] for b in c) for c in contents)


@dataclass
class Raw:
    """A response of exactly this. A list is sent piece by piece, and its callables are run on the way."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


DROP = object()  # close the connection without a response


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n"


def tokens(text):
    return len(text) // 4 + 1


class FakeService:
    """A context manager; give `url(kind)` as the base URL.

    replies: texts, given round and round, or a function of (call, how many were given before).
    n: "honoured", "ignored", "refused", or the most that it allows.
    context: the most prompt tokens that it takes. key: the key that it demands.
    script: a function of the call that returns a Raw or DROP, or None for the usual answer.
    """

    def __init__(
        self,
        replies=None,
        *,
        n="honoured",
        latency=0,
        context=None,
        key=None,
        streams=True,
        script=None,
        port=0,
    ):
        replies = replies or (lambda _, count: f"reply {count}")
        self.replies = replies if callable(replies) else lambda _, count: replies[count % len(replies)]
        self.n, self.latency, self.context, self.key, self.streams = n, latency, context, key, streams
        self.script = script or (lambda _: None)
        self.name = "fake"  # the Server header
        self.calls = []
        self.given = 0
        self.closing = threading.Event()  # a script that hangs waits for this
        self._read = {}  # when each prompt entered its cache
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.service = self

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, kind="openai"):
        return f"http://127.0.0.1:{self._server.server_port}" + "/v1" * (kind == "openai")

    def receive(self, path, headers, body):
        kind = next((kind for end, kind in KINDS.items() if path.partition("?")[0].endswith(end)), None)
        with self._lock:
            self.calls.append(Call(len(self.calls), kind, path, headers, body))
            return self.calls[-1]

    def respond(self, call):
        return self._refusal(call) or self.script(call) or self._answer(call)

    def _refusal(self, call):
        given = call.headers.get("x-api-key") or call.headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and given != self.key:
            return error(401, f"Incorrect API key provided: {given}.", code="invalid_api_key")
        if call.kind is None:
            return error(404, "Not Found")
        if "n" in call.body and self.n == "refused":
            return error(400, "Unsupported parameter: 'n' is not supported with this model.", param="n")
        if isinstance(self.n, int) and call.body.get("n", 1) > self.n:
            text = f"Invalid 'n': integer above maximum value. Expected a value <= {self.n}, but got more."
            return error(400, text, param="n", code="integer_above_max_value")
        if self.context and tokens(call.prompt) > self.context:
            return {
                "openai": error(400, f"This model's maximum context length is {self.context} tokens."),
                "anthropic": error(400, "prompt is too long", type="invalid_request_error"),
                "ollama": Raw(400, {"error": "the input length exceeds the context length"}),
            }[call.kind]
        return None

    def _answer(self, call):
        self.closing.wait(self.latency)
        count = 1 if self.n == "ignored" else call.body.get("n", 1)
        cacheable = call.kind in ("openai", "responses") or "cache_control" in json.dumps(call.body)
        with self._lock:
            texts = [self.replies(call, self.given + i) for i in range(count)]
            self.given += count
            call.prompt_tokens, call.completion_tokens = tokens(call.prompt), sum(map(tokens, texts))
            # As at the providers, a prompt is in the cache only once a reply to it has begun.
            if cacheable and self._read.setdefault(call.prompt, time.monotonic()) < call.time:
                call.cached_tokens = call.prompt_tokens
        write = {"openai": _openai, "anthropic": _anthropic, "ollama": _ollama, "responses": _responses}[
            call.kind
        ]
        return Raw(200, write(call, texts, self.streams and call.body.get("stream")))


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _openai(call, texts, stream):
    usage = {
        "prompt_tokens": call.prompt_tokens,
        "completion_tokens": call.completion_tokens,
        "total_tokens": call.prompt_tokens + call.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": call.cached_tokens},
    }
    if not stream:
        choices = [
            {"index": i, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            for i, text in enumerate(texts)
        ]
        return {"object": "chat.completion", "choices": choices, "usage": usage}
    events = [
        {"choices": [{"index": i, "delta": {"content": _halves(text)[half]}, "finish_reason": finish}]}
        for half, finish in enumerate((None, "stop"))
        for i, text in enumerate(texts)
    ]
    if call.body.get("stream_options", {}).get("include_usage"):
        events.append({"choices": [], "usage": usage})
    return [": keep-alive\n\n", *map(sse, events), "data: [DONE]\n\n"]


def _responses(call, texts, stream):
    usage = {
        "input_tokens": call.prompt_tokens,
        "output_tokens": call.completion_tokens,
        "input_tokens_details": {"cached_tokens": call.cached_tokens},
    }
    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hmm"}]}
    message = {"type": "message", "content": [{"type": "output_text", "text": texts[0]}]}
    begun = {"object": "response", "status": "in_progress", "error": None, "output": [], "usage": None}
    response = begun | {"status": "completed", "output": [thought, message], "usage": usage}
    if not stream:
        return response
    events = [
        {"type": "response.created", "response": begun},
        {"type": "response.reasoning_text.delta", "delta": "Hmm"},
        {"type": "response.output_item.done", "item": thought},
        *({"type": "response.output_text.delta", "delta": half} for half in _halves(texts[0])),
        {"type": "response.output_text.done", "text": texts[0]},
        {"type": "response.output_item.done", "item": message},
        {"type": "response.completed", "response": response},
    ]
    return list(map(sse, events))


def _anthropic(call, texts, stream):
    written = call.prompt_tokens - call.cached_tokens if "cache_control" in json.dumps(call.body) else 0
    usage = {
        "input_tokens": call.prompt_tokens - call.cached_tokens - written,
        "cache_read_input_tokens": call.cached_tokens,
        "cache_creation_input_tokens": written,
        "output_tokens": call.completion_tokens,
    }
    if not stream:
        content = [{"type": "text", "text": half} for half in _halves(texts[0])]
        return {"type": "message", "content": content, "stop_reason": "end_turn", "usage": usage}
    start = {"type": "message", "content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    end = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": call.completion_tokens}}
    events = [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "ping"},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": half}}
            for half in _halves(texts[0])
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", **end},
        {"type": "message_stop"},
    ]
    return list(map(sse, events))


def _ollama(call, texts, stream):
    counts = {"prompt_eval_count": call.prompt_tokens, "eval_count": call.completion_tokens}
    last = {"done": True, "done_reason": "stop", **counts}
    if not stream:
        return {"message": {"content": texts[0]}, **last}
    events = [{"message": {"content": half}, "done": False} for half in _halves(texts[0])]
    return [json.dumps(event, ensure_ascii=False) + "\n" for event in [*events, {"message": {}, **last}]]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service = self.server.service
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        call = service.receive(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        raw = service.respond(call)
        if raw is DROP:
            return
        pieces = raw.body if isinstance(raw.body, list) else [raw.body]
        streamed = "application/x-ndjson" if call.kind == "ollama" else "text/event-stream"
        content_type = streamed if pieces is raw.body else "application/json"
        try:
            self.send_response(raw.status)
            for name, value in {"Content-Type": content_type, **raw.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in pieces:
                if callable(piece):
                    piece()
                else:
                    self.wfile.write((piece if isinstance(piece, str) else json.dumps(piece)).encode())
        except OSError:
            call.hung_up.set()

    def version_string(self):
        return self.server.service.name

    def log_message(self, *_):
        pass
