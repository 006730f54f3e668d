"""Hiding keys and passwords in text that is about to leave the machine.

A model cannot learn from heavily masked code, so a value is masked only if it has the form of a known
key, is assigned to a name such as `password`, or equals a secret in the environment.
"""

import os
import re

MASK = "[masked]"

_SERVICE_KEY = re.compile(
    r"(?:ANTHROPIC|AZURE_OPENAI|DEEPSEEK|FIREWORKS|GEMINI|GROQ|MISTRAL|OLLAMA|OPENAI|OPENROUTER|TOGETHER|XAI)"
    r"_(?:\w+_)?(?:KEY|TOKEN|SECRET|HEADERS)|GOOGLE_API_KEY|HF_TOKEN|HUGGING_FACE_HUB_TOKEN"
)
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:KEY|APIKEY|TOKEN|SECRET|PASS|CREDENTIALS?)$|PASSW(?:OR)?D$", re.I)

_ISSUED = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\[nt]))(?:
        sk-(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}       # OpenAI, Anthropic, OpenRouter, DeepSeek
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,}        # Stripe
      | (?:gh[pousr]_|gsk_|hf_|npm_|xai-|whsec_|dop_v1_|shpat_)[A-Za-z0-9]{30,}
      | (?:github_pat_|glpat-|pypi-AgE|GOCSPX-|ya29\.)[\w-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b
      | AIza[\w-]{30,}
      | xox[abeprs]-[\w-]{10,}
      | SG\.[\w-]{20,}\.[\w-]{20,}
      | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*          # a JSON web token
    )""",
    re.VERBOSE | re.ASCII,
)
# Trimmed output may have lost the closing line; then the lines of base64 that follow are the key.
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)"
    r"((?:(?!-----).){0,20000}+(?=-----END)|(?:(?:\W|\\n){1,40}[A-Za-z0-9+/=]{20,})+)",
    re.DOTALL,
)
_KEY_LINE = re.compile(r"\\[nr]|([A-Za-z0-9+/][A-Za-z0-9+/=]{7,})")
_IN_PLACE = (
    re.compile(r"://[^\s:/@'\"]{0,100}:(?P<value>[^\s/'\"]{1,200})@"),
    re.compile(r"\b(?:Bearer|Basic) (?P<value>(?=[\w.~+/-]{0,200}[0-9=]|[a-zA-Z]+[A-Z])[\w.~+/=-]{12,})"),
    re.compile(
        r"""(?i:put|set|setProperty|setenv)\(["'][\w.]*(?i:password|secret)["'], ["'](?P<value>[^"'\n]+)"""
    ),
    re.compile(r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<value>[\w/-]{20,})"),
)
_NAME = r"""
    (?: (?P<password> pass(?:word|wd|phrase) | (?<=_)(?:pass|pwd) | secret
                    | (?:api|access|account|app|auth|encryption|private|secret|signing)[_-]?key )
      | token | credentials? | (?<![a-z])(?:pwd|auth) | (?<![a-z])key | (?-i:Key) )
"""
# name = "v", name: str = "v", "name": "v", d["name"] = "v", name == "v", setName("v")
_QUOTED = re.compile(
    _NAME
    + r"""(?: ["']?\]?[ ]{0,40}(?::[ ]?&?[\w'\[\]| ]{1,20}?[ ]?=|:=|=>|[!=]?==?|:) | \( )\s{0,40}
    [bru@]?(?P<quote>["'`])(?P<value>(?:(?!(?P=quote))[^\\\n]|\\.){4,4000}+)(?P=quote)""",
    re.VERBOSE | re.IGNORECASE,
)
# Settings files, command lines and query strings: NAME=v, name: v, --name=v
_BARE = re.compile(
    _NAME + r"""(?:=|:[ ]|[ ]=[ ])(?P<value>[^\s"'`&;,()\[\]{}<>\\]{6,4000}+)(?![(\[{<])""",
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"\$\{?\w+\}?|[$#]?\{.*\}|%\(?\w*\)?s|<.*>|\W+|\[masked\]")
_CODE = re.compile(r"[$@*]?[A-Za-z_]++\d{0,2}(?:(?:\.|::|->|_)[A-Za-z_]++\d{0,3})*+[:?!]?")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+|\d{1,4})(?:[\W_]+(?:[A-Z]?[a-z]+|[A-Z]+|\d{1,4}))+")


def is_service_key(name: str) -> bool:
    """Whether an environment variable holds a credential for a model service."""
    return bool(_SERVICE_KEY.fullmatch(name.upper()))


def mask_secrets(text: str) -> str:
    """The text with each secret replaced by `MASK`. Quotes and line breaks stay, so code still parses."""
    for value in sorted(_secrets_in_environment(), key=len, reverse=True):
        text = text.replace(value, MASK)
    text = _PRIVATE_KEY.sub(lambda key: key[1] + _KEY_LINE.sub(_mask_key_line, key[2]), text)
    text = _ISSUED.sub(MASK, text)
    for pattern in _IN_PLACE:
        text = pattern.sub(_mask_value, text)
    text = _QUOTED.sub(lambda found: _mask_value(found) if _is_secret_literal(found) else found[0], text)
    return _BARE.sub(lambda found: _mask_value(found) if _is_secret_word(found) else found[0], text)


def could_be_secret(value: str) -> bool:
    """False for a stand-in key such as "not-needed", which may well be a word of the user's code too."""
    return len(value) >= 16 or (len(value) >= 8 and any(map(str.isdigit, value)))


def _secrets_in_environment() -> set[str]:
    return {
        value.strip()
        for name, value in os.environ.items()
        if (is_service_key(name) or _SECRET_VARIABLE.search(name))
        and could_be_secret(value.strip())
        and not value.startswith(("/", "~"))  # the path of a key file
    }


def _mask_key_line(found: re.Match[str]) -> str:
    return MASK if found[1] else found[0]


def _mask_value(found: re.Match[str]) -> str:
    if _PLACEHOLDER.fullmatch(found["value"]):
        return found[0]
    start, end = (position - found.start() for position in found.span("value"))
    return found[0][:start] + MASK + found[0][end:]


def _is_secret_literal(found: re.Match[str]) -> bool:
    value = found["value"]
    if not found["password"]:
        return _looks_random(value)
    # A label ("Password: "), a message ("wrong password") or a field's name only mentions a secret.
    about = re.fullmatch(r"[A-Za-z_ .:!?'-]*", value) and re.search(r"(?i)pass|secret|key", value)
    return not (about and re.search(r"[ :]|^[A-Z_]+$|^(?:password|secret|api_key)$", value))


def _is_secret_word(found: re.Match[str]) -> bool:
    value = found["value"]
    if _looks_random(value):
        return True
    if not found["password"]:
        return False
    # An unquoted value in code is an expression. NAME=word, `name: word1` and --name=word1 are literals.
    separator = found.string[found.end("password") : found.start("value")]
    if separator == "=" and found["password"].isupper():
        return not value.isupper() and "." not in value
    setting = separator == ": " or found.string.endswith("-", 0, found.start())
    return not _CODE.fullmatch(value) or (setting and value.isalnum() and value[-1].isdigit())


def _looks_random(value: str) -> bool:
    """Long, with letters and digits mixed, and not words joined by punctuation."""
    return (
        len(value) >= 12
        and bool(re.fullmatch(r"[\w+/=.~-]+", value, re.ASCII))
        and len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value)) >= 3
        and not _WORDS.fullmatch(value)
    )
