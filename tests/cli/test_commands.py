import json
import os
import re
import signal
import subprocess
import sys
import threading

import pytest

from fixvote import ModelFailed
from tests.support.fixing import BUGGY, CALC, RIGHT, TEST, TWO_TESTS, UNITTEST, WRONG
from tests.support.models import editing, reply


def test_standard_output_is_a_patch_that_applies_from_the_root(project, answers, cli, monkeypatch):
    project.commit("Move", {"calc.py": None, "lib dir/calc.py": CALC})
    monkeypatch.chdir(project.path / "lib dir")
    answers([reply(RIGHT, "Divide by the count")] * 7 + [reply(WRONG)])
    status, out, err = cli("fix", "calc.py:5")
    assert status == 0
    project.git("apply", stdin=out.encode())
    assert RIGHT in (project.path / "lib dir/calc.py").read_text()
    for text in ("Unverified", "7 of 8 votes", "Divide by the count", "Runners-up", "Precedents", "sampling"):
        assert text in err


def test_json_has_the_fields_of_the_contract(project, answers, cli):
    answers([reply(RIGHT)])
    status, out, _ = cli("fix", "--test", TEST, "--json")
    result = json.loads(out)
    assert (status, result["schema"], result["status"], result["reason"]) == (0, 1, "verified", None)
    assert result["targets"] == [{"path": "calc.py", "name": "mean", "start_line": 4, "end_line": 5}]
    assert {"model", "patch", "message", "samples"} <= set(result)
    assert {"patch", "votes", "message", "tests"} <= set(result["candidates"][0])
    assert {"id", "commit", "message", "score"} <= set(result["precedents"][0])
    assert {"prompt_tokens", "completion_tokens", "seconds"} <= set(result["usage"])


def test_apply_writes_the_last_result_once(project, answers, cli):
    assert cli("apply")[0] == 2
    model = answers([reply(RIGHT), reply(RIGHT), reply(WRONG)])
    cli("fix", "calc.py::mean")
    asked = len(model.requests)
    assert cli("apply", "--candidate", "3")[0] == 2
    assert cli("apply", "--candidate", "2")[0] == 0
    assert (project.path / "calc.py").read_text() == CALC.replace(BUGGY, WRONG)
    status, _, err = cli("apply")
    assert (status, "has changed" in err) == (2, True)
    project.git("checkout", "calc.py")
    assert cli("apply")[0] == 0
    assert (project.path / "calc.py").read_text() == CALC.replace(BUGGY, RIGHT)
    assert len(model.requests) == asked


def test_a_file_edited_meanwhile_is_not_overwritten_and_the_patch_is_still_printed(project, answers, cli):
    answers(lambda *_: project.write({"calc.py": CALC + "# mine\n"}) or reply(RIGHT))
    status, out, _ = cli("fix", "calc.py::mean", "--apply")
    assert (status, "+    return sum(values) / len(values)" in out) == (2, True)
    assert (project.path / "calc.py").read_text() == CALC + "# mine\n"


def test_no_fix_exits_1_shows_where_to_look_and_applies_nothing(project, answers, cli):
    answers([reply(WRONG)])
    status, out, err = cli("fix", "--test", TEST, "--apply")
    assert (status, out) == (1, "")
    assert "| return sum(values) / (len(values) + 1)" in err and "(len(values) - 1)" not in err
    assert cli("apply")[0] == 2
    assert project.git("status", "--porcelain") == ""


def test_a_dry_run_shows_the_exact_prompt_and_calls_nothing(project, answers, cli):
    model = answers([reply(RIGHT)])
    status, out, _ = cli("fix", "calc.py::mean", "--hint", "the divisor", "--dry-run")
    assert (status, model.requests) == (0, [])
    cli("fix", "calc.py::mean", "--hint", "the divisor")
    assert out == "".join(f"=== {turn.role} ===\n{turn.content}\n" for turn in model.requests[0].messages)


def test_escapes_and_markup_in_a_message_are_shown_as_text(project, answers, cli):
    answers([reply(RIGHT, "[bold]Fix[/oops] \x1b]0;title\x07")])
    _, _, err = cli("fix", "calc.py::mean")
    assert "[bold]Fix[/oops] \\x1b]0;title\\x07" in err
    assert "\x1b" not in err


