import ast
import json
import os
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixvote.support.secrets import MASK, Secrets, is_service_key, mask_secrets

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "q7Zp2Lx9" * 5
ISSUED = ["sk-", "sk-ant-api03-", "sk_live_", "ghp_", "github_pat_", "glpat-", "AIza", "xoxb-", "hf_", "gsk_"]


@pytest.mark.parametrize(
    "secret", [*(prefix + RANDOM for prefix in ISSUED), "AKIA" + "Q7ZP2LX9" * 2, f"eyJ{RANDOM}.eyJ{RANDOM}.a"]
)
def test_a_key_of_a_known_shape_is_masked_anywhere(secret):
    assert mask_secrets(f"connect('{secret}') said\\n{secret}") == f"connect('{MASK}') said\\n{MASK}"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ('password = "{}"', "hunter"),
        ("DB_PASSWORD: str = '{}'", "correct horse battery"),
        ('connect(user="root", passwd="{}")', r"a\"b!c"),
        ('String apiKey = "{}";', "abcdef"),
        ('config["client_secret"] = "{}"', "super-secret-value"),
        ('"password": "{}",', "s3cret!"),
        ("'db_pass' => '{}',", "letmein"),
        ('token := "{}"', RANDOM),
        ('KEY = "{}"', "9f86d081884c7d659a2feaa0c55ad015"),
        ('source.setPassword("{}");', "tiger"),
        ('props.put("password", "{}");', "tiger"),
        ('if password == "{}":', "tiger"),
        ('password = """{}"""', "tiger"),
        ("assert '{}' == ''", "sk-proj-Ab1...9qR0sT"),
        ('pwd = "{}"', "tiger"),
        ("dbPass: '{}',", "tiger"),
        ('os.getenv("DB_PASSWORD", "{}")', "tiger"),
        ("process.env.DB_PASSWORD || '{}'", "tiger"),
        ('get(url, auth=("admin", "{}"))', "tiger"),
        ('smtp.login(user, "{}")', "tiger"),
        ('connect("user=app password={}")', "tiger"),
        ('"Server=db;Pwd={};"', "tiger"),
        ('Client("{}")', "q7Zp2Lx9Bv4nR8tK1mW5yH3c"),
        ("PGPASSWORD={} psql", "swordfish"),
        ("  password: {}\n", "hunter2"),
        ("mysql --password={} db", "hunter2"),
        ("AWS_SECRET_ACCESS_KEY={}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYz"),
        ("GET /v1?token={}&page=2", RANDOM),
        ("postgres://admin:{}@db:5432/app", "p@ss"),
        ("Authorization: Bearer {}", RANDOM),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
    ],
)
def test_a_secret_is_known_by_its_place(text, secret):
    assert mask_secrets(text.format(secret)) == text.format(MASK)


