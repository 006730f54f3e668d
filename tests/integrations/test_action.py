"""The shell steps of action.yml, run as they stand, with a loopback stand-in for GitHub."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from fixvote.errors import BadInput
from fixvote.integrations.bases import base_of
from fixvote.integrations.review import suggestions
from fixvote.source.patch import Change, unified_diff
from tests.support.fixing import BUGGY, CALC, RIGHT
from tests.support.models import reply
from tests.support.repos import Repo
from tests.support.testing import needs

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}


class GitHub(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers["Authorization"], body))
        self.send_response(self.server.statuses.pop(0))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def github():
    with HTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.posts, server.statuses = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Runner:
    """Does for one step what GitHub's runner does: fills in its environment, and reads its outputs."""

    def __init__(self, shell, folder, api):
        self.shell, self.folder, self.api = shell, folder, api
        self.values = {f"inputs.{name}": spec.get("default", "") for name, spec in ACTION["inputs"].items()}

    def run(self, name, **inputs):
        self.values |= {f"inputs.{key.replace('_', '-')}": value for key, value in inputs.items()}
        env = {key: self.values[value[4:-3]] for key, value in STEPS[name].get("env", {}).items()}
        env |= {
            f"GITHUB_{file}": str(self.folder / file) for file in ("OUTPUT", "STEP_SUMMARY", "EVENT_PATH")
        }
        env |= {"RUNNER_TEMP": str(self.folder), "GITHUB_API_URL": self.api, "GITHUB_REPOSITORY": "org/calc"}
        env |= {"GITHUB_WORKSPACE": str(Path.cwd()), "HF_HUB_CACHE": str(self.folder / "hub")}
        (self.folder / "OUTPUT").write_text("")
        done = self.shell("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"], **env)
        found = re.findall(r"(?ms)^([\w-]+)<<(\w+)\n(.*?)\n\2$", (self.folder / "OUTPUT").read_text())
        self.values |= {f"steps.{name}.outputs.{key}": value for key, _, value in found}
        return done

    def outputs(self):
        return {name: self.values[spec["value"][4:-3]] for name, spec in ACTION["outputs"].items()}

    def summary(self):
        return (self.folder / "STEP_SUMMARY").read_text()


@pytest.fixture
def runner(project, shell, wheel_bin, github, tmp_path):
    (folder := tmp_path / "runner").mkdir()
    (folder / "fixvote").symlink_to(wheel_bin.parent)  # in place of the step that installs
    pull = {"number": 7, "head": {"sha": project.git("rev-parse", "HEAD")}}
    (folder / "EVENT_PATH").write_text(json.dumps({"pull_request": pull}))
    return Runner(shell, folder, f"http://127.0.0.1:{github.server_port}")


def test_a_failed_job_gets_a_summary_outputs_and_a_review(project, runner, service, github):
    service.replies = lambda *_: reply(RIGHT, "::error::words that a model wrote")
    assert runner.run("prepare").returncode == 0
    assert "/fixvote/index\n" in runner.values["steps.prepare.outputs.caches"]
    test = 'echo trial >> "$GITHUB_STEP_SUMMARY"; test -z "$INPUT_TEST" && pytest -x # ````'
    done = runner.run("run", test=test, args="--hint '$(touch expanded)'")
    outputs, summary = runner.outputs(), runner.summary()
    assert (done.returncode, outputs["status"], project.git("status", "--porcelain")) == (0, "verified", "")
    assert "$(touch expanded)" in service.calls[0].prompt
    assert summary.startswith("### fixvote: verified\n\n``````text\n")
    assert "mends test_calc.py::test_mean" in summary and "+    return sum(values) / len(values)" in summary
    assert re.fullmatch(r"(?s)::stop-commands::(\w+)\n.*::error::words.*\n::\1::\n", done.stdout)

    github.statuses = [200, 422, 200, 403, 200, 200]
    runs = [runner.run("suggest", github_token="token") for _ in range(3)]
    project.commit("Merge the base", {"calc.py": "# more\n" + CALC})
    assert "on a merge with the base" in runner.run("suggest").stdout
    (runner.folder / "EVENT_PATH").write_text(
        json.dumps({"pull_request": {"number": 7, "head": {"sha": "1" * 40}}})
    )
    assert re.match("::notice::.* lacks the pull request's head.*fetch-depth", runner.run("suggest").stdout)
    path, authorization, review = github.posts[0]
    assert (path, authorization, review["body"]) == (
        "/repos/org/calc/pulls/7/reviews",
        "Bearer token",
        summary,
    )
    body = "```suggestion\n    return sum(values) / len(values)\n```\n"
    assert review["comments"] == [{"path": "calc.py", "line": 5, "side": "RIGHT", "body": body}]
    assert [len(review["comments"]) for _, _, review in github.posts] == [1, 1, 0, 1, 0, 0]
    assert [(run.returncode, "::warning::" in run.stdout) for run in runs] == [
        (0, False),
        (0, False),
        (0, True),
    ]

    project.git("apply", outputs["patch"])
    assert (project.path / "calc.py").read_text().endswith(CALC.replace(BUGGY, RIGHT))


def test_finding_no_fix_does_not_fail_the_step(runner):
    assert runner.run("run", test="true").returncode == 0
    assert (runner.outputs()["reason"], runner.outputs()["patch"]) == ("already_passing", "")


