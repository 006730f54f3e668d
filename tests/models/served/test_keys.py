"""Addresses and keys. Hosted and default addresses are only inspected, never contacted."""

import pytest

from fixvote.errors import BadInput, ModelFailed
from fixvote.models.served.address import resolve_address
from fixvote.models.served.cache import CachedModel
from fixvote.models.served.openai import OpenAiApi
from fixvote.models.served.service import Service
from fixvote.support.storage import cache_folder
from tests.models.served.helpers import KEY, KINDS, ask, connect, draw
from tests.support.models import Recorder
from tests.support.services import Raw, error


@pytest.mark.parametrize(
    ("kind", "given", "url"),
    [
        ("openai", None, "https://api.openai.com/v1"),
        ("anthropic", None, "https://api.anthropic.com"),
        ("ollama", None, "http://127.0.0.1:11434"),
        ("openai", "http://Box.test:8000/v1/chat/completions/", "http://box.test:8000/v1"),
        ("anthropic", "https://gateway.test/claude/v1", "https://gateway.test/claude"),
        ("ollama", "box.test", "http://box.test:11434"),
        ("ollama", ":9000", "http://127.0.0.1:9000"),
        ("ollama", "http://[::1]:9000/v1", "http://[::1]:9000"),
    ],
)
def test_addresses(kind, given, url):
    assert resolve_address(kind, given).url == url


@pytest.mark.parametrize(
    ("kind", "variable"),
    [("openai", "OPENAI_BASE_URL"), ("anthropic", "ANTHROPIC_BASE_URL"), ("ollama", "OLLAMA_HOST")],
)
def test_the_usual_variable_gives_the_address_unless_the_user_does(monkeypatch, kind, variable):
    monkeypatch.setenv(variable, "https://one.test")
    assert resolve_address(kind, None).url == "https://one.test"
    assert resolve_address(kind, "https://two.test").url == "https://two.test"


@pytest.mark.parametrize(
    "url",
    [
        "box.test:80",
        "ftp://box.test",
        "http://",
        "http://box.test:x",
        "http://me:hunter2@box.test",
        "http://a b",
    ],
)
def test_a_bad_address(url):
    with pytest.raises(BadInput) as raised:
        resolve_address("openai", url)
    assert "hunter2" not in str(raised.value)


def test_a_providers_key_is_not_sent_unencrypted():
    with pytest.raises(BadInput, match="https"):
        resolve_address("openai", "http://api.openai.com/v1")


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "GEMINI_API_KEY"),
        ("https://mine.openai.azure.com/openai/v1", "AZURE_OPENAI_API_KEY"),
        ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    ],
)
def test_a_provider_gets_its_own_key_and_no_other(monkeypatch, url, variable):
    monkeypatch.setenv("OPENAI_API_KEY", "openai's")
    with pytest.raises(ModelFailed, match=f"set {variable}"):
        resolve_address("openai", url).key()
    monkeypatch.setenv(variable, "its own\n")
    assert resolve_address("openai", url).key() == "its own"


@pytest.mark.parametrize("host", ["openrouter.ai.other.test", "notopenrouter.ai", "other.test/openrouter.ai"])
def test_a_similar_address_is_not_the_provider(monkeypatch, host):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    assert resolve_address("openai", f"https://{host}").key() == ""


def test_what_each_provider_would_be_sent():
    def body(url, model="m"):
        return OpenAiApi(resolve_address("openai", url), model, KEY, 1).body(ask(1), 1, 5)

    assert {"max_completion_tokens", "prompt_cache_key"} <= body(None).keys()
    assert not {"max_tokens", "top_k", "top_p", "n"} & body(None).keys()
    routed = body("https://openrouter.ai/api/v1", "anthropic/m")
    assert routed["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert routed["session_id"] and routed["messages"][-1]["content"][0]["cache_control"]
    assert body("https://api.deepseek.com")["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize(
    ("kind", "name", "url", "local"),
    [
        ("ollama", "m", None, True),
        ("ollama", "m:120b-cloud", None, False),
        ("openai", "m", None, False),
        ("openai", "m", "http://localhost:1/v1", True),
        ("openai", "m", "http://[::1]:1/v1", True),
        ("openai", "m", "http://127.0.0.1.other.test/v1", False),
        ("openai", "m", "http://192.0.2.1/v1", False),
    ],
)
def test_which_services_are_on_this_machine(kind, name, url, local):
    assert Service(kind, name, base_url=url).loopback is local


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_kinds_own_key_is_sent_and_none_is_needed(serve, monkeypatch, kind):
    for other in {*KINDS, "openrouter"} - {kind}:
        monkeypatch.setenv(f"{other.upper()}_API_KEY", "foreign")
    monkeypatch.setenv("OPENAI_ADMIN_KEY", "foreign")
    monkeypatch.setenv("OPENAI_ORG_ID", "foreign")
    server = serve()
    draw(connect(server, kind), 1)
    assert not {"authorization", "x-api-key"} & server.calls[0].headers.keys()
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", KEY)
    server.key = KEY
    assert draw(connect(server, kind), 1)[0].finish == "stop"
    assert "foreign" not in repr(server.calls)


@pytest.mark.parametrize("kind", KINDS)
def test_a_redirect_is_not_followed(serve, monkeypatch, kind):
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", KEY)
    elsewhere = serve()
    server = serve(script=lambda call: Raw(307, "", {"Location": elsewhere.url("ollama") + call.path}))
    with pytest.raises(ModelFailed, match=f"redirects.*{elsewhere.url('ollama')}"):
        draw(connect(server, kind), 1)
    assert not elsewhere.calls


@pytest.mark.parametrize("kind", KINDS)
def test_a_local_server_is_not_reached_through_a_proxy(serve, monkeypatch, kind):
    proxy, server = serve(), serve()
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url("ollama"))
    draw(connect(server, kind), 1)
    assert server.calls and not proxy.calls


@pytest.mark.parametrize("key", [KEY, "short"])
@pytest.mark.parametrize("kind", KINDS)
def test_an_error_that_echoes_the_key_is_scrubbed(serve, monkeypatch, kind, key):
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", key)
    with pytest.raises(ModelFailed, match=f"refused the key: check {kind.upper()}_API_KEY") as raised:
        draw(connect(serve(key="another"), kind), 1)
    assert key not in str(raised.value) and raised.value.__context__ is None


def test_the_key_is_in_no_note_reply_record_or_cache(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server = serve([f"You sent {KEY}"], script=lambda call: None if call.number else error(500, f"for {KEY}"))
    progress = Recorder()
    model = Service("openai", "m", base_url=f"{server.url()}?api-version=1&key={KEY}", progress=progress)
    replies = draw(CachedModel(model), 1)
    assert server.calls[0].path.endswith(f"/v1/chat/completions?api-version=1&key={KEY}")
    stored = b"".join(path.read_bytes() for path in cache_folder("samples").iterdir())
    assert b"You sent" in stored and progress.notes
    assert KEY not in repr((replies, progress.notes, model.sent, model.identity, stored))


def test_a_mangled_key_is_named_and_not_shown(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "first\nsecond")
    with pytest.raises(ModelFailed, match=r"^OPENAI_API_KEY holds characters that no key has: set it again$"):
        draw(connect(serve()), 1)
