"""The secrets that the environment and a project's `.env` files hold."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from fixvote.support.secrets.shapes import PLACEHOLDER, WORDS, looks_random, secret_spans
from fixvote.support.text import read_text

_SERVICE_KEY = re.compile(
    r"(?:ANTHROPIC|AZURE_OPENAI|DEEPSEEK|FIREWORKS|GEMINI|GROQ|MISTRAL|OLLAMA|OPENAI|OPENROUTER|TOGETHER|XAI)"
    r"_(?:\w+_)?(?:KEY|TOKEN|SECRET|HEADERS)|(?:FIXVOTE|GOOGLE)_API_KEY|HF_TOKEN|HUGGING_FACE_HUB_TOKEN"
)
_SECRET_WORD = (
    r"(?:(?<![a-z])(?:(?:API)?KEYS?|PASS|PWD?|PAT|AUTH|SALT|CREDENTIALS?)"
    r"|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE))(?![a-z])"
)
_PATH = re.compile(r"(?:~|\.{0,2})/[\w./-]*")
_NUMBER_OR_WORD = re.compile(r"[\d.:, -]+|[A-Z]?[a-z]+|[A-Z]+")
_LONGEST_SETTING = 24  # words that run on for longer may be a passphrase
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:(?!\d+/)([^\s/]+|[^\s@]+)@")

_ENV_FILE = re.compile(r"\.env(?:rc|[._-].+)?|.+\.env|\.flaskenv|\.dev\.vars")
_EXAMPLE_FILE = re.compile(r"example|sample|template|\.dist$")
_NOT_THE_PROJECTS = (".git", "node_modules", "site-packages", "__pycache__")
_LARGEST_FILE = 2**20


def is_service_key(name: str) -> bool:
    """Whether an environment variable holds a credential for a model service."""
    return bool(_SERVICE_KEY.fullmatch(name.upper()))


def environment_secrets() -> Iterator[str]:
    for name, value in os.environ.items():
        is_private = is_service_key(name) or bool(re.search(_SECRET_WORD, name, re.I))
        yield from _secrets_in(name, value) if is_private else _url_passwords(value)


def project_secrets(root: Path) -> Iterator[str]:
    """Whether git ignores a file is not asked: one that should be ignored and is not holds secrets too."""
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _NOT_THE_PROJECTS]
        for path in (Path(folder, name) for name in names if _ENV_FILE.fullmatch(name)):
            # The tests cannot read such a file either.
            with suppress(OSError):
                # A password manager may put a pipe here, which would block.
                is_plain = path.is_file() and path.stat().st_size <= _LARGEST_FILE
                if is_plain and not _EXAMPLE_FILE.search(path.name):
                    for name, value in _assignments(read_text(path)):
                        yield from _secrets_in(name, value)


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.key and binding.value:
            yield binding.key, binding.value
        # Other loaders take lines that this one refuses, and keep escapes that it resolves.
        if binding.error or "\\" in binding.original.string:
            lines = re.findall(r"(\w+) *[=:](.*)", binding.original.string)
            yield from ((name, value.strip().strip("\"'")) for name, value in lines)


def _secrets_in(name: str, value: str) -> Iterator[str]:
    """The value unless it is a harmless setting, and the parts of it that a program may take out."""
    value = value.strip()
    yield from _url_passwords(value)
    yield from (value[start:end] for start, end in secret_spans(value))
    if PLACEHOLDER.fullmatch(value) or (_PATH.fullmatch(value) and not looks_random(value)):
        return
    if is_service_key(name) or re.search(rf"{_SECRET_WORD}[\d_]*$", name, re.I):
        yield value
    elif "://" in value:
        yield from filter(looks_random, re.split(r"[:/@?&=#]", value))
    elif len(value) >= 8 and not _is_setting(name, value):
        yield value


def _is_setting(name: str, value: str) -> bool:
    """Such as "development", "eu-west-1" or "127.0.0.1"."""
    if re.search(r"PASS(?:WORD|WD)|SECRET", name, re.I) and len(value) > 8:  # DB_PASSWORD_PROD
        return False
    return len(value) <= _LONGEST_SETTING and bool(_NUMBER_OR_WORD.fullmatch(value) or WORDS.fullmatch(value))


def _url_passwords(value: str) -> Iterator[str]:
    for password in _URL_PASSWORD.findall(value):
        if not PLACEHOLDER.fullmatch(password):
            yield from (password, unquote(password))
