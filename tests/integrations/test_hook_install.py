"""`fixvote hook install` and `uninstall`, on settings as people keep them."""

import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixvote.support import jsonc

CLAUDE, CURSOR, GEMINI = ".claude/settings.json", ".cursor/hooks.json", ".gemini/settings.json"
THEIRS = """// mine
{
\t"zeta": "a // b, ]", /* "hooks": {} */
\t"hooks": {
\t\t"Stop": [
\t\t\t{"hooks": [{"type": "command", "command": "make lint && fixvote hook stop"}]} // keep
\t\t],
\t\t"PreToolUse": []
\t},
\t"älpha": 1.50
}"""


@pytest.fixture(autouse=True)
def in_a_project(repo, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(repo.path)
    yield
    assert list(home.iterdir()) == []


def files(repo):
    found = (path for path in repo.path.rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(repo.path)): path.is_file() and path.read_bytes() for path in found}


def test_each_agent_gets_its_own_format_and_time_to_finish(repo, cli):
    assert (
        cli("hook", "install", "claude", "codex", "gemini", "cursor", "copilot", "--max-time", "100")[0] == 0
    )
    expected = {
        CLAUDE: ("UserPromptSubmit", "Stop", "command", {"timeout": 120}),
        ".codex/hooks.json": ("UserPromptSubmit", "Stop", "command", {"timeout": 120}),
        GEMINI: ("BeforeAgent", "AfterAgent", "command", {"timeout": 120_000}),
        CURSOR: ("beforeSubmitPrompt", "stop", "command", {"timeout": 120}),
        ".github/hooks/fixvote.json": ("userPromptSubmitted", "agentStop", "bash", {"timeoutSec": 120}),
    }
    for name, (start, stop, key, limit) in expected.items():
        settings = json.loads((repo.path / name).read_text())
        assert list(settings["hooks"]) == [start, stop]
        [first], [last] = (
            entries if settings.get("version") == 1 else entries[0]["hooks"]
            for entries in settings["hooks"].values()
        )
        assert ("version" in settings) == start[0].islower()
        assert first[key].endswith("fixvote hook start || exit 1")
        assert re.search(r"fixvote hook stop --max-time=100( --from=\S+)? \|\| exit 1$", last.pop(key))
        assert last == {"type": "command", **limit}
    assert (cli("hook", "uninstall")[0], files(repo)) == (0, {})


@pytest.mark.parametrize(
    "saved",
    [
        THEIRS.encode(),
        THEIRS.replace("\n", "\r\n").encode("utf-8-sig"),
        THEIRS.replace("1.50", "1.50,").replace("} // keep", "}, // keep").encode("utf-16"),
        b'{"model":"x"}',
        b"{\n  // nothing yet\n}\n",
    ],
)
def test_existing_settings_stay_byte_for_byte(repo, cli, saved):
    repo.write({CLAUDE: saved})
    path = repo.path / CLAUDE
    assert cli("hook", "install", "--test", "pytest -k 'a && b'")[0] == 0
    installed = path.read_bytes()
    rest = iter(installed)
    assert installed != saved and all(byte in rest for byte in saved)
    assert b"\r" not in saved or installed.count(b"\r\n") == installed.count(b"\n")
    assert "already in" in cli("hook", "install", "--test", "pytest -k 'a && b'")[2]
    assert path.read_bytes() == installed
    cli("hook", "install", "--no-sandbox")
    text = path.read_bytes().decode("utf-16" if b"\0" in saved else "utf-8-sig")
    assert (text.count("hook start"), text.count("--no-sandbox"), text.count("--test")) == (1, 1, 0)
    assert (cli("hook", "uninstall")[0], path.read_bytes()) == (0, saved)


@pytest.mark.parametrize(
    "text", ['{"hooks": {', "[]", '{"hooks": []}', '{"hooks": {"AfterAgent": {}}}', None]
)
def test_a_file_that_cannot_be_used_is_refused_and_no_file_changes(repo, cli, tmp_path, text):
    (outside := tmp_path / "outside.json").write_text("{}")
    repo.write({GEMINI: text or ""})
    if text is None:
        (repo.path / GEMINI).unlink()
        (repo.path / GEMINI).symlink_to(outside)
    before = files(repo)
    for command in ("install", "uninstall"):
        status, _, error = cli("hook", command)
        assert (status, GEMINI in error, files(repo)) == (2, True, before)


def test_a_group_with_a_matcher_keeps_its_list_of_hooks(repo, cli):
    group = {"matcher": "", "hooks": [{"type": "command", "command": "fixvote hook stop"}]}
    repo.write({CLAUDE: json.dumps({"hooks": {"Stop": [group]}})})
    cli("hook", "uninstall")
    assert json.loads((repo.path / CLAUDE).read_text()) == {"hooks": {"Stop": [group | {"hooks": []}]}}


def test_the_default_is_claude_code_and_the_agents_that_the_project_uses(repo, cli, monkeypatch):
    repo.write({".cursor/rules": "", ".github/workflows/ci.yml": "", "sub/file": ""})
    monkeypatch.chdir(repo.path / "sub")
    cli("hook", "install")
    assert {name for name in files(repo) if name.endswith(".json")} == {CLAUDE, CURSOR}
    cli("hook", "uninstall", "cursor")
    assert {name for name in files(repo) if name.endswith(".json")} == {CLAUDE}


def test_the_command_does_not_block_someone_who_lacks_fixvote(repo, cli, tmp_path, monkeypatch):
    (program := tmp_path / "bin/fixvote").parent.mkdir()
    program.touch(0o755)
    with monkeypatch.context() as change:
        change.setenv("PATH", str(program.parent), prepend=":")
        cli("hook", "install")
    command = json.loads((repo.path / CLAUDE).read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert command.startswith("fixvote hook stop")
    assert (
        subprocess.run(command, shell=True, env={"PATH": str(repo.path)}, capture_output=True).returncode == 1
    )


GAPS = st.sampled_from(["", " ", "\n  ", ' // a, "]\n', "/* , */", "\r\n"])


@given(
    st.lists(st.tuples(GAPS, st.sampled_from(["1", '"//,]"', "[ ]"]), GAPS), max_size=4), st.booleans(), GAPS
)
def test_an_edit_keeps_every_other_value_and_comment(items, has_last_comma, gap):
    text = "[" + ",".join(map("".join, items)) + "," * (has_last_comma and bool(items)) + gap + "]"
    values = jsonc.parsed(text)
    edits = [(jsonc.appended(text, [], {"a": [2]}), [*values, {"a": [2]}])]
    edits += [(jsonc.removed(text, [n]), values[:n] + values[n + 1 :]) for n in range(len(values))]
    for new, expected in edits:
        assert jsonc.parsed(new) == expected
        assert [new.count(mark) for mark in ("// a", "/* , */")] == [
            text.count("// a"),
            text.count("/* , */"),
        ]
