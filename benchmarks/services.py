"""30 samples from a loopback server with one second of latency: time, requests and prompt tokens billed.

    python benchmarks/services.py [--latency SECONDS]

The server bills as the providers do: a prompt is read from its cache only once a reply to it has begun.
"""

import argparse
import importlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

from fixvote.models.protocol import Message, Request
from fixvote.models.served.service import Service
from fixvote.voting.stopping import FIRST_WAVE

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.services import FakeService

SAMPLES = 30
CACHE_READ_PRICE = 0.1
MESSAGES = (Message("user", "def mean(values):\n    return sum(values) / len(values)\n" * 150),)


def in_waves(url):
    model = Service("openai", "m", base_url=url)
    waves = (range(FIRST_WAVE), range(FIRST_WAVE, SAMPLES))
    return [reply for wave in waves for reply in model.sample(Request(MESSAGES, tuple(wave), 0, 0.7, 500))]


def plain(url, at_once):
    import openai

    client = openai.OpenAI(
        base_url=url, api_key="none", http_client=openai.DefaultHttpxClient(trust_env=False)
    )
    create = partial(client.chat.completions.create, model="m", messages=[asdict(m) for m in MESSAGES])
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(lambda _: create(), range(SAMPLES)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--latency", type=float, default=1.0)
    latency = parser.parse_args().latency

    started = time.perf_counter()
    importlib.import_module("fixvote.models.served.openai")
    print(f"Importing the SDK, once in a process: {time.perf_counter() - started:.2f} s\n")
    print("| client | server's `n` | seconds | requests | prompt tokens | uncached | cost in prompts |")
    print("| --- " * 7 + "|")
    for name, n, client in (
        ("fixvote", "ignored", in_waves),
        ("fixvote", "refused", in_waves),
        ("fixvote", "honoured", in_waves),
        ("plain requests, one by one", "ignored", partial(plain, at_once=1)),
        ("plain requests, all at once", "ignored", partial(plain, at_once=SAMPLES)),
    ):
        with FakeService(n=n, latency=latency) as server:
            started = time.perf_counter()
            replies = client(server.url())
            seconds = time.perf_counter() - started
        assert len(replies) == server.given == SAMPLES
        billed = sum(call.prompt_tokens for call in server.calls)
        cached = sum(call.cached_tokens for call in server.calls)
        cost = (billed - cached + CACHE_READ_PRICE * cached) / server.calls[-1].prompt_tokens
        row = (
            name,
            n,
            f"{seconds:.2f}",
            len(server.calls),
            f"{billed:,}",
            f"{billed - cached:,}",
            f"{cost:.1f}",
        )
        print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
