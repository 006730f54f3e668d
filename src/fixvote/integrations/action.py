"""The steps of the GitHub Action: `python -m fixvote.integrations.action prepare|run|suggest`."""

import hashlib
import json
import os
import secrets
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_HUB_CACHE

from fixvote.errors import BadInput
from fixvote.integrations.bases import base_of
from fixvote.integrations.job import Job
from fixvote.integrations.judgement import judgement, losses
from fixvote.integrations.review import post_review
from fixvote.integrations.wording import markdown, summary
from fixvote.support.git import git
from fixvote.support.secrets import mask_secrets
from fixvote.support.storage import cache_folder

_VERIFY_INPUTS = ("test", "check", "since", "max-time")
_FLAG_INPUTS = {"verify": _VERIFY_INPUTS, "fix": (*_VERIFY_INPUTS, "model", "token-budget")}
_CACHES = ("index", "search", "replay", "samples", "messages")
# Every trial would add to these files, if the tests write to them.
_RUNNER_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


def prepare() -> int:
    """Let git read the checkout, and name the folders that are worth keeping from one job to the next."""
    workspace = Path(os.environ["GITHUB_WORKSPACE"])
    for checkout in (each.parent for each in (*workspace.glob(".git"), *workspace.glob("*/.git"))):
        # In a container the files belong to the runner's user. The job's home folder ends with the job.
        if git(checkout, "rev-parse", "--git-dir") is None:
            git(Path("/"), "config", "--global", "--add", "safe.directory", str(checkout))
    caches = "\n".join(str(cache_folder(name)) for name in _CACHES)
    _set_outputs(caches=caches, models=HF_HUB_CACHE, model_prefix=_model_prefix())
    return 0


def run() -> int:
    """Finding no fix is no failure of the step. A broken set-up is, and so is a change that is refused."""
    command = _input("command")
    try:
        status, result = _run(command)
    except BadInput as error:
        status, result = 2, {"schema": 1, "status": "error", "reason": "bad_input", "detail": str(error)}
    folder = Path(tempfile.mkdtemp(prefix="fixvote-result-", dir=os.environ["RUNNER_TEMP"]))
    saved, patch = folder / "result.json", folder / "fix.patch"
    saved.write_text(json.dumps(result))
    if has_patch := command == "fix" and result["status"] == "verified":
        patch.write_bytes(result["patch"].encode())
    is_verdict = command == "verify" and result["status"] != "error"
    lines = list(judgement(result) if is_verdict else summary(result))
    if accepted := (result.get("evidence") or {}).get("accepted"):
        lines += [("", ""), ("What was accepted:", ""), *losses(accepted, len(accepted))]
    _append("GITHUB_STEP_SUMMARY", markdown(result, lines))
    _set_outputs(
        status=result["status"],
        reason=result["reason"] or "",
        patch=str(patch) if has_patch else "",
        result=str(saved),
        model_key=_model_key(),
    )
    if status == 0 or (status, command) == (1, "fix"):
        return 0
    _annotate("error", result["detail"] if is_verdict else lines[0][0])
    return status if status > 0 else 1


def suggest() -> int:
    """A review that cannot be posted is only a warning, since a fork's token is read-only."""
    try:
        if not (pull := _event().get("pull_request")):
            raise BadInput("the job does not run for a pull request")
        pulls = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/pulls"
        result = json.loads(Path(_input("result")).read_bytes())
        address, head = f"{pulls}/{pull['number']}", pull["head"]["sha"]
        if why := post_review(address, _input("github-token"), head, result, _folder()):
            _annotate("notice", f"The review has the patch, but no suggestions: {why}")
    except BadInput as error:
        _annotate("warning", f"No review was posted: {error}")
    return 0


def _run(command: str) -> tuple[int, dict[str, Any]]:
    if command not in _FLAG_INPUTS:
        raise BadInput(f"the input command must be fix or verify, and is {command!r}")
    args = [f"--{name}={_input(name)}" for name in _FLAG_INPUTS[command] if _input(name)]
    if command == "verify" and not _input("since"):
        args.append(f"--since={base_of(_event(), _folder())}")
    if command == "verify":
        args += [f"--accept={reason}" for reason in _input("accept").replace(",", " ").split()]
    try:
        args += shlex.split(_input("args"))
    except ValueError as error:
        raise BadInput(f"cannot read the input args: {error}") from None
    ours = {
        _variable(name) for name in (*_FLAG_INPUTS["fix"], "command", "accept", "args", "working-directory")
    }
    env = {name: value for name, value in os.environ.items() if name not in ours}
    with Job(command, args, _folder(), env | dict.fromkeys(_RUNNER_FILES, os.devnull)) as job:
        # A model or a test wrote some of the log, and the runner obeys lines that look like its commands.
        key, shown, status = secrets.token_hex(16), 0, None
        _print(f"::stop-commands::{key}")
        while status is None:
            try:
                status = job.wait(1)
            except KeyboardInterrupt:  # the workflow was cancelled
                job.cancel()
            lines = job.log()
            _print(*lines[shown:])
            shown = len(lines)
        _print(f"::{key}::")
        return status, job.result()


def _model_prefix() -> str:
    return f"fixvote-model-{_digest(_input('model'))}-"


def _model_key() -> str:
    """It names the downloaded files, so the same model is never saved twice. Empty if there are none."""
    files = sorted(path.relative_to(HF_HUB_CACHE) for path in Path(HF_HUB_CACHE).glob("*/snapshots/*/*"))
    return _model_prefix() + _digest("\n".join(map(str, files))) if files else ""


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _event() -> dict[str, Any]:
    return dict(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()))


def _variable(name: str) -> str:
    return f"INPUT_{name.upper().replace('-', '_')}"


def _input(name: str) -> str:
    return os.environ.get(_variable(name), "").strip()


def _folder() -> Path:
    return Path(_input("working-directory") or ".").absolute()


def _set_outputs(**values: str) -> None:
    end = secrets.token_hex(16)
    for name, value in values.items():
        _append("GITHUB_OUTPUT", f"{name.replace('_', '-')}<<{end}\n{value}\n{end}\n")


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text)


def _annotate(level: str, message: str) -> None:
    text = mask_secrets(message).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    _print(f"::{level}::{text}")


def _print(*lines: str) -> None:
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    sys.exit({"prepare": prepare, "run": run, "suggest": suggest}[sys.argv[1]]())
