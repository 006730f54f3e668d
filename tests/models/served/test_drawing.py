"""Getting the samples that were asked for, cheaply, from services that work."""

import itertools
import json
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from fixvote.errors import PromptTooLong
from fixvote.models.protocol import Message
from fixvote.models.usage import Usage
from tests.models.served.helpers import KINDS, MESSAGES, ask, connect, draw, total
from tests.support.models import Recorder
from tests.support.services import Raw, error, sse


def chunk(text="", finish=None, index=0, **delta):
    return sse({"choices": [{"index": index, "delta": {"content": text, **delta}, "finish_reason": finish}]})


def refuse(name, message, when=lambda _: True, status=400):
    return lambda call: error(status, message) if name in call.body and when(call.body[name]) else None


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_replies_and_usage_arrive_whole(serve, kind, streams):
    server = serve(lambda _, count: f"café\u2028\n```\n{count}\n```", streams=streams)
    replies = draw(connect(server, kind), 3, 9)
    assert [reply.index for reply in replies] == list(range(3, 9))
    assert {reply.text for reply in replies} == {f"café\u2028\n```\n{count}\n```" for count in range(6)}
    assert {reply.finish for reply in replies} == {"stop"}
    assert server.calls[0].prompt.split() == " ".join(message.content for message in MESSAGES).split()
    for name in ("prompt_tokens", "completion_tokens", "cached_tokens"):
        assert getattr(total(replies), name) == sum(getattr(call, name) for call in server.calls)


@pytest.mark.parametrize(
    ("n", "requests"), [("honoured", 2), ("ignored", 30), ("refused", 1 + 30), (4, 1 + 2 + 6), (1, 1 + 30)]
)
def test_thirty_samples_whatever_becomes_of_n(serve, n, requests):
    server = serve(n=n)
    model = connect(server)
    replies = draw(model, 8) + draw(model, 8, 30)
    assert [reply.index for reply in replies] == list(range(30))
    assert len({reply.text for reply in replies}) == server.given == 30
    assert len(server.calls) == requests
    assert all(call.body.get("n") != 1 for call in server.calls)
    seeds = [call.body["seed"] + i for call in server.calls[1:] for i in range(call.body.get("n", 1))]
    assert len(set(seeds)) == len(seeds)


@pytest.mark.parametrize(
    ("status", "message", "most", "tried"),
    [
        (400, "n_cmpl cannot be greater than the number of slots, please increase -np", 3, [8, 4, 2]),
        (400, "Multiple candidates is not enabled for this model", 1, [8, 1, 1]),
        (400, "Invalid n value (currently only n = 1 is supported)", 1, [8, 1, 1]),
        (500, "Only one completion choice is allowed", 1, [8, 1, 1]),
        (400, "Request contains an invalid argument.", 1, [8, 1, 1]),
    ],
)
def test_refusals_of_n_in_other_words(serve, status, message, most, tried):
    server = serve(script=refuse("n", message, lambda n: n > most, status))
    assert len(draw(connect(server), 8)) == 8
    assert [call.body.get("n", 1) for call in server.calls[:3]] == tried


def test_seeds_follow_the_runs_seed(serve):
    server = serve()
    for seed in (1, 1, 2):
        draw(connect(server), 1, seed=seed)
    once, again, other = (call.body["seed"] for call in server.calls)
    assert once == again != other


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("openai", "temperature", "Unsupported value: 'temperature' does not support 0.7 with this model."),
        ("openai", "seed", 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'),
        ("openai", "top_k", "Unrecognized request argument supplied: top_k"),
        ("openai", "stream", "Your organization must be verified to stream this model."),
        ("openai", "stream_options", "Unknown parameter: 'stream_options'."),
        ("anthropic", "temperature", "`temperature` is deprecated for this model."),
    ],
)
def test_a_refused_parameter_is_dropped_once_with_a_note(serve, kind, name, message):
    server, progress = serve(n="ignored", script=refuse(name, message)), Recorder()
    model = connect(server, kind, progress=progress)
    assert len(draw(model, 4) + draw(model, 4, 8)) == 8
    assert [name in call.body for call in server.calls] == [True] + [False] * 8
    assert sum(name in note for note in progress.notes) == 1
    assert name not in model.sent and model.sent["max_tokens"] == 500
    assert ("temperature" in model.sent) == (name != "temperature")


