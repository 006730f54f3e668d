"""One HTTP request to a service, and what came back."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Protocol

import httpx2

from fixvote.models.protocol import Finish, Request
from fixvote.models.served.address import Address
from fixvote.models.served.faults import Fault, read_fault
from fixvote.models.usage import Usage

Json = dict[str, Any]
PROMPT_FIELDS = ("messages", "system", "input")


@dataclass
class Choice:
    text: str = ""
    finish: Finish | None = None
    reasoned: bool = False


@dataclass
class Answer:
    """Filled in as the events of one response arrive."""

    choices: defaultdict[int, Choice] = field(default_factory=lambda: defaultdict(Choice))
    usage: Usage | None = None
    fault: Fault | None = None
    warning: str = ""
    server: str = ""  # the Server header


class Api(Protocol):
    """One wire format."""

    max_n: int
    connection_error: type[Exception]  # what its client wraps a failed connection in

    def body(self, request: Request, n: int, seed: int) -> Json:
        """Everything that we would like to send; the dialect then removes what the service refuses."""

    def post(self, body: Json) -> httpx2.Response:
        """The response, whatever its status, with its body still to be read."""

    def read(self, event: Json, answer: Answer) -> None:
        """Add one streamed event, or a whole unstreamed response, to the answer."""


def http_client(address: Address, timeout: float) -> httpx2.Client:
    return httpx2.Client(
        timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
        # A redirect would take the code, and perhaps the key, to an address that the user never gave.
        follow_redirects=False,
        # An explicit transport ignores the proxy variables, so a local server is reached directly.
        transport=httpx2.HTTPTransport() if address.loopback else None,
    )


def exchange(api: Api, body: Json, on_event: Callable[[Answer], bool]) -> Answer:
    """Send the body and read the response for as long as `on_event` returns True."""
    answer = Answer()
    try:
        with closing(api.post(body)) as response:
            answer.server = response.headers.get("server", "")
            if response.status_code != 200:
                text = response.read().decode(errors="replace")
                answer.fault = read_fault(response.status_code, text, response.headers)
                return answer
            for text in _events(response):
                event = json.loads(text)
                if isinstance(event, dict):
                    api.read(event, answer)
                if isinstance(event, list) or event.get("error"):
                    answer.fault = read_fault(200, text, response.headers)
                if answer.fault or not on_event(answer):
                    return answer
    except httpx2.HTTPError as error:
        answer.fault = _broken(error)
    except api.connection_error as error:
        answer.fault = _broken(error.__cause__ or error)
    # These all mean that the response does not have the shape that the API promises.
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError, OverflowError):
        answer.fault = Fault("transient", "its answer is not the JSON of a chat reply")
    else:
        if not answer.choices or any(choice.finish is None for choice in answer.choices.values()):
            answer.fault = Fault("transient", "its answer ended before a reply was complete")
    return answer


def count(usage: Json | None, name: str) -> int:
    """A token count that may be absent or null."""
    return max(0, int((usage or {}).get(name) or 0))


def _broken(error: BaseException) -> Fault:
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return Fault("unreachable", str(error) or "no connection")
    if isinstance(error, httpx2.TimeoutException):
        return Fault("transient", "it timed out")
    return Fault("transient", f"the connection dropped: {error}")


def _events(response: httpx2.Response) -> Iterator[str]:
    """The JSON texts in server-sent events, in JSON Lines, or in a body that was not streamed after all."""
    lines = (line for line in _lines(response) if line.strip())
    first = next(lines, "")
    if first.startswith(("data:", "event:", "id:", "retry:", ":")):
        data = (line[5:].strip() for line in chain([first], lines) if line.startswith("data:"))
        yield from (text for text in data if text not in ("", "[DONE]"))
    elif first.startswith("{") and first.rstrip().endswith("}"):
        yield from chain([first], lines)
    else:
        yield "\n".join([first, *lines])


def _lines(response: httpx2.Response) -> Iterator[str]:
    # `iter_lines` also splits at U+2028 and its like, which JSON strings may hold unescaped.
    rest = bytearray()
    for chunk in response.iter_bytes():
        rest += chunk
        if b"\n" in chunk:
            *whole, rest = rest.split(b"\n")
            yield from (line.decode(errors="replace") for line in whole)
    yield rest.decode(errors="replace")
