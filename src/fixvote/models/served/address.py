"""Where a service is, and which key may go there."""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from fixvote.errors import BadInput, ModelFailed

Kind = Literal["openai", "anthropic", "ollama"]


@dataclass(frozen=True)
class Provider:
    """A hosted service. Its address gets its own key and no other."""

    name: str
    domains: tuple[str, ...]
    variables: tuple[str, ...]
    takes_n: bool = True  # False if it refuses or ignores `n`


PROVIDERS = (
    Provider("OpenAI", ("api.openai.com",), ("OPENAI_API_KEY",)),
    Provider(
        "Azure",
        ("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        ("AZURE_OPENAI_API_KEY",),
    ),
    Provider("Anthropic", ("api.anthropic.com",), ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), False),
    Provider("Gemini", ("generativelanguage.googleapis.com",), ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
    Provider("OpenRouter", ("openrouter.ai",), ("OPENROUTER_API_KEY",), False),
    Provider("DeepSeek", ("api.deepseek.com",), ("DEEPSEEK_API_KEY",), False),
    Provider("Groq", ("api.groq.com",), ("GROQ_API_KEY",), False),
    Provider("Mistral", ("api.mistral.ai",), ("MISTRAL_API_KEY",)),
    Provider("Together", ("api.together.xyz", "api.together.ai"), ("TOGETHER_API_KEY",)),
    Provider("Fireworks", ("api.fireworks.ai",), ("FIREWORKS_API_KEY",)),
    Provider("xAI", ("api.x.ai",), ("XAI_API_KEY",)),
    Provider("Ollama", ("ollama.com",), ("OLLAMA_API_KEY",), False),
)

_OTHER_KEY = "FIXVOTE_API_KEY"  # for a server that is no provider's

# For each kind: its provider, the provider's own variable for an address, and the default address.
_KINDS = {
    "openai": ("OpenAI", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "anthropic": ("Anthropic", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "ollama": ("Ollama", "OLLAMA_HOST", "http://127.0.0.1:11434"),
}
# People paste the address of an endpoint; each client adds that part itself.
_ENDPOINTS = {
    "openai": r"/(chat/completions|responses)$",
    "anthropic": r"/v1(/messages)?$",
    "ollama": r"/(v1|api|api/chat)$",
}


@dataclass(frozen=True)
class Address:
    url: str  # without its query, so it is safe to show
    query: tuple[tuple[str, str], ...]
    provider: Provider | None
    variables: tuple[str, ...]  # where its key is looked for, in order
    is_kinds_own: bool = False  # the provider of this kind of model, or the address that its variable names

    @property
    def loopback(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            number = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost"
        return number.is_loopback or number.is_unspecified

    @property
    def identity(self) -> str:
        """Identifies the service in cache keys. It holds no credential."""
        public = [pair for pair in self.query if not re.search("key|token|secret|sig|code", pair[0], re.I)]
        return f"{self.url}?{urlencode(public)}"

    @property
    def variable(self) -> str:
        """The variable that holds its key, or else the one to set."""
        return next((name for name in self.variables if os.environ.get(name, "").strip()), self.variables[0])

    def key(self) -> str:
        """The key for this address; empty for a server of the user's own that has none."""
        key = os.environ.get(self.variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ModelFailed(f"{self.variable} holds characters that no key has: set it again")
        if self.provider and not key:
            raise ModelFailed(f"{self.provider.name} needs a key: set {self.variable}")
        return key


def resolve_address(kind: Kind, base_url: str | None) -> Address:
    """The address that the user gave, else the one in the usual variable, else the default."""
    name, variable, default = _KINDS[kind]
    named = os.environ.get(variable, "").strip()
    address = _read_address(kind, base_url or named or default, "the base URL" if base_url else variable)
    own = next(provider for provider in PROVIDERS if provider.name == name)
    if address.provider:
        return replace(address, is_kinds_own=address.provider == own)
    with suppress(BadInput):  # a malformed variable names nothing
        if named and _read_address(kind, named, variable).url == address.url:
            return replace(address, variables=(*own.variables, _OTHER_KEY), is_kinds_own=True)
    return address


def _read_address(kind: Kind, given: str, source: str) -> Address:
    given = given.strip()
    # OLLAMA_HOST is usually a bare host, with or without a port.
    bare = kind == "ollama" and "://" not in given
    try:
        parts = urlsplit(f"http://{given}" if bare else given)
        host, port = parts.hostname or ("127.0.0.1" if bare else ""), parts.port
    except ValueError:
        raise BadInput(f"{source} has a malformed host or port") from None
    provider = next((p for p in PROVIDERS if any(f".{host}".endswith(f".{d}") for d in p.domains)), None)
    variables = provider.variables if provider else (_OTHER_KEY,)
    if parts.username is not None:
        raise BadInput(f"{source} holds a user name or password: put the key in {variables[0]} instead")
    if parts.scheme not in ("http", "https") or not host or re.search(r"[\x00-\x20\\]", given):
        raise BadInput(f"{source} must look like http://HOST:PORT/PATH or https://HOST/PATH")
    if provider and parts.scheme == "http":
        raise BadInput(f"{source} would send the {provider.name} key unencrypted: start it with https://")
    port = port or (11434 if bare else None)
    place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    path = re.sub(_ENDPOINTS[kind], "", parts.path.rstrip("/"))
    return Address(f"{parts.scheme}://{place}{path}", tuple(parse_qsl(parts.query)), provider, variables)