def test_a_parameter_refused_in_many_requests_at_once_is_one_lesson(serve):
    text = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    server = serve(n="ignored", script=lambda call: refuse("max_tokens", text)(call) if call.number else None)
    progress = Recorder()
    assert len(draw(connect(server, progress=progress), 8)) == 8
    assert server.calls[-1].body["max_completion_tokens"] == 500
    assert progress.notes == ["openai:m refuses max_tokens; sending max_completion_tokens"]


def test_a_length_limit_is_lowered_to_what_the_model_allows(serve):
    text = "max_tokens: 9000 > 4096, which is the maximum allowed number of output tokens for claude-3-5000"
    server = serve(script=refuse("max_tokens", text, lambda limit: limit > 4096))
    draw(connect(server, "anthropic"), 1, max_tokens=9000)
    assert [call.body["max_tokens"] for call in server.calls] == [9000, 4096]


def test_hidden_sampler_defaults_are_neutral(serve):
    server = serve()
    draw(connect(server), 1)
    draw(connect(server, "ollama"), 1)
    neutral = {"top_k": 0, "top_p": 1, "min_p": 0, "repeat_penalty": 1, "temperature": 0.7}
    assert neutral.items() <= server.calls[0].body.items()
    assert neutral.items() <= server.calls[1].body["options"].items()


def test_top_k_is_turned_off_the_way_that_sglang_wants(serve):
    server = serve(script=refuse("top_k", "top_k must be -1 (disable) or at least 1", lambda k: k == 0))
    model = connect(server)
    draw(model, 1)
    assert (model.sent["top_k"], model.sent["min_p"]) == (-1, 0)


def test_ollama_gets_a_context_that_fits_and_may_not_cut(serve):
    server = serve()
    model = connect(server, "ollama")
    draw(model, 1, messages=(Message("user", "x = y + 1\n" * 2000),))
    draw(model, 1)
    long, short = (call.body for call in server.calls)
    assert long["truncate"] is long["shift"] is False
    assert short["options"]["num_ctx"] == long["options"]["num_ctx"] > server.calls[0].prompt_tokens + 500


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_the_prompt_is_paid_for_once(serve, kind):
    server = serve(n="ignored", latency=0.02)
    model = connect(server, kind)
    usage = total(draw(model, 8) + draw(model, 8, 30))
    assert usage.prompt_tokens - usage.cached_tokens == server.calls[0].prompt_tokens
    assert usage.cache_write_tokens == (server.calls[0].prompt_tokens if kind == "anthropic" else 0)


def test_a_later_wave_goes_out_all_at_once(serve):
    together = threading.Barrier(22, timeout=10)

    def script(call):
        if call.number >= 8:
            together.wait()

    server = serve(n="ignored", script=script)
    model = connect(server)
    assert len(draw(model, 8) + draw(model, 8, 30)) == len(server.calls) == 30


def test_the_rest_are_sent_at_the_first_token(serve):
    second, waited = threading.Event(), []

    def script(call):
        if call.number:
            return second.set()
        start = json.dumps({"message": {"content": "a"}}) + "\n"
        return Raw(
            200, [start, lambda: waited.append(second.wait(10)), {"done": True, "done_reason": "stop"}]
        )

    assert len(draw(connect(serve(script=script), "ollama"), 2)) == 2
    assert waited == [True]


@pytest.mark.parametrize("kind", KINDS)
def test_a_prompt_that_is_too_long_is_reported_and_a_shorter_one_works(serve, kind):
    server = serve(context=10)
    model = connect(server, kind)
    with pytest.raises(PromptTooLong):
        draw(model, 8)
    assert len(server.calls) == 1
    assert len(draw(model, 8, messages=MESSAGES[-1:])) == 8


def test_llama_server_is_never_sent_n_with_a_prompt_that_may_not_fit(serve):
    server = serve(n=4, context=10)
    server.name = "llama.cpp"
    model = connect(server)
    with pytest.raises(PromptTooLong):
        draw(model, 8)
    replies = draw(model, 8, messages=MESSAGES[-1:])
    sent = [(call.body.get("n", 1), call.body["max_tokens"]) for call in server.calls]
    assert sent == [(8, 500), (1, 1), (1, 1), (4, 500), (4, 500)]
    assert total(replies).prompt_tokens == sum(call.prompt_tokens for call in server.calls)


