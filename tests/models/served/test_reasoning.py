"""Models that reason before they answer, and those that only the Responses API serves."""

import pytest

from fixvote.errors import ModelFailed
from fixvote.models.served.service import Service
from tests.models.served.helpers import KEY, MESSAGES, connect, draw, total
from tests.support.models import Recorder
from tests.support.services import Raw, error, sse


def cut_off(delta, **usage):
    choice = {"index": 0, "delta": delta, "finish_reason": "length"}
    usage = {"prompt_tokens": 20, "completion_tokens": 500} | usage
    return Raw(200, [sse({"choices": [choice], "usage": usage})])


SPENT = "Could not finish the message because max_tokens or model output limit was reached."
LIMIT_SPENT = {
    "a field of its own": cut_off({"content": "def", "reasoning_content": "Hmm"}),
    "a count of its own": cut_off({"content": "def"}, completion_tokens_details={"reasoning_tokens": 499}),
    "only the total (Gemini)": cut_off({"content": "def"}, completion_tokens=1, total_tokens=520),
    "a block (Mistral)": cut_off({"content": [{"type": "thinking"}, {"type": "text", "text": "def"}]}),
    "[THINK] (Mistral)": cut_off({"content": "[THINK]Hmm"}),
    "<think>": cut_off({"content": "\n<think>Hmm"}),
    "no text": cut_off({"content": None}),
    "HTTP 400 (GPT-5)": error(400, f"{SPENT} Please try again with higher max_tokens."),
}


def spends_500_tokens(response):
    return lambda call: response if call.body["max_tokens"] <= 500 else None


@pytest.mark.parametrize("sign", LIMIT_SPENT)
def test_reasoning_gets_room_after_one_request(serve, sign):
    server, progress = serve(script=spends_500_tokens(LIMIT_SPENT[sign])), Recorder()
    model = connect(server, progress=progress, room_to_reason=True)
    replies = draw(model, 4) + draw(model, 4, 8)
    assert [reply.finish for reply in replies] == ["stop"] * 8
    assert [call.body["max_tokens"] for call in server.calls[1:]] == [16_500] * (len(server.calls) - 1)
    assert total(replies).completion_tokens > 500
    assert any("more tokens" in note for note in progress.notes)


@pytest.mark.parametrize("sign", LIMIT_SPENT)
def test_a_limit_that_the_user_set_is_kept(serve, sign):
    server, progress = serve(script=spends_500_tokens(LIMIT_SPENT[sign])), Recorder()
    (reply,) = draw(connect(server, progress=progress), 1)
    assert (reply.finish, reply.usage.completion_tokens, len(server.calls)) == ("length", 500, 1)
    assert "--max-tokens" in progress.notes[-1]


def test_the_limit_is_raised_only_once(serve):
    server = serve(script=lambda _: error(400, SPENT))
    replies = draw(connect(server, room_to_reason=True), 3)
    assert [reply.finish for reply in replies] == ["length"] * 3
    assert [call.body["max_tokens"] for call in server.calls] == [500, 16_500]


def test_a_long_answer_gets_no_room(serve):
    server = serve(script=lambda _: cut_off({"content": "def f():"}, total_tokens=520))
    assert draw(connect(server, room_to_reason=True), 1)[0].finish == "length"
    assert len(server.calls) == 1


NOT_CHAT = [
    error(404, "This model is only supported in v1/responses and not in v1/chat/completions."),
    error(404, "This is not a chat model and thus not supported in the v1/chat/completions endpoint."),
    error(400, "The chatCompletion operation does not work with the specified model, m."),
    error(400, "model m is not accessible via this endpoint", code="unsupported_api_for_model"),
]


def only_responses(script=lambda _: None, refusal=NOT_CHAT[0]):
    return lambda call: refusal if call.kind == "openai" else script(call)


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("refusal", NOT_CHAT)
def test_a_model_that_only_the_responses_api_serves(serve, monkeypatch, refusal, streams):
    monkeypatch.setenv("FIXVOTE_API_KEY", KEY)
    server = serve(script=only_responses(refusal=refusal), streams=streams, key=KEY)
    model = connect(server)
    replies = draw(model, 3) + draw(model, 3, 5)
    assert {(reply.text, reply.finish) for reply in replies} == {(f"reply {n}", "stop") for n in range(5)}
    assert [call.kind for call in server.calls] == ["openai"] + ["responses"] * 5
    assert server.calls[-1].body["input"] == [vars(message) for message in MESSAGES]
    assert server.calls[-1].body["store"] is False
    assert "input" not in model.sent
    for name in ("prompt_tokens", "completion_tokens", "cached_tokens"):
        assert getattr(total(replies), name) == sum(getattr(call, name) for call in server.calls)


def test_the_responses_api_adapts_and_retries_as_chat_does(serve):
    def script(call):
        if "temperature" in call.body:
            return error(400, "Unsupported parameter: 'temperature'.", param="temperature")
        if call.number == 2:
            failed = {"status": "failed", "error": {"code": "server_error", "message": "Oops"}}
            return Raw(200, [sse({"type": "response.failed", "response": failed})])
        if call.number == 3:
            return Raw(200, [sse({"type": "error", "code": "rate_limit_exceeded", "message": "Wait"})])
        if call.body["max_output_tokens"] == 500:
            return Raw(200, {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}})
        return None

    server = serve(script=only_responses(script))
    (reply,) = draw(connect(server, room_to_reason=True), 1)
    assert (reply.text, reply.finish, len(server.calls)) == ("reply 0", "stop", 6)


def test_a_refusal_in_the_responses_api_is_no_reply(serve):
    output = [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]
    server = serve(script=only_responses(lambda _: Raw(200, {"status": "completed", "output": output})))
    model = Service("openai", "m", base_url=f"{server.url()}/responses")
    assert draw(model, 1)[0].finish == "refused"


@pytest.mark.parametrize("response", [error(404, "Not Found"), NOT_CHAT[1]])
def test_a_service_without_the_responses_api_is_named_as_the_cause(serve, response):
    server = serve(script=only_responses(lambda _: response))
    with pytest.raises(ModelFailed, match="m needs the Responses API"):
        draw(connect(server), 4)
    assert len(server.calls) == 2
