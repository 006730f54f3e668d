from dataclasses import replace

from fixvote.models.protocol import Message, Request
from fixvote.models.served.retries import Patience
from fixvote.models.served.service import Service
from fixvote.models.usage import Usage

KINDS = ("openai", "anthropic", "ollama")
KEY = "k3y-0f-the-test-a1b2c3d4"
MESSAGES = (
    Message("system", "You fix bugs."),
    Message("user", "def f(): return 1"),
    Message("assistant", "def f(): return 2"),
    Message("user", "def g(): return 3"),
)


def connect(server, kind="openai", *, patience=None, **options):
    patience = Patience(**{"silence": 20, "first_delay": 0.001, **(patience or {})})
    return Service(kind, "m", base_url=server.url(kind), patience=patience, **options)


def ask(start, stop=None, **changes):
    indices = range(start) if stop is None else range(start, stop)
    return replace(Request(MESSAGES, tuple(indices), 7, 0.7, 500), **changes)


def draw(model, *indices, **changes):
    return sorted(model.sample(ask(*indices, **changes)), key=lambda reply: reply.index)


def total(replies):
    return sum((reply.usage for reply in replies), Usage())


def first(count, response):
    """A script that gives `response` to the first requests."""
    return lambda call: response if call.number < count else None