def test_ctrl_c_prints_the_best_so_far(project, answers, cli):
    finished = threading.Event()

    def script(_, index):
        if index == 8:
            os.kill(os.getpid(), signal.SIGINT)
            finished.wait()
        return reply(RIGHT if index % 2 else WRONG)

    answers(script)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    try:
        status, out, _ = cli("fix", "calc.py::mean", "--json", "--apply")
    finally:
        signal.signal(signal.SIGINT, handler)
        finished.set()
    result = json.loads(out)
    assert (status, result["reason"], result["samples"], bool(result["patch"])) == (
        130,
        "interrupted",
        8,
        True,
    )
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["gone.py::mean"], "gone.py"),
        (["calc.py::meen"], "mean"),
        (["calc.py:mean"], "path::name"),
        (["mean"], "path::name"),
        (["notes.txt::mean"], "language"),
        (["calc.py::mean", "--samples", "-3"], "--samples"),
        (["calc.py::mean", "--temperature", "hot"], "--temperature"),
        (["calc.py::mean", "--model", "gpt"], "openai:NAME"),
        (["calc.py::mean", "--precedents", "gone.jsonl"], "gone.jsonl"),
        (["calc.py::mean", "--check", "true"], "--test"),
        (["calc.py::mean", "calc.py:5"], "twice"),
        (["calc.py::mean", "--wat"], "--wat"),
    ],
)
def test_bad_input_gets_one_line_and_one_json_object(project, answers, cli, args, cause):
    project.write({"notes.txt": "mean"})
    answers([reply(RIGHT)])
    status, out, err = cli("fix", *args, "--json")
    assert (status, json.loads(out)["status"], json.loads(out)["reason"]) == (2, "error", "bad_input")
    assert cause in err.splitlines()[-1]
    assert err.count("fixvote: ") == 1


def test_with_no_model_and_no_replay_there_is_nothing_to_try(project, cli):
    args = "fix", "calc.py::mean", "--model", "none", "--no-replay"
    status, _, err = cli(*args)
    assert (status, "--no-replay needs a model" in err) == (2, True)
    assert cli(*args, "--dry-run")[0] == 0


def test_an_address_without_a_model_gets_a_note(project, cli):
    _, _, err = cli("fix", "calc.py::mean", "--base-url", "http://127.0.0.1:1/v1", "--dry-run")
    assert "--base-url is not used" in err


def test_a_commit_is_listed_once_among_the_precedents(project, answers, cli):
    before = "def low(a):\n    return a[1]\n\n\ndef shout(text):\n    print(text.lower())\n"
    project.commit("Add two", {"two.py": before})
    project.commit("Fix both", {"two.py": before.replace("1", "0").replace("lower", "upper")})
    answers([reply(RIGHT)])
    _, out, err = cli("fix", "calc.py::mean", "--shots", "12", "--prompt-budget", "9000", "--json")
    assert [past["message"] for past in json.loads(out)["precedents"]].count("Fix both") == 2
    assert (err.count("Fix both"), "and 3 more; --json" in err) == (1, True)


def test_locate_ranks_suspects(project, cli):
    status, out, _ = cli("locate", "--test", TEST, "--json")
    assert (status, json.loads(out)["suspects"][0]["name"]) == (0, "mean")
    shown = cli("locate", "--test", TEST)[1]
    assert "calc.py::mean" in shown and "| return sum(values)" in shown


def test_an_exported_index_serves_as_precedents(project, cli, tmp_path):
    commit = project.commit(
        "Fix the mean\n\nSigned-off-by: Test <test@example.invalid>", {"calc.py": CALC.replace(BUGGY, RIGHT)}
    )
    export = tmp_path / "fixes.jsonl"
    assert json.loads(cli("index", "--json", "--export", str(export))[1])["precedents"] == 1
    assert json.loads(cli("index", "--json")[1])["new_commits"] == 0
    row = json.loads(export.read_text())
    assert (row["buggy"], row["fixed"], row["message"]) == (BUGGY, RIGHT, "Fix the mean")
    _, out, _ = cli("precedents", "calc.py::spread")
    assert all(text in out for text in (commit[:10], "Fix the mean", "+    return sum(values) / len(values)"))


