"""Where fixvote keeps its files, and how it writes any file."""

import os
import secrets
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_folder(*parts: str) -> Path:
    """A folder in the user's cache, created if need be. It is for what can be made again."""
    return _private(_place("XDG_CACHE_HOME", platformdirs.user_cache_path), parts)


def state_folder(*parts: str) -> Path:
    """A folder for what must outlive the cache, created if need be."""
    return _private(_place("XDG_STATE_HOME", platformdirs.user_state_path), parts)


def config_folder() -> Path:
    return _place("XDG_CONFIG_HOME", platformdirs.user_config_path)


def _place(variable: str, default: Callable[[str], Path]) -> Path:
    # platformdirs reads these variables on some systems only.
    base = os.environ.get(variable)
    return Path(base, "fixvote") if base else default("fixvote")


def _private(root: Path, parts: Sequence[str]) -> Path:
    # The root is private, because it holds copies of the user's code.
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_atomically(path: Path, data: bytes, draft: Path | None = None) -> None:
    """Replace a file in one step, keeping its metadata and any symlink that leads to it."""
    path = path.resolve()
    draft = draft or path.with_name(f".fixvote-{secrets.token_hex(4)}.tmp")
    try:
        write_draft(draft, data, path)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_draft(draft: Path, data: bytes, original: Path) -> None:
    """Create a file that is ready to replace `original`. An OSError names the folder."""
    try:
        with draft.open("xb") as file:
            if original.exists():
                copy_metadata(original, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(draft.parent)) from None


def copy_metadata(original: Path, draft: Path) -> None:
    """Copy the owner, group, mode and extended attributes, as far as the user is allowed to."""
    status = original.stat()
    # Only root may change the owner, but any member of a group may set that group.
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(draft, owner, group)
    shutil.copystat(original, draft)
    os.utime(draft)  # build tools must see the file as new
