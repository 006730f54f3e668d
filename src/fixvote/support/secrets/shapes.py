"""Knowing a secret by its look: the form of a known key, or a place such as `password = "..."`.

A model cannot learn from heavily masked code, so digests, ids and labels are left alone.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

# What stands where text was left out: by pytest, by unittest, or by fixvote.
GAP = r"(?:\.\.\.|…|\[\d+ chars\]|\[masked\])"

_ISSUED = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\[nt])|(?<=\n-))(?:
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
_ISSUED_AND_CUT = re.compile(
    r"(?<![\w-])(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|gsk_|hf_|xai-|github_pat_|glpat-|AKIA|AIza|xox\w-|eyJ)"
    rf"(?=[a-z_-]{{0,20}}[0-9A-Z])[\w-]++{GAP}[\w-]*"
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
    # A value that is set under such a name, or that stands in for a variable of such a name.
    re.compile(
        r"""(?:(?i:put|[gs]et|[gs]etProperty|[gs]etenv|env|fetch|setdefault)\(["'][\w.]*"""
        r"""(?i:password|secret|(?:api|secret)_key)["'], """
        r"""|(?:PASSWORD|SECRET|_KEY)["')\]]* (?:\|\||\?\?|or) )"""
        r"""["'](?P<value>[^"'\n]{4,})"""
    ),
    # A user's name, and then the password.
    re.compile(r"""(?i:login|auth|auth ?= ?)\([^,()\n]{1,80}, ?["'](?P<value>[^"'\n]{4,})["']\)"""),
    # A connection string.
    re.compile(r"""(?:;|=[\w.-]{1,80} )(?i:password|pwd)=(?P<value>[^\s;"'`]{4,})(?<![,)])(?=[ ;"'`])"""),
    re.compile(r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<value>[\w/-]{20,})"),
)
# Capitals, small letters and digits: a digest has one case, and an alphabet has its letters in order.
_RANDOM_STRING = re.compile(
    r"""(?<=["'`])(?=[\w+/=-]{20,4000}+["'`])(?=[\w+/=-]*[A-Z])(?=[\w+/=-]*[a-z])(?![\w+/=-]*(?i:stuvwxyz))"""
    r"(?P<value>[\w+/=-]+)"
)
_NAME = r"""
    (?: (?P<password> pass(?:word|wd|phrase)(?:_?\d)? | (?<![a-z])(?:pass|pwd?)
                    | (?-i:(?<=[a-z])Pass) | secret
                    | (?:api|access|account|app|auth|encryption|private|secret|signing)[_-]?key )
      | token | credentials? | (?<![a-z])auth | (?<![a-z])key | (?-i:Key) )
"""
# name = "v", name: str = "v", "name": "v", d["name"] = "v", name == "v", setName("v")
_QUOTED = re.compile(
    _NAME
    + r"""(?: ["']?\]?[ ]{0,40}(?::[ ]?&?[\w'\[\]| ]{1,20}?[ ]?=|:=|=>|[!=]?==?|:) | \( )\s{0,40}
    [bru@]{0,2}(?P<quote>"{3}|'{3}|["'`])(?P<value>(?:(?!(?P=quote))[^\\\n]|\\.){4,4000}+)(?P=quote)""",
    re.VERBOSE | re.IGNORECASE,
)
# Settings files, command lines and query strings: NAME=v, name: v, --name=v
_BARE = re.compile(
    _NAME + r"""(?:=|:[ ]|[ ]=[ ])(?P<value>[^\s"'`&;,()\[\]{}<>\\]{6,4000}+)(?![(\[{<])""",
    re.VERBOSE | re.IGNORECASE,
)
PLACEHOLDER = re.compile(r"\$\{\w+\}|\$[A-Za-z_]+\d?|[$#]?\{.*\}|%\(?\w*\)?s|<.*>|\W+|\[masked\]")
# In `"password=" + password + "&"`, what follows the name lies between two strings.
_BETWEEN_STRINGS = re.compile(r"(?: ?[+,)]| [.%]).*[ +(]")
_CODE = re.compile(r"[$@*]?[A-Za-z_]++\d{0,2}(?:(?:\.|::|->|_)[A-Za-z_]++\d{0,3})*+[:?!]?")
WORDS = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+|\d{1,4})(?:[\W_]+(?:[A-Z]?[a-z]+|[A-Z]+|\d{1,4}))+")


def secret_spans(text: str) -> Iterator[Span]:
    """Where the secrets are. No span holds a line break or the quotes around it, so code still parses."""
    for key in _PRIVATE_KEY.finditer(text):
        yield from (line.span() for line in _KEY_LINE.finditer(text, *key.span(2)) if line[1])
    yield from (found.span() for pattern in (_ISSUED, _ISSUED_AND_CUT) for found in pattern.finditer(text))
    for found in (
        *(found for pattern in _IN_PLACE for found in pattern.finditer(text)),
        *(found for found in _RANDOM_STRING.finditer(text) if _is_random_throughout(found["value"])),
        *filter(_is_secret_literal, _QUOTED.finditer(text)),
        *filter(_is_secret_word, _BARE.finditer(text)),
    ):
        if not PLACEHOLDER.fullmatch(found["value"]):
            yield found.span("value")


def could_be_secret(value: str) -> bool:
    """False for a stand-in key such as "not-needed", which may well be a word of the user's code too."""
    return len(value) >= 16 or (len(value) >= 8 and any(map(str.isdigit, value)))


def _is_secret_literal(found: re.Match[str]) -> bool:
    value = found["value"]
    if not found["password"] or _BETWEEN_STRINGS.fullmatch(value):
        return looks_random(value)
    # A label ("Password: "), a message ("wrong password") or a field's name only mentions a secret.
    about = re.fullmatch(r"[A-Za-z_ .:!?'-]*", value) and re.search(r"(?i)pass|secret|key", value)
    return not (about and re.search(r"[ :]|^[A-Z_]+$|^(?:password|secret|api_key)$", value))


def _is_secret_word(found: re.Match[str]) -> bool:
    value = found["value"]
    if looks_random(value):
        return True
    if not found["password"] or value.startswith("/"):  # PWD is also the current folder
        return False
    # An unquoted value in code is an expression. NAME=word, `name: word1` and --name=word1 are literals.
    separator = found.string[found.end("password") : found.start("value")]
    if separator == "=" and found["password"].isupper():
        return not value.isupper() and "." not in value
    setting = separator == ": " or found.string.endswith("-", 0, found.start())
    return not _CODE.fullmatch(value) or (setting and value.isalnum() and value[-1].isdigit())


def _is_random_throughout(value: str) -> bool:
    """A name or a path with digits in it has long runs of small letters."""
    return looks_random(value) and 2 * sum(map(len, re.findall(r"[a-z]{4,}", value))) < len(value)


def looks_random(value: str) -> bool:
    """Long, with letters and digits mixed, and not words joined by punctuation."""
    return (
        len(value) >= 12
        and bool(re.fullmatch(r"[\w+/=.~-]+", value, re.ASCII))
        and len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value)) >= 3
        and not WORDS.fullmatch(value)
    )
