import re

import pytest

from fixvote import BadInput
from fixvote.settings import Settings, load_settings
from fixvote.support.storage import config_folder
from tests.support.models import Recorder


def load(repo, **overrides):
    progress = Recorder()
    return load_settings(repo.path, overrides, progress), progress.notes


def write_user_file(text):
    config_folder().mkdir(parents=True)
    (config_folder() / "fixvote.toml").write_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "[tool]\nfixvote.samples = 3",
        "[tool]\nfixvote = { samples = 3 }",
        "tool.fixvote.samples = 3",
        "[ 'tool' . \"fixvote\" ]\nsamples = 3",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_spelling_of_the_table_in_pyproject_is_read(repo, text, encoding):
    (repo.path / "pyproject.toml").write_text(text, encoding=encoding)
    assert load(repo)[0].samples == 3


def test_flag_then_variable_then_repository_then_user(repo, monkeypatch):
    write_user_file("samples = 1\nshots = 1\nseed = 1\nmax-time = 1")
    repo.write({"pyproject.toml": "[tool.fixvote]\nsamples = 2\nshots = 2\nseed = 2"})
    monkeypatch.setenv("FIXVOTE_SAMPLES", "3")
    monkeypatch.setenv("FIXVOTE_SHOTS", "3")
    settings, _ = load(repo, samples="4")
    assert (settings.samples, settings.shots, settings.seed, settings.max_time) == (4, 3, 2, 1)


@pytest.mark.parametrize(
    "line",
    [
        'base_url = "http://127.0.0.1:1"',
        'model = "openai:anything"',
        'test = "touch owned"',
        'check = "touch owned"',
        'precedents = ["../private"]',
        "sandbox = false",
        "token_budget = 1000000",
    ],
)
def test_a_repository_cannot_send_code_run_commands_or_lift_guards(repo, line):
    write_user_file("sandbox = true\ntoken_budget = 5")
    repo.write({"fixvote.toml": line})
    settings, notes = load(repo)
    assert settings == Settings(sandbox=True, token_budget=5)
    assert line.split()[0] in notes[0]


def test_a_repository_may_name_its_own_precedents_in_a_file_saved_on_windows(repo):
    repo.write({"fixvote.toml": '\ufeffprecedents = ["fixes.jsonl"]\r\nmodel = "none"\r\n'})
    settings, notes = load(repo)
    assert (settings.precedents, settings.model, notes) == ((repo.path / "fixes.jsonl",), "none", [])


def test_a_broken_pyproject_without_our_table_is_not_our_error(repo):
    repo.write({"pyproject.toml": "[project"})
    settings, notes = load(repo)
    assert settings == Settings() and "pyproject.toml" in notes[0]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("samples = 0", "from 1 to 1,000"),
        ("samples = 2.5", "whole number"),
        ("samples = true", "whole number"),
        ("temperature = nan", "from 0 to 2"),
        ("sample = 3", "did you mean samples?"),
        ('model = "gpt"', "openai:NAME"),
        ('fix_pattern = "("', "not a regular expression"),
        ("samples = ", "line 1"),
    ],
)
def test_a_bad_value_is_named_with_its_file(repo, text, complaint):
    repo.write({"fixvote.toml": text + "\n"})
    with pytest.raises(BadInput, match=re.escape(complaint)) as error:
        load(repo)
    assert "fixvote.toml" in str(error.value)
