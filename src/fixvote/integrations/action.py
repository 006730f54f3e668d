"""The steps of the GitHub Action: `python -m fixvote.integrations.action caches|fix|suggest`."""

import json
import os
import secrets
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

from fixvote.errors import BadInput
from fixvote.integrations.job import Job
from fixvote.integrations.review import post_review
from fixvote.integrations.wording import markdown, verdict
from fixvote.support.secrets import mask_secrets
from fixvote.support.storage import cache_folder

_FLAG_INPUTS = ("test", "check", "model", "max-time", "token-budget")
_CACHES = ("index", "search", "replay", "samples", "messages")
# Every trial would add to these files, if the tests write to them.
_RUNNER_FILES = ("GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


def caches() -> int:
    """Name the folders that are worth keeping from one job to the next."""
    from huggingface_hub.constants import HF_HUB_CACHE

    _set_outputs(caches="\n".join([*(str(cache_folder(name)) for name in _CACHES), HF_HUB_CACHE]))
    return 0


def fix() -> int:
    """Finding no fix is no failure of the step. A broken set-up is."""
    try:
        status, result = _search()
    except BadInput as error:
        status, result = 2, {"schema": 1, "status": "error", "reason": "bad_input", "detail": str(error)}
    folder = Path(tempfile.mkdtemp(prefix="fixvote-result-", dir=os.environ["RUNNER_TEMP"]))
    saved, patch = folder / "result.json", folder / "fix.patch"
    saved.write_text(json.dumps(result))
    if is_verified := result["status"] == "verified":
        patch.write_bytes(result["patch"].encode())
    _append("GITHUB_STEP_SUMMARY", markdown(result))
    reason = result["reason"] or ""
    _set_outputs(
        status=result["status"], reason=reason, patch=str(patch) if is_verified else "", result=str(saved)
    )
    if status in (0, 1):
        return 0
    headline, _ = next(verdict(result))
    _annotate("error", headline)
    return status if status > 0 else 1


def suggest() -> int:
    """A review that cannot be posted is only a warning, since a fork's token is read-only."""
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    try:
        if not (pull := event.get("pull_request")):
            raise BadInput("the job does not run for a pull request")
        pulls = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/pulls"
        result = json.loads(Path(_input("result")).read_bytes())
        post_review(
            f"{pulls}/{pull['number']}", _input("github-token"), pull["head"]["sha"], result, _folder()
        )
    except BadInput as error:
        _annotate("warning", f"No review was posted: {error}")
    return 0


def _search() -> tuple[int, dict[str, Any]]:
    args = [f"--{name}={_input(name)}" for name in _FLAG_INPUTS if _input(name)]
    try:
        args += shlex.split(_input("args"))
    except ValueError as error:
        raise BadInput(f"cannot read the input args: {error}") from None
    ours = {_variable(name) for name in (*_FLAG_INPUTS, "args", "working-directory")}
    env = {name: value for name, value in os.environ.items() if name not in ours}
    with Job("fix", args, _folder(), env | dict.fromkeys(_RUNNER_FILES, os.devnull)) as job:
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


def _variable(name: str) -> str:
    return f"INPUT_{name.upper().replace('-', '_')}"


def _input(name: str) -> str:
    return os.environ.get(_variable(name), "").strip()


def _folder() -> Path:
    return Path(_input("working-directory") or ".").absolute()


def _set_outputs(**values: str) -> None:
    end = secrets.token_hex(16)
    _append("GITHUB_OUTPUT", "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in values.items()))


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
    sys.exit({"caches": caches, "fix": fix, "suggest": suggest}[sys.argv[1]]())
