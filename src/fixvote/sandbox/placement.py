"""Choosing where the scratch copy goes, so that its path does not change what the tests do."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fixvote.sandbox.folders import entries, read_start
from fixvote.sandbox.footprint import Footprint
from fixvote.sandbox.references import is_configuration

_DOT_FILE = re.compile(r"\.\w+(?:rc|spec)(?:\.\w+)?")


def neutral_folder(cache: Path, root: Path, cwd: Path, commands: Sequence[str], tools: Footprint) -> Path:
    """The first usable folder whose path adds no name that a tool might treat specially.

    Test tools match patterns such as `\\.cache` or `/tmp/` against whole paths, many tools skip hidden
    folders, and make cannot take a space. So a name must be plain, and absent from the project's settings.
    """
    files = [entry for folder in {root, cwd} for entry in entries(str(folder)) if "lock" not in entry.name]
    files = [file for file in files if is_configuration(file.name, tools) or _DOT_FILE.fullmatch(file.name)]
    settings = [read_start(file.path) for file in files]
    words = set(re.findall(r"[\w-]+", " ".join((*settings, *commands))))

    def objections(folder: Path) -> tuple[bool, bool]:
        added = [name for name in folder.parts[1:] if name not in root.parts]
        return not all(re.fullmatch(r"\w[\w.-]*", name) for name in added), not words.isdisjoint(added)

    # /var/tmp comes before /tmp, which is often small and held in memory.
    others = ("/var/tmp", tempfile.gettempdir(), Path.home())
    usable = [path for path in (cache, *(Path(name).resolve() for name in others)) if _is_usable(path, root)]
    return min(usable, key=objections, default=cache)


def temporary_place(root: Path) -> Path:
    """Where a run's temporary folder goes. The path of a socket in it may have only about 100 bytes."""
    short = Path("/tmp").resolve()
    return short if _is_usable(short, root) else Path(tempfile.gettempdir()).resolve()


def _is_usable(folder: Path, root: Path) -> bool:
    if folder.is_relative_to(root) or not os.access(folder, os.W_OK | os.X_OK):
        return False
    return not os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0)