@pytest.mark.parametrize(
    "code",
    [
        'password = os.environ["DB_PASSWORD"]',
        "self.password = password",
        "login(password=user.password, api_key=api_key, secret=secret2)",
        "def login(password: Optional[str], secret: SecretStr, token: Token) -> None:",
        'password = getpass("Password: ")',
        'PASSWORD = "password"',
        'API_KEY = "OPENAI_API_KEY"',
        'errors = {"password": "Wrong password."}',
        'FIELDS = ("username", "password", "email")',
        'password = "${DB_PASSWORD}"',
        'url = f"postgres://{user}:{password}@{host}/db"',
        'if token == "identifier": key = "sha256_digest_v2"',
        'token = "<|endoftext|>"',
        'name = "task-management-service-controller", css = "sk-fading-circle-container-large"',
        'assert digest == "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"',
        "Basic authentication and Bearer authorization",
        "http://localhost:8000/users/me@example.com",
        'query = "password=" + password + "&user=" + user',
        'digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEF"',
        'load("fixtures/Utf8To16Converter2/input")',
        "PWD=/home/me/project",
        "login(password=" + "long_" * 40 + "name)",
        "test_login.py::test_password: FAILED",
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert mask_secrets(code) == code


@pytest.mark.parametrize(
    "code",
    [
        'k = """{begin}\n{line}\n{line}==\n{end}"""',
        'k = "{begin}\\n{line}\\n{line}\\n{end}"',
        'k = ("{begin}\\n"\n     "{line}\\n"\n     "{end}")',
        'k = """{begin}\n{line}\n{line}"""',
    ],
)
def test_a_private_key_is_masked_and_the_code_still_parses(code):
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    code = code.format(begin=begin, end=end, line=RANDOM)
    masked = mask_secrets(code)
    assert RANDOM[:8] not in masked and masked.count("\n") == code.count("\n")
    assert ast.parse(masked)


def test_secrets_in_the_environment_are_masked_whatever_their_shape(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "just some long words")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("SSH_KEY", "/home/me/.ssh/id_ed25519")
    text = "got {}, none, /home/me/.ssh/id_ed25519"
    assert mask_secrets(text.format("just some long words")) == text.format(MASK)


PIECES = ["password", "token", "=", ": ", " ", '"', "'", "\n", "sk-", RANDOM, "://a:", "@", "Bearer ", "\\"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_lines_are_kept(text):
    assert mask_secrets(text).count("\n") == text.count("\n")


def test_service_keys_are_known_by_name():
    assert all(map(is_service_key, ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "FIXVOTE_API_KEY", "HF_TOKEN"]))
    assert not any(map(is_service_key, ["PATH", "OPENAI_BASE_URL", "OLLAMA_HOST", "SECRET_KEY"]))


@pytest.fixture
def masked(tmp_path):
    """Masks a text in a project that has this `.env` file."""

    def mask(text, content, name=".env"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Secrets.at(tmp_path).mask(text)

    return mask


@pytest.mark.parametrize("name", [".env", ".env.local", "api/.env.production", "deploy/db.env", ".envrc"])
def test_each_env_file_is_read(masked, name):
    assert masked("x='Zq8madeup41'", "ANYTHING=Zq8madeup41", name) == f"x='{MASK}'"


@pytest.mark.parametrize(
    ("content", "secret"),
    [
        ('export DB_PASSWORD="two words" # the old one\r\nA=b\r\n', "two words"),
        ("DB_PASS = 'swordfish'", "swordfish"),
        ("DB_PASSWORD_PROD=swordfish", "swordfish"),
        ("PIN_SECRET=4821", "4821"),
        ("\ufeffMAIL_PASSWORD=hunter2".encode(), "hunter2"),
        ("MAIL_PASSWORD=häuser2\r\n".encode("utf-16"), "häuser2"),
        ("MAIL_PASSWORD: hunter2", "hunter2"),
        ('A="never closed\nMAIL_PASSWORD=hunter2\nB="b"c', "hunter2"),
        (r'MAIL_PASSWORD="a\tb\\c"', r"a\tb\\c"),
        ("DATABASE_URL=postgres://app:p%40ssw0rd@db/shop", "p@ssw0rd"),
        ("CACHE=redis://:open/sesame@db:6379/0", "open/sesame"),
        ("SENTRY=https://9f86d081884c7d65@errors.test/1", "9f86d081884c7d65"),
        ('CERT="Zq8madeupLine1\nZq8otherLine22"', "Zq8otherLine22"),
    ],
)
def test_a_value_is_found_however_the_file_spells_it(masked, content, secret):
    assert masked(f"x='{secret}'", content) == f"x='{MASK}'"


@pytest.mark.parametrize(
    "line",
    [
        *("DEBUG=true", "PORT=8000", "HOST=localhost", "IP=127.0.0.1", "NODE_ENV=development"),
        *("REGION=eu-west-1", "API=http://localhost:8000/api/v1", "KEY_FILE=./keys/server.pem"),
        *("POSTGRES_PASSWORD=postgres", "TOKEN_SECONDS=86400000", "SETTINGS=shop.settings.dev"),
    ],
)
def test_a_harmless_value_is_left_alone(masked, line):
    text = f"x='{line.partition('=')[2]}'"
    assert masked(text, line) == text


def test_a_word_is_not_masked_for_being_part_of_a_secret(masked):
    text = "database = open_swordfish(password)\nreturn password\n"
    assert masked(text, "A_SECRET=my-database-password\nB_SECRET=swordfish") == text


def test_examples_pipes_and_folders_are_not_env_files(masked, tmp_path):
    os.mkfifo(tmp_path / ".env.local")
    (tmp_path / ".env").mkdir()
    assert masked("your-api-key-here", "API_KEY=your-api-key-here", ".env.example") == "your-api-key-here"


@pytest.mark.parametrize(
    "show",
    [
        repr,
        json.dumps,
        quote,
        lambda text: repr(text.encode()),
        lambda text: repr(repr(text)),
        lambda text: f"'{text[:5]}...{text[-5:]}'",
        lambda text: f"'{text[:5]}[9 chars]{text[-5:]}'",
        lambda text: f"{text[:6]}\n...\n{text[-6:]}",
        lambda text: f"{text[:9]}\n",
    ],
)
def test_a_value_is_masked_when_it_is_escaped_or_cut_short(monkeypatch, show):
    secret = "Zqxw\\v'kä\"j tmpy"
    monkeypatch.setenv("SHOP_PASSWORD", secret)
    assert set(mask_secrets(show(secret)).replace(MASK, "")).isdisjoint("Zqxwvkjtmpy")


def test_a_secret_that_one_name_gives_away_is_masked_under_another():
    assert mask_secrets('password = "hunter2"\nx = "hunter2"') == f'password = "{MASK}"\nx = "{MASK}"'
