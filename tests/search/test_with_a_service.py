"""The whole job against a loopback service, through the real SDKs."""

import json
import os
from pathlib import Path

import pytest

import fixvote
from fixvote.cli import run
from fixvote.support.storage import config_folder
from tests.support.fixing import PYTHON, RIGHT, TEST, WRONG
from tests.support.models import reply
from tests.support.services import FakeService

# Assembled here, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def fix(service, *targets, kind="openai", **settings):
    return fixvote.fix(
        *targets, model=f"{kind}:m", base_url=service.url(kind), replay=False, templates=False, **settings
    )


@pytest.mark.parametrize("kind", ["openai", "anthropic", "ollama"])
def test_each_service_gives_a_verified_patch_and_a_second_run_is_free(project, kind):
    with FakeService([reply(WRONG), reply(RIGHT)], n="ignored") as service:
        first = fix(service, kind=kind, test=TEST)
        calls = len(service.calls)
        again = fix(service, kind=kind, test=TEST)
    assert (first.status, again.patch) == ("verified", first.patch)
    assert first.usage.prompt_tokens == sum(call.prompt_tokens for call in service.calls)
    assert (len(service.calls), again.usage.prompt_tokens) == (calls, 0)


def test_secrets_in_history_and_test_output_are_not_sent(project):
    before = f'def total(values):\n    log("{TOKEN}")\n    return sum(values) + 1\n'
    project.commit("Add total", {"sums.py": before})
    project.commit("Fix total being one too high", {"sums.py": before.replace(" + 1", "")})
    project.write({"test_calc.py": "import os, calc\nassert calc.mean([2, 4]) == 3, os.environ['LEAK']\n"})
    with FakeService([reply(RIGHT)]) as service:
        fix(service, test=f"LEAK={TOKEN} {PYTHON} test_calc.py")
    prompt = service.calls[0].prompt
    assert "Fix total being one too high" in prompt
    assert "AssertionError" in prompt
    assert TOKEN not in prompt


def test_identical_replies_get_a_warning(project):
    with FakeService([reply(RIGHT)]) as service:
        assert any("may not be sampling" in note for note in fix(service, "calc.py::mean").notes)


def test_a_bad_key_exits_3_and_is_kept_out_of_the_output_and_cache(project, monkeypatch, capfd):
    monkeypatch.setenv("FIXVOTE_API_KEY", "sk-wrong-0123456789")
    with FakeService(key="right") as service:
        status = run(
            ["fix", "calc.py::mean", "--json", "--model", "openai:m", "--base-url", service.url("openai")]
        )
    out, err = capfd.readouterr()
    assert (status, json.loads(out)["reason"]) == (3, "model_failed")
    assert "sk-wrong-0123456789" not in out + err
    for folder, _, names in os.walk(os.environ["XDG_CACHE_HOME"]):
        assert not any(b"sk-wrong" in Path(folder, name).read_bytes() for name in names)


def test_a_repository_cannot_redirect_the_service(project):
    with FakeService([reply(RIGHT)]) as mine, FakeService([reply(WRONG)]) as theirs:
        config_folder().mkdir(parents=True)
        (config_folder() / "fixvote.toml").write_text(
            f'model = "openai:m"\nbase_url = "{mine.url("openai")}"'
        )
        project.write({"fixvote.toml": f'base_url = "{theirs.url("openai")}"'})
        fixvote.fix("calc.py::mean", replay=False)
    assert (bool(mine.calls), theirs.calls) == (True, [])
