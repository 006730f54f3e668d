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

ADDRESS_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL", "ollama": "OLLAMA_HOST"}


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


@pytest.mark.parametrize(("kind", "variable"), ADDRESS_VARIABLES.items())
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
    assert body(None)["store"] is body("https://mine.openai.azure.com/openai/v1")["store"] is False
    assert "store" not in body("https://generativelanguage.googleapis.com/v1beta/openai")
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


@pytest.fixture
def providers_variables(monkeypatch):
    """All that a user of the providers may have set. Each value begins with its provider's name."""
    for name in (
        *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "AZURE_OPENAI_API_KEY"),
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OLLAMA_API_KEY", "OPENROUTER_API_KEY"),
    ):
        monkeypatch.setenv(name, f"{name.lower()}-private")
    for name in ("openai", "anthropic"):
        monkeypatch.setenv(f"{name.upper()}_CUSTOM_HEADERS", f"X-Gateway: {name}_gateway-private")


@pytest.mark.parametrize("kind", KINDS)
def test_another_server_gets_its_own_key_and_nothing_of_a_providers(
    serve, monkeypatch, providers_variables, kind
):
    server = serve()
    monkeypatch.setenv(ADDRESS_VARIABLES[kind], serve().url(kind))
    draw(connect(server, kind), 1)
    assert not {"authorization", "x-api-key"} & server.calls[0].headers.keys()
    server.key = KEY
    with pytest.raises(ModelFailed, match="needs a key: set FIXVOTE_API_KEY"):
        draw(connect(server, kind), 1)
    monkeypatch.setenv("FIXVOTE_API_KEY", KEY)
    assert draw(connect(server, kind), 1)[0].finish == "stop"
    assert "private" not in repr(server.calls)


@pytest.mark.parametrize("also_as_flag", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_address_in_a_providers_variable_gets_that_providers_key(
    serve, monkeypatch, providers_variables, kind, also_as_flag
):
    server = serve(key=f"{kind}_api_key-private")
    monkeypatch.setenv(ADDRESS_VARIABLES[kind], server.url(kind) + "/")
    assert (
        draw(Service(kind, "m", base_url=server.url(kind) if also_as_flag else None), 1)[0].finish == "stop"
    )
    assert all(kind in value for value in server.calls[0].headers.values() if "private" in value)


def test_a_token_is_sent_as_one_and_named_when_it_is_refused(serve, monkeypatch):
    server = serve(key="another")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url("anthropic"))
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    with pytest.raises(ModelFailed, match="check ANTHROPIC_AUTH_TOKEN"):
        draw(Service("anthropic", "m"), 1)
    headers = server.calls[0].headers
    assert (headers["authorization"], headers.get("x-api-key")) == (f"Bearer {KEY}", None)


@pytest.mark.parametrize(
    "url",
    [
        "http://gate.test/a/v1",
        "https://gate.test:8443/a/v1",
        "https://gate.test/b/v1",
        "https://gate.test.x/a/v1",
    ],
)
def test_an_address_like_the_variables_is_another(monkeypatch, providers_variables, url):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gate.test/a/v1")
    assert resolve_address("openai", url).key() == ""


def test_ollamas_hosted_key_is_not_for_the_default_port(providers_variables):
    assert resolve_address("ollama", None).key() == ""


def test_the_key_for_other_servers_is_not_for_a_provider(monkeypatch):
    monkeypatch.setenv("FIXVOTE_API_KEY", KEY)
    with pytest.raises(ModelFailed, match="set OPENAI_API_KEY"):
        resolve_address("openai", None).key()


@pytest.mark.parametrize(
    ("refused", "words", "is_kept"),
    [
        ("store", "Unknown field: store", False),
        ("store", "Bad request", False),
        ("top_k", "Bad request", True),
    ],
)
def test_store_is_dropped_only_for_a_server_that_refuses_it(serve, refused, words, is_kept):
    server = serve(script=lambda call: error(400, words) if refused in call.body else None)
    assert draw(connect(server), 1)[0].finish == "stop"
    assert server.calls[0].body["store"] is False
    assert ("store" in server.calls[-1].body) is is_kept


@pytest.mark.parametrize("kind", KINDS)
def test_a_redirect_is_not_followed(serve, monkeypatch, kind):
    monkeypatch.setenv("FIXVOTE_API_KEY", KEY)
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
    monkeypatch.setenv("FIXVOTE_API_KEY", key)
    with pytest.raises(ModelFailed, match="refused the key: check FIXVOTE_API_KEY") as raised:
        draw(connect(serve(key="another"), kind), 1)
    assert key not in str(raised.value) and raised.value.__context__ is None


def test_the_key_is_in_no_note_reply_record_or_cache(serve, monkeypatch):
    monkeypatch.setenv("FIXVOTE_API_KEY", KEY)
    server = serve([f"You sent {KEY}"], script=lambda call: None if call.number else error(500, f"for {KEY}"))
    progress = Recorder()
    model = Service("openai", "m", base_url=f"{server.url()}?api-version=1&key={KEY}", progress=progress)
    replies = draw(CachedModel(model), 1)
    assert server.calls[0].path.endswith(f"/v1/chat/completions?api-version=1&key={KEY}")
    stored = b"".join(path.read_bytes() for path in cache_folder("samples").iterdir())
    assert b"You sent" in stored and progress.notes
    assert KEY not in repr((replies, progress.notes, model.sent, model.identity, stored))


def test_a_mangled_key_is_named_and_not_shown(serve, monkeypatch):
    monkeypatch.setenv("FIXVOTE_API_KEY", "first\nsecond")
    with pytest.raises(
        ModelFailed, match=r"^FIXVOTE_API_KEY holds characters that no key has: set it again$"
    ):
        draw(connect(serve()), 1)
