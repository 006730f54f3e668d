"""Running git so that the user's settings do not change its output, and nothing is fetched."""

import os
import subprocess
from pathlib import Path

from fixvote.errors import BadInput

_SETTINGS = (
    "color.ui=false",
    "core.fsmonitor=false",
    "core.quotepath=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "protocol.allow=never",
)
# Git sets these inside a hook, where they would point every command at the hook's repository.
_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def git_command(repo: Path, *args: str) -> list[str]:
    return ["git", "-C", str(repo), *(word for setting in _SETTINGS for word in ("-c", setting)), *args]


def environment_outside_hooks() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATION}


def git_environment() -> dict[str, str]:
    return environment_outside_hooks() | {
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_ALLOW_PROTOCOL": "",
        "GIT_OPTIONAL_LOCKS": "0",
        "LC_ALL": "C",
    }


def git(repo: Path, *args: str, stdin: bytes = b"") -> bytes | None:
    """The command's output, or None if it failed."""
    try:
        done = subprocess.run(
            git_command(repo, *args), input=stdin, capture_output=True, env=git_environment(), check=False
        )
    except FileNotFoundError:
        raise BadInput("git is not installed, or not on PATH") from None
    return done.stdout if done.returncode == 0 else None


def project_root(folder: Path) -> Path:
    """The top of the work tree that holds `folder`, or the folder itself outside git."""
    top = git(folder, "rev-parse", "--show-toplevel")
    return Path(os.fsdecode(top.rstrip(b"\n"))) if top else folder.resolve()