def test_help_loads_nothing_heavy():
    program = (
        "import sys, fixvote.cli; fixvote.cli.run(['fix', '--help']); print(*sys.modules, file=sys.stderr)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stderr
    assert not {"torch", "numpy", "onnxruntime", "openai", "tree_sitter", "rich"} & set(loaded.split())


def test_a_passing_project_takes_one_run_and_no_history_or_model(project, granted, tmp_path, monkeypatch):
    project.commit("Fix the mean", {"calc.py": CALC.replace(BUGGY, RIGHT)})
    monkeypatch.setenv("HF_HOME", str(tmp_path / "models"))
    program = "import sys, fixvote.cli; fixvote.cli.run(sys.argv[1:]); print(*sys.modules)"
    arguments = ["fix", "--offline", "--test", f"echo run >> {granted}/log; {TEST}"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert "already passes" in done.stderr and "mining" not in done.stderr
    assert (granted / "log").read_text() == "run\n" and not (tmp_path / "models").exists()
    heavy = {"numpy", "onnxruntime", "torch", "openai", "tokenizers", "huggingface_hub", "bm25s"}
    assert not heavy & set(done.stdout.split())


def test_a_failed_run_leaves_no_older_result_to_apply(project, answers, cli):
    def broken(*_):
        raise ModelFailed("the key was refused")

    answers([reply(RIGHT)])
    cli("fix", "calc.py::mean")
    answers(broken)
    status, out, err = cli("fix", "calc.py::spread", "--json")
    assert (status, json.loads(out)["model"]) == (3, "scripted:test")
    assert err.splitlines()[-1] == "fixvote: the key was refused"
    assert cli("apply")[0] == 2


@pytest.mark.parametrize("args", [["calc.py::spread"], ["--shots", "0", "--token-budget", "200"]])
def test_a_result_that_is_incomplete_or_cut_short_is_not_applied(project, answers, cli, args):
    answers([reply(RIGHT)])
    status, out, _ = cli("fix", "calc.py::mean", *args, "--apply")
    assert (status, "+    return sum(values) / len(values)" in out) == (1, True)
    assert project.git("status", "--porcelain") == ""


def test_a_target_in_another_project_is_fixed_with_that_history(project, answers, cli, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    answers([reply(RIGHT)])
    assert "--- a/calc.py" in cli("fix", "../project/calc.py::mean")[1]
    assert cli("apply")[0] == 0
    assert RIGHT in (project.path / "calc.py").read_text()


def test_applying_a_candidate_that_failed_says_so(project, answers, cli):
    answers([reply(WRONG), reply(WRONG), reply(RIGHT)])
    cli("fix", "calc.py::mean", "--test", TEST, "--samples", "3")
    assert "still failed" in cli("apply", "--candidate", "2")[2]
    project.git("checkout", "calc.py")
    assert "fail" not in cli("apply")[2]


def test_a_partial_patch_is_shown_and_never_applied(project, answers, cli):
    project.write({"test_calc.py": TWO_TESTS})
    answers(editing((BUGGY, RIGHT)))
    status, out, err = cli("fix", "calc.py::mean", "--test", UNITTEST, "--samples", "2", "--apply")
    assert (status, (project.path / "calc.py").read_text()) == (1, CALC)
    assert "+    return" in out and "mends 1 of the 2 failing tests" in err and "test_spread" in err


def test_verbose_logs_each_step_and_trial_with_its_cost(project, answers, cli):
    answers([reply(RIGHT)])
    arguments = ("fix", "calc.py::mean", "--test", TEST, "--json")
    _, out, err = cli(*arguments, "-v")
    assert re.search(r"votes for mean: 1 new candidates, 880 tokens, [\d.]+ s", err)
    assert re.search(r"trial in mean, from votes: passed, .* [\d.]+ s", err)
    assert json.loads(out)["status"] == "verified"
    assert "new candidates" not in cli(*arguments)[2]


def test_a_run_that_is_out_of_time_says_what_to_try(project, answers, cli):
    answers([reply(RIGHT)])
    status, _, err = cli("fix", "--test", "sleep 300", "--test-timeout", "300", "--max-time", "1")
    assert (status, "Raise --max-time" in err, "Precedents" in err) == (1, True, False)


def test_the_projects_modules_do_not_hide_those_that_fixvote_uses(tmp_path):
    (tmp_path / "click.py").write_text("raise SystemExit('the project was imported')")
    argv = [sys.executable, "-m", "fixvote", "--help"]
    assert "Usage:" in subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True).stdout
