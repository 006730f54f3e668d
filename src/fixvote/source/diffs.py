"""Reading anybody's diff as changes. `git apply` does the reading, on copies of the files."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.patch import Change
from fixvote.support.git import git_command, git_environment
from fixvote.support.text import decode

MAX_BYTES = 10_000_000


@dataclass(frozen=True)
class Diff:
    changes: tuple[Change, ...]
    is_applied: bool  # the user's files hold it already


class _Misfit(Exception):
    """git's reason for not applying a diff."""


def read_diff(data: bytes, root: Path, cwd: Path) -> Diff:
    """The diff's paths may start at the root or at `cwd`. No file of the user's is written."""
    if len(data) > MAX_BYTES:
        raise BadInput(f"the patch is larger than the limit of {MAX_BYTES // 1_000_000} MB")
    # Editors and shells change a diff's encoding and line ends, and models miscount its lines.
    text = (decode(data)[0].replace("\r\n", "\n").removesuffix("\n") + "\n").encode()
    if not text.strip():
        raise BadInput("the patch is empty; `git diff HEAD` includes the changes that are staged")
    readings = [(data, ()), (text, ()), (text, ("--recount",))]
    reasons = []
    for patch, flags in readings:
        for folder in dict.fromkeys((root, cwd)):
            for direction in ((), ("--reverse",)):
                try:
                    changes = _changes(patch, (*flags, *direction), root, folder)
                except _Misfit as reason:
                    reasons.append(str(reason))
                    continue
                if not changes:
                    raise BadInput("the patch changes nothing")
                return Diff(tuple(map(_reversed, changes)) if direction else changes, bool(direction))
    if "No valid patches" in reasons[0]:
        raise BadInput("the patch is not a unified diff; make one with `git diff`")
    raise BadInput(f"the patch does not apply: {reasons[0]}")


def _changes(patch: bytes, flags: Sequence[str], root: Path, folder: Path) -> tuple[Change, ...]:
    with tempfile.TemporaryDirectory() as temporary:
        copy = Path(temporary)
        # A renamed file is listed by its new name, and in reverse by its old one.
        sides = ([flag for flag in flags if flag != "--reverse"] + more for more in ([], ["--reverse"]))
        listing = b"".join(_apply(copy, patch, *side, "--numstat", "-z") for side in sides)
        names = sorted({os.fsdecode(row.split(b"\t", 2)[2]) for row in listing.split(b"\0") if row})
        for name in names:
            if (original := _inside(root, folder, name)).is_file():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                (copy / name).write_bytes(original.read_bytes())
                (copy / name).chmod(0o755 if _is_executable(original) else 0o644)
        _apply(copy, patch, *flags)
        changes = [_change((folder / name).resolve(), copy / name, name) for name in names]
    return tuple(change for change in changes if change.old != change.new)


def _inside(root: Path, folder: Path, name: str) -> Path:
    path = Path(os.path.realpath(folder / name))
    if Path(name).is_absolute() or ".." in Path(name).parts or not path.is_relative_to(root):
        raise BadInput(f"the patch changes {name}, which is not a path within {root}")
    if path.is_dir() or ".git" in path.relative_to(root).parts:
        raise BadInput(f"the patch changes {name}, which is a folder, a submodule or one of git's own files")
    return path


def _change(path: Path, patched: Path, name: str) -> Change:
    if patched.is_symlink() or (patched.exists() and _is_executable(patched) != _is_executable(path)):
        raise BadInput(f"the patch makes {name} a link, or sets its mode; only contents can be verified")
    before, after = (file.read_bytes() if file.exists() else b"" for file in (path, patched))
    return Change(path, before, after, creates=not path.exists(), deletes=not patched.exists())


def _is_executable(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & 0o100)


def _reversed(change: Change) -> Change:
    return Change(change.path, change.after, change.before, creates=change.deletes, deletes=change.creates)


def _apply(folder: Path, patch: bytes, *flags: str) -> bytes:
    # No repository and no settings, so that git converts no line ends and mends no spaces.
    bare = {"GIT_DIR": os.devnull, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = git_command(folder, "apply", "--whitespace=nowarn", *flags)
    done = subprocess.run(
        command, input=patch, env=git_environment() | bare, capture_output=True, check=False
    )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        raise _Misfit("; ".join(line.removeprefix("error: ") for line in lines[:2]))
    return done.stdout
