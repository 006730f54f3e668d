import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixvote.support.secrets import MASK, is_service_key, mask_secrets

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
    assert all(map(is_service_key, ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "HF_TOKEN"]))
    assert not any(map(is_service_key, ["PATH", "OPENAI_BASE_URL", "OLLAMA_HOST", "SECRET_KEY"]))