def test_the_models_cache_is_keyed_on_its_files_alone(project, runner):
    def key():
        runner.run("run", command="neither")
        return runner.values["steps.run.outputs.model-key"]

    runner.run("prepare")
    assert runner.values["steps.prepare.outputs.models"] not in runner.values["steps.prepare.outputs.caches"]
    assert key() == ""
    Repo(runner.folder / "hub").write({"models--a--b/snapshots/1/config.json": ""})
    first = key()
    project.commit("More", {})
    assert first == key() and first.startswith(runner.values["steps.prepare.outputs.model-prefix"])
    Repo(runner.folder / "hub").write({"models--a--b/snapshots/2/config.json": ""})
    assert key() != first


def test_a_checkout_of_another_user_can_be_read(runner, shell, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert "dubious ownership" in shell("git", "log").stderr
    runner.run("prepare")
    assert "Add calc" in shell("git", "log").stdout


def test_verify_fails_the_step_for_a_change_that_breaks_a_test(project, runner):
    base = project.commit("Mend", {"calc.py": CALC.replace(BUGGY, RIGHT)})
    pull = {"base": {"sha": base}, "head": {"sha": project.commit("Break", {"calc.py": CALC})}}
    (runner.folder / "EVENT_PATH").write_text(json.dumps({"pull_request": pull}))
    done = runner.run("run", command="verify")
    assert done.returncode == 1 and re.search("(?m)^::error::.*test_mean", done.stdout)
    assert "test_mean" in runner.summary()
    project.commit("Mend again", {"calc.py": CALC.replace(BUGGY, RIGHT) + "# more\n"})
    assert runner.run("run").returncode == 0
    assert (runner.outputs()["status"], runner.outputs()["patch"]) == ("verified", "")
    project.commit("Drop the tests", {"test_calc.py": None})
    assert (runner.run("run").returncode, runner.outputs()["reason"]) == (1, "weakens_the_tests")
    assert runner.run("run", accept="weakens_the_tests").returncode == 0
    assert "test_mean" in runner.summary().partition("What was accepted")[2]


def test_a_change_is_compared_with_its_base_and_never_with_itself(repo, tmp_path):
    fork, main = repo.commit("One", {}), repo.commit("Two", {"a": ""})
    repo.git("update-ref", "refs/remotes/origin/main", main)
    pull = {"pull_request": {"base": {"sha": fork}, "head": {"sha": ""}}}
    push = {"before": "0" * 40, "ref": "refs/heads/topic", "repository": {"default_branch": "main"}}
    repo.git("checkout", "-qb", "topic", fork)
    pull["pull_request"]["head"]["sha"] = head = repo.commit("Three", {"b": ""})
    events = (pull, push, push | {"before": fork}, {"merge_group": {"base_sha": fork}})
    assert [base_of(event, repo.path) for event in events] == [fork] * 4
    repo.git("checkout", "-q", "main")
    for event in (pull, push | {"ref": "refs/heads/main"}, {"schedule": ""}):
        with pytest.raises(BadInput, match="since"):
            base_of(event, repo.path)
    repo.git("merge", "-q", "--no-edit", head)
    assert base_of(pull, repo.path) == main
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), tmp_path / "shallow")
    with pytest.raises(BadInput, match="fetch-depth"):
        base_of(pull, tmp_path / "shallow")


def test_bad_input_fails_the_step_with_the_error_of_the_command_line(runner, shell):
    error = shell("fixvote", "fix", "--max-time", "soon").stderr
    done = runner.run("run", max_time="soon")
    assert (done.returncode, runner.outputs()["status"], "--max-time" in error) == (2, "error", True)
    assert f"::error::{error}" in done.stdout and error in runner.summary()
    assert "No such file" in runner.run("run", working_directory="gone").stdout


def test_no_input_is_pasted_into_a_script_and_only_the_review_gets_the_token():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])
    assert [step.get("id") for step in ACTION["runs"]["steps"] if "github-token" in str(step)] == ["suggest"]
    assert ACTION["inputs"]["suggest"]["default"] == "false"


@pytest.mark.parametrize(
    "after", ["0abcdefghijk", "abc0defghijk", "acdefghijk", "A0bCdefghijK", "abcdefghijk0"]
)
def test_accepting_the_suggestions_gives_the_patched_file(tmp_path, after):
    lines, wanted = ([f"{letter}\n" for letter in letters] for letters in ("abcdefghijk", after))
    change = Change(tmp_path / "a b.py", "".join(lines).encode(), "".join(wanted).encode())
    for comment in reversed(suggestions(unified_diff([change], tmp_path).decode())):
        assert comment["path"] == "a b.py"
        start = comment.get("start_line", comment["line"])
        lines[start - 1 : comment["line"]] = comment["body"].splitlines(keepends=True)[1:-1]
    assert lines == wanted


@needs("actionlint")
def test_actionlint_accepts_the_manuals_workflow_and_the_steps(repo):
    workflow = re.search(r"(?s)```yaml\n(on:.*?)```", (ROOT / "docs/integrations.md").read_text())[1]
    # actionlint reads only workflows, so the steps are also checked as the job of one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    files = {
        "action.yml": (ROOT / "action.yml").read_text(),
        ".github/workflows/manual.yml": re.sub(r"\S+/fixvote@\S+", "./", workflow),
        ".github/workflows/steps.yml": json.dumps(
            {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}
        ),
    }
    repo.write(files)
    done = subprocess.run(["actionlint"], cwd=repo.path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
