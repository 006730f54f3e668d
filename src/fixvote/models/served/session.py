"""What has been learned about one service, kept from wave to wave, and the messages about it."""

import hashlib
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2

from fixvote.errors import ModelFailed, PromptTooLong
from fixvote.models.protocol import Request
from fixvote.models.served.address import Address, Kind
from fixvote.models.served.dialect import Dialect
from fixvote.models.served.exchange import Api, Json
from fixvote.models.served.faults import Fault
from fixvote.models.served.retries import Patience
from fixvote.models.usage import Usage
from fixvote.support.progress import Progress
from fixvote.support.secrets import MASK, could_be_secret, mask_secrets


class Session:
    def __init__(self, kind: Kind, model: str, address: Address, patience: Patience, progress: Progress):
        self._kind, self._model, self._address, self._progress = kind, model, address, progress
        self._key = address.key()
        self._noted: set[str] = set()
        self.lock = threading.RLock()  # several threads may draw from one service
        self.patience = patience
        try:
            self.api = _open_api(kind)(address, model, self._key, patience.silence)
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            said = self.quote(Fault("unreachable", str(error)))
            raise ModelFailed(f"cannot set up HTTP: check the proxy and SSL variables ({said})") from None
        self.dialect = Dialect(self.api.max_n, self.note)
        # Thirty samples fit in one go; a rate limit halves the number, and each success adds one back.
        self.concurrency = self.most_at_once = 32
        self.reasoning_room = 0
        self.uses_responses = False
        self.probes_prompts = False  # whether a new prompt is first sent alone, for one token
        self.warm: dict[int, float] = {}  # until when the service has each prompt cached, by its hash
        self.sent: Json = {}
        self.unreported = Usage()  # spent on prompts that proved too long; added to the next reply
        if self._key and address.url.startswith("http:") and not address.loopback:
            self.note(f"is sent {address.variable} unencrypted, since its address is not https")

    def body(self, request: Request, indices: tuple[int, ...]) -> Json:
        # A server gives choice i the seed plus i, so requests need seeds that lie far apart.
        digest = hashlib.sha256(repr((request.seed, indices)).encode()).digest()
        seed = 1 + int.from_bytes(digest[:8]) % (2**31 - 256)
        request = replace(request, max_tokens=request.max_tokens + self.reasoning_room if indices else 1)
        return self.dialect.translate(self.api.body(request, len(indices), seed))

    def switch_to_responses(self) -> bool:
        """Send all further requests to the Responses API. False if there is no such switch to make."""
        if self._kind != "openai" or self.uses_responses:
            return False
        from fixvote.models.served.responses import ResponsesApi

        self.api = ResponsesApi(self._address, self._model, self._key, self.patience.silence)
        self.dialect, self.uses_responses = Dialect(self.api.max_n, self.note), True
        self.note("is not served as a chat model; using the Responses API")
        return True

    def note(self, text: str, *, topic: str = "") -> None:
        """Say something about the service, once for each topic."""
        if (topic or text) not in self._noted:
            self._noted.add(topic or text)
            self._progress.note(f"{self._kind}:{self._model} {text}")

    def without_key(self, text: str) -> str:
        return text.replace(self._key, MASK) if could_be_secret(self._key) else text

    def quote(self, fault: Fault) -> str:
        """The service's words, made safe to print: one short line with no key and no escapes."""
        text = fault.message
        for secret in (self._key, *(value for _, value in self._address.query if could_be_secret(value))):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text) if secret else text
        text = mask_secrets(self.without_key(text))
        text = " ".join("".join(c if c.isprintable() else " " for c in text[:2000]).split())
        text = text if len(text) <= 240 else f"{text[:240]}..."
        return f"HTTP {fault.status}: {text}".rstrip(": ") if fault.status > 200 else text

    def error(self, fault: Fault) -> ModelFailed:
        """What went wrong and what to do about it."""
        url, said, variable = self._address.url, self.quote(fault), self._address.variable
        match fault.cause:
            case "too_long" | "context_full":
                return PromptTooLong(f"the prompt is too long for {self._kind}:{self._model} ({said})")
            case "key" if self._key:
                text = f"{url} refused the key: check {variable}, and that it may use {self._model}"
            case "key":
                text = f"{url} needs a key: set {variable}"
            case "quota":
                text = f"the quota or credit at {url} is spent: add to it, or choose another --model"
            case "missing" | "not_chat" if self.uses_responses:
                text = (
                    f"{self._model} needs the Responses API, but {url}/responses does not serve it:"
                    " choose another --model or --base-url"
                )
            case "missing" if self._kind == "ollama":
                text = f"{url} has no model {self._model}: run `ollama pull {self._model}`"
            case "missing":
                hint = ", which usually ends in /v1" * (self._kind == "openai" and not urlsplit(url).path)
                text = f"{url} has no model {self._model}: check the name in --model, and --base-url{hint}"
            case "moved":
                text = f"{url} redirects elsewhere: if you trust that address, give it as --base-url"
            case "refused" | "not_chat" | "cut_off":
                text = f"{url} refused the request"
            case "rate":
                wait = f" for {fault.retry_after:.0f} s" if fault.retry_after else ""
                text = f"{url} keeps limiting the rate{wait}: run again later, or lower --samples"
            case "unreachable":
                start = "run `ollama serve`" if self._kind == "ollama" else "check that the server is up"
                text = f"cannot reach {url}: {start}, or correct --base-url"
            case "transient":
                text = f"{url} keeps failing: check the service, then run again"
        return ModelFailed(f"{text} ({said})")


def _open_api(kind: Kind) -> Callable[[Address, str, str, float], Api]:
    # Each SDK takes a second or two to import.
    if kind == "ollama":
        from fixvote.models.served.ollama import OllamaApi

        return OllamaApi
    if kind == "openai":
        from fixvote.models.served.openai import OpenAiApi

        return OpenAiApi
    try:
        from fixvote.models.served.anthropic import AnthropicApi
    except ModuleNotFoundError:
        raise ModelFailed("anthropic: models need their SDK: run `pip install anthropic`") from None
    return AnthropicApi
