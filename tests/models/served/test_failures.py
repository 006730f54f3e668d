"""Services that fail: what is retried, what stops at once, and what is kept."""

import socket
import threading
import time
from email.utils import formatdate

import pytest

from fixvote.errors import ModelFailed, PromptTooLong
from fixvote.models.served.faults import read_fault
from fixvote.models.served.service import Service
from fixvote.models.usage import Usage
from tests.models.served.helpers import KINDS, ask, connect, draw, first, total
from tests.support.models import Recorder
from tests.support.services import DROP, Raw, error, sse

GEMINI_MINUTE = '[{"error": {"code": 429, "message": "You exceeded your current quota. limit: 10"}}]'
PASSING = {
    "rate limit": error(429, "Slow down", code="rate_limit_exceeded"),
    "Gemini's minute quota": Raw(429, GEMINI_MINUTE),
    "402 with Retry-After": error(402, "In-flight budget", {"Retry-After": "0"}),
    "500": error(500, "Oops"),
    "529": error(529, "Overloaded", type="overloaded_error"),
    "a proxy's page": Raw(502, "<html><h1>Bad Gateway</h1></html>"),
    "dropped": DROP,
    "cut short": Raw(200, '{"choices": [', {"Content-Length": "999"}),
    "broken JSON": Raw(200, '{"choices": [{"mess'),
    "no body": Raw(200),
    "no choices": Raw(200, {"choices": []}),
    "another shape": Raw(200, {"choices": "none", "message": 3, "content": 4}),
    "null": Raw(200, "null"),
    "an error in a 200": Raw(200, {"error": {"code": 502, "message": "Upstream failed"}}),
    "an error in a stream": Raw(200, [sse({"type": "error", "error": {"type": "overloaded_error"}})]),
    "a stream that just ends": Raw(200, [sse({"choices": [{"delta": {"content": "def f("}}]})]),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", PASSING)
def test_a_passing_failure_is_retried_and_never_votes(serve, kind, name):
    server, progress = serve(["good"], script=first(2, PASSING[name])), Recorder()
    replies = draw(connect(server, kind, progress=progress), 2)
    assert [(reply.text, reply.finish) for reply in replies] == [("good", "stop")] * 2
    assert sum("try again" in note for note in progress.notes) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_time_out_is_retried(serve, kind):
    server = serve(script=lambda call: server.closing.wait() and DROP if call.number == 0 else None)
    assert draw(connect(server, kind, patience={"silence": 0.3}), 1)[0].finish == "stop"


def test_retry_after_is_obeyed(serve):
    server = serve(script=first(1, error(429, "Slow down", {"Retry-After": "0.3"})))
    draw(connect(server), 1)
    assert server.calls[1].time - server.calls[0].time >= 0.3


def test_every_way_to_say_when_to_retry():
    assert read_fault(429, "", {"retry-after-ms": "1500", "retry-after": "2"}).retry_after == 1.5
    assert 50 < read_fault(429, "", {"retry-after": formatdate(time.time() + 100)}).retry_after <= 100
    assert read_fault(429, '{"error": {"details": [{"retryDelay": "34s"}]}}', {}).retry_after == 34
    assert read_fault(429, "", {"retry-after": "nan"}).retry_after is None


def test_retries_back_off_and_end(serve):
    server = serve(script=lambda _: error(503, "Down"))
    with pytest.raises(ModelFailed, match=r"keeps failing.*HTTP 503: Down"):
        draw(connect(server, patience={"first_delay": 0.01}), 8)
    assert len(server.calls) == 6
    assert server.calls[5].time - server.calls[4].time >= 0.16


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "3600"}])
def test_a_rate_limit_is_waited_on_for_a_bounded_time(serve, headers):
    server = serve(script=lambda _: error(429, "Slow down", headers))
    with pytest.raises(ModelFailed, match="run again later"):
        draw(connect(server, patience={"outage": 0.2}), 8)
    assert len(server.calls) == 1 or not headers


def test_a_limit_on_concurrent_requests_is_found(serve):
    slots = threading.Semaphore(3)

    def script(_):
        if not slots.acquire(blocking=False):
            return error(429, "Too many at once")
        time.sleep(0.02)
        return slots.release()

    server = serve(n="ignored", script=script)
    assert len(draw(connect(server, patience={"first_delay": 0.02}), 30)) == server.given == 30


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("response", "advice"),
    [
        (error(401, "No"), r"needs a key: set \w+_API_KEY"),
        (Raw(400, '[{"error": {"message": "API key not valid."}}]'), "needs a key"),
        (error(429, "You exceeded your current quota", type="insufficient_quota"), "is spent"),
        (error(429, "Quota exceeded for metric: requests, limit: 0"), "is spent"),
        (error(400, "Your credit balance is too low"), "is spent"),
        (error(402, "Pay up"), "is spent"),
        (Raw(200, {"error": {"code": 402, "message": "Pay up"}}), "is spent"),
        (error(404, "model: m", type="not_found_error"), "has no model m: (check|run `ollama pull m`)"),
        (error(400, "m is not a valid model ID"), "has no model m"),
    ],
)
def test_a_lasting_failure_stops_at_once_and_says_what_to_do(serve, kind, response, advice):
    server = serve(script=lambda _: response)
    with pytest.raises(ModelFailed, match=advice) as raised:
        draw(connect(server, kind), 8)
    assert not isinstance(raised.value, PromptTooLong)
    assert len(server.calls) == 1


