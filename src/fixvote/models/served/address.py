"""Where a service is, and which key may go there."""

import ipaddress
import os
import re
from dataclasses import dataclass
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

# For each kind: the variable that names its address, the default address, and its keys on any other host.
_KINDS = {
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1", ("OPENAI_API_KEY",)),
    "anthropic": (
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "ollama": ("OLLAMA_HOST", "http://127.0.0.1:11434", ("OLLAMA_API_KEY",)),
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

    def key(self) -> str:
        """The key for this address; empty for a server of the user's own that has none."""
        for variable in self.variables:
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise ModelFailed(f"{variable} holds characters that no key has: set it again")
                return key
        if self.provider:
            raise ModelFailed(f"{self.provider.name} needs a key: set {self.variables[0]}")
        return ""


def resolve_address(kind: Kind, base_url: str | None) -> Address:
    """The address that the user gave, else the one in the usual variable, else the default."""
    variable, default, variables = _KINDS[kind]
    source = "the base URL" if base_url else variable
    given = (base_url or os.environ.get(variable) or default).strip()
    # OLLAMA_HOST is usually a bare host, with or without a port.
    bare = kind == "ollama" and "://" not in given
    try:
        parts = urlsplit(f"http://{given}" if bare else given)
        host, port = parts.hostname or ("127.0.0.1" if bare else ""), parts.port
    except ValueError:
        raise BadInput(f"{source} has a malformed host or port") from None
    if parts.username is not None:
        raise BadInput(f"{source} holds a user name or password: put the key in {variables[0]} instead")
    if parts.scheme not in ("http", "https") or not host or re.search(r"[\x00-\x20\\]", given):
        raise BadInput(f"{source} must look like http://HOST:PORT/PATH or https://HOST/PATH")

    provider = next((p for p in PROVIDERS if any(f".{host}".endswith(f".{d}") for d in p.domains)), None)
    if provider and parts.scheme == "http":
        raise BadInput(f"{source} would send the {provider.name} key unencrypted: start it with https://")
    port = port or (11434 if bare else None)
    place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    path = re.sub(_ENDPOINTS[kind], "", parts.path.rstrip("/"))
    return Address(
        f"{parts.scheme}://{place}{path}",
        tuple(parse_qsl(parts.query)),
        provider,
        provider.variables if provider else variables,
    )
