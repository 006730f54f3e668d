"""Where fixvote keeps its files, and how it writes any file."""

import os
import secrets
import shutil
from pathlib import Path

import platformdirs


def cache_folder(*parts: str) -> Path:
    """A folder in the user's cache, created if need be."""
    # platformdirs reads XDG_CACHE_HOME on some systems only.
    base = os.environ.get("XDG_CACHE_HOME")
    root = Path(base, "fixvote") if base else platformdirs.user_cache_path("fixvote")
    # It holds copies of the user's code.
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def config_folder() -> Path:
    base = os.environ.get("XDG_CONFIG_HOME")
    return Path(base, "fixvote") if base else platformdirs.user_config_path("fixvote")


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file in one step, keeping its mode and any symlink that leads to it."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
