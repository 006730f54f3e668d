"""Running tests under bubblewrap: no network, and no writes outside the scratch folder."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from fixvote.errors import BadInput

# These get an empty folder: tests write to the first two, and services listen on sockets in all three.
_PRIVATE = ("/tmp", "/var/tmp", "/run")
_CACHES = ("GOCACHE", "UV_CACHE_DIR", "npm_config_cache", "CCACHE_DIR")


def sandbox_prefix(writable: Path, needed: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """The words to put before a command. Paths in `needed` or on a search path stay readable."""
    program = shutil.which("bwrap")
    if not program:
        why = "bubblewrap (bwrap) is not installed" if sys.platform == "linux" else "it needs Linux"
        raise BadInput(f"--sandbox cannot work: {why}")
    words = [program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    private = [folder for folder in _PRIVATE if Path(folder).is_dir() and not Path(folder).is_symlink()]
    for folder in private:
        words += ["--tmpfs", folder]
    search_paths = [value for name, value in env.items() if re.search("PATH$|HOME$|ROOT$|_ENV$", name)]
    top = re.compile(rf"(?<![\w./-])(?:{'|'.join(private)})/[^/\s'\":;]+")
    for folder in sorted({found for text in (*needed, *search_paths) for found in top.findall(text)}):
        if Path(folder).is_dir():
            words += ["--ro-bind", folder, folder]
    words += ["--bind", str(writable), str(writable)]
    for name in ("TMPDIR", *_CACHES):
        (writable / name).mkdir()
        words += ["--setenv", name, os.fspath(writable / name)]
    trial = subprocess.run([*words, "/bin/sh", "-c", ":"], capture_output=True, env=env, check=False)
    if trial.returncode:
        cause = trial.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise BadInput(f"--sandbox cannot work here: {cause or 'bwrap failed'}")
    return words