def test_a_refusal_that_names_nothing_is_one_safe_line_and_teaches_nothing(serve):
    server = serve(script=first(3, error(400, "Bad\n\x1b[31mrequest " + "!" * 5000)))
    model = connect(server)
    with pytest.raises(ModelFailed, match="refused the request") as raised:
        draw(model, 8)
    assert str(raised.value).isprintable() and len(str(raised.value)) < 400
    draw(model, 8)
    assert server.calls[3].body == server.calls[0].body


def test_a_server_that_is_not_running():
    with socket.socket() as bound:  # ours, and not listening
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(ModelFailed, match=r"cannot reach.*ollama serve"):
            draw(Service("ollama", "m", base_url=f"127.0.0.1:{bound.getsockname()[1]}"), 8)


@pytest.mark.parametrize(
    ("message", "reason", "finish"),
    [
        ({"content": None}, "stop", "error"),
        (None, "stop", "error"),
        ({"content": None, "refusal": "I can't"}, "stop", "refused"),
        ({"content": "def"}, "content_filter", "refused"),
        ({"content": "def"}, "length", "length"),
        ({"content": "def"}, "tool_calls", "error"),
        ({"content": "def"}, None, "error"),
        ({"content": [{"type": "thinking"}, {"type": "text", "text": "def \ud83d"}]}, "stop", "stop"),
    ],
)
def test_how_a_reply_ends_is_told_and_its_tokens_count(serve, message, reason, finish):
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 30}
    body = {"choices": [{"message": message, "finish_reason": reason}], "usage": usage}
    (reply,) = draw(connect(serve(script=lambda _: Raw(200, body))), 1)
    assert (reply.finish, reply.usage) == (finish, Usage(20, 10))
    assert reply.text.encode() in (b"", b"def", "def \ufffd".encode())


@pytest.mark.parametrize(("reason", "finish"), [("refusal", "refused"), ("max_tokens", "length")])
def test_how_anthropic_ends_a_reply(serve, reason, finish):
    body = {"content": [{"type": "text", "text": "def"}], "stop_reason": reason}
    assert draw(connect(serve(script=lambda _: Raw(200, body)), "anthropic"), 1)[0].finish == finish


@pytest.mark.parametrize("failures", [2, 6])
def test_requests_that_gave_no_reply_are_counted_too(serve, failures):
    billed = Raw(200, {"error": {"message": "Upstream failed"}, "usage": {"prompt_tokens": 100}})
    server, replies = serve(script=first(failures, billed)), []
    try:
        replies.extend(connect(server).sample(ask(1)))
        spent = total(replies)
    except ModelFailed as failure:
        assert not replies
        spent = failure.usage
    assert spent.prompt_tokens == 100 * failures + server.calls[-1].prompt_tokens


def test_choices_that_finished_before_a_stream_broke_are_kept(serve):
    parts = [{"index": 0, "delta": {"content": "half"}}]
    parts.append({"index": 1, "delta": {"content": "whole"}, "finish_reason": "stop"})
    server = serve(script=first(1, Raw(200, [sse({"choices": parts})])))
    assert [reply.text for reply in draw(connect(server), 3)] == ["whole", "reply 0", "reply 1"]


@pytest.mark.parametrize("death", [DROP, error(429, "Spent", type="insufficient_quota")])
def test_replies_come_before_the_error_even_those_still_on_their_way(serve, death):
    server = serve(n="ignored", latency=0.1, script=lambda call: death if call.number >= 5 else None)
    replies = []
    with pytest.raises(ModelFailed):
        replies.extend(connect(server).sample(ask(12)))
    assert [reply.finish for reply in replies] == ["stop"] * 5


def test_a_hanging_request_does_not_hold_back_a_fatal_error(serve):
    def script(call):
        return (
            [None, error(402, "Pay up")][call.number] if call.number < 2 else server.closing.wait() and DROP
        )

    server = serve(n="ignored", script=script)
    with pytest.raises(ModelFailed, match="is spent"):
        draw(connect(server, patience={"grace": 0.05, "silence": 600}), 3)