def test_a_prompt_that_leaves_llama_server_no_room_to_reply_is_too_long(serve):
    usage = sse({"usage": {"prompt_tokens": 254, "completion_tokens": 2}})
    server = serve(script=lambda _: Raw(200, [chunk("The bug", "length"), usage]))
    server.name = "llama.cpp"
    assert draw(connect(server), 1, max_tokens=2)[0].finish == "length"
    model = connect(server)
    with pytest.raises(PromptTooLong, match="no room"):
        draw(model, 1)
    server.script = lambda _: None
    assert total(draw(model, 1)).prompt_tokens == 254 + server.calls[-1].prompt_tokens


def test_llama_servers_usage_for_each_choice_is_summed(serve):
    usage = sse({"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 5}, "timings": {}})
    server = serve(script=lambda _: Raw(200, [chunk("a", "stop", 1), usage, chunk("b", "stop"), usage]))
    assert total(draw(connect(server), 2)) == Usage(30, 10)


def test_a_full_shared_context_means_fewer_at_a_time_and_then_a_shorter_prompt(serve):
    full = error(500, "Context size has been exceeded.")
    assert len(draw(connect(serve(script=lambda call: full if call.body.get("n", 1) > 2 else None)), 8)) == 8
    with pytest.raises(PromptTooLong):
        draw(connect(serve(script=lambda _: full)), 8)


@pytest.mark.parametrize(
    ("event", "words"),
    [({"usage": {"prompt_tokens": 90}}, "may have cut"), ({"system_fingerprint": "fp_ollama"}, "ollama:m")],
)
def test_a_server_that_may_cut_prompts_is_pointed_out(serve, event, words):
    server, progress = serve(script=lambda _: Raw(200, [chunk("a", "stop"), sse(event)])), Recorder()
    draw(connect(server, progress=progress), 1, messages=(Message("user", "x = y + 1\n" * 2000),))
    assert any(words in note for note in progress.notes)


def test_tokens_are_estimated_where_none_are_reported(serve):
    server, progress = serve(script=lambda _: Raw(200, [chunk("word " * 30, "stop")])), Recorder()
    usage = total(draw(connect(server, progress=progress), 1))
    assert 15 < usage.prompt_tokens < 40 and 30 <= usage.completion_tokens < 60
    assert "estimated" in progress.notes[0]


def test_closing_hangs_up_and_sends_nothing_more(serve):
    def script(call):
        more = itertools.cycle([chunk("x"), lambda: server.closing.wait(0.005)])
        return Raw(200, list(itertools.islice(more, 4000))) if call.number > 1 else None

    server = serve(n="ignored", script=script)
    replies = connect(server).sample(ask(3))
    next(replies), next(replies)
    while len(server.calls) < 3:
        server.closing.wait(0.005)
    replies.close()
    assert server.calls[2].hung_up.wait(10)
    assert len(server.calls) == 3


def test_one_service_serves_several_threads(serve):
    model, counts = connect(serve(n="refused")), []

    def work(number):
        counts.append(len(draw(model, 5, messages=(replace(MESSAGES[-1], content=str(number)),))))

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert counts == [5] * 4


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_the_process_while_a_request_hangs_and_opening_imports_no_sdk(serve):
    asked = threading.Event()
    server = serve(script=lambda _: asked.set() or (server.closing.wait() and None))
    code = f"""
import signal, sys
from tests.models.served.helpers import draw, Service
signal.signal(signal.SIGINT, signal.default_int_handler)
model, *_ = (Service(kind, "m", base_url={server.url("ollama")!r}) for kind in {KINDS[::-1]})
assert not {{"openai", "anthropic", "httpx2"}} & set(sys.modules)
draw(model, 8)
"""
    root = __file__.rpartition("tests")[0]
    with subprocess.Popen([sys.executable, "-c", code], cwd=root, stderr=subprocess.PIPE) as process:
        try:
            assert asked.wait(30)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=15)[1]
        finally:
            process.kill()


@pytest.mark.parametrize(("kind", "sdks"), [("ollama", []), ("openai", ["openai"])])
def test_only_the_sdk_in_use_is_imported(serve, kind, sdks):
    code = f"""
import sys, fixvote.cli
from tests.models.served.helpers import draw, Service
draw(Service({kind!r}, "m", base_url={serve().url(kind)!r}), 1)
print(sorted({{"openai", "anthropic", "torch", "transformers"}} & set(sys.modules)))
"""
    root = __file__.rpartition("tests")[0]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == str(sdks)
