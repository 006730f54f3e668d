"""Running tests under bubblewrap: no network, and no writes outside the scratch folder."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.sandbox.folders import read_start

# These get an empty folder: tests write to the first two, and services listen on sockets in all three.
_PRIVATE = ("/tmp", "/var/tmp", "/run")
_TEMPORARY = "/tmp/sandboxed"
_CACHES = ("GOCACHE", "UV_CACHE_DIR", "npm_config_cache", "CCACHE_DIR")
_DENIALS = {
    "which lets tests write only to the project's copy and the temporary folder": re.compile(
        r"read-only file system|\bEROFS\b", re.IGNORECASE
    ),
    "which has no network": re.compile(
        r"[Nn]etwork is unreachable|failure in name resolution|Could(?: not|n't) resolve host"
        r"|\b(?:ENETUNREACH|EAI_AGAIN|UnknownHostException)\b"
    ),
}
# A test's own server may refuse a connection too, so this is no proof.
_REFUSED = re.compile(r"connection refused|\bECONNREFUSED\b", re.IGNORECASE)
_MISSING = re.compile(r"no such file|not found|\bENOENT\b", re.IGNORECASE)
_PRIVATE_PATH = re.compile(rf"(?<![\w./-])(?:{'|'.join(_PRIVATE)})/[\w./-]*\w")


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
    for path in sorted(_still_visible(private, [*needed], env)):
        words += ["--ro-bind", path, path]
    words += ["--bind", str(writable), str(writable)]
    # The path is short because the name of a socket in it may have only about 100 characters.
    words += ["--dir", _TEMPORARY, "--setenv", "TMPDIR", _TEMPORARY]
    for name in _CACHES:  # these tools fail if they cannot write to their cache
        (writable / name).mkdir()
        words += ["--setenv", name, os.fspath(writable / name)]
    trial = subprocess.run([*words, "/bin/sh", "-c", ":"], capture_output=True, env=env, check=False)
    if trial.returncode:
        cause = trial.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise BadInput(f"--sandbox cannot work here: {cause or 'bwrap failed'}")
    return words


def denial_in(text: str, *, or_likely: bool = False) -> str | None:
    """What the sandbox forbids, with the first line of the text that shows it. It follows "the sandbox,"."""
    for line in text.split("\n"):
        rule = next((rule for rule, sign in _DENIALS.items() if sign.search(line)), None)
        if or_likely and not rule and _REFUSED.search(line):
            rule = "from which this machine's services are out of reach"
        if or_likely and not rule and _MISSING.search(line):
            hidden = filter(os.path.exists, _PRIVATE_PATH.findall(line))
            rule = next((f"which hides {path}" for path in hidden), None)
        if rule:
            return f"{rule}: {line.strip()[:200]}"
    return None


def _still_visible(private: list[str], needed: list[str], env: Mapping[str, str]) -> set[str]:
    """The entries of the private folders that hold the project, its tools or its packages."""
    searched = [value for name, value in env.items() if re.search("PATH$|HOME$|ROOT$|_ENV$", name)]
    paths = [path for text in (*needed, *searched) for path in (text, *re.split(r"[\s'\":;=]+", text))]
    paths = [path for path in paths if os.path.lexists(path) and path.startswith("/")]
    paths += [named for path in paths for named in _named_by_python_environment(path)]
    paths += [os.path.realpath(path) for path in paths]
    entry = re.compile(rf"(?:{'|'.join(private)})/(?!\.\.?(?:/|$))[^/]+")
    found = {match[0] for path in paths if (match := entry.match(path))}
    return {path for path in found if Path(path).is_dir() or Path(path).is_file()}


def _named_by_python_environment(path: str) -> Iterator[str]:
    """Where the virtual environment that holds `path` keeps its interpreter and its other packages."""
    folder = Path(path.partition("/bin/")[0].removesuffix("/bin"))
    if settings := read_start(f"{folder}/pyvenv.cfg"):
        for text in (settings, *map(read_start, map(str, folder.glob("lib/*/site-packages/*.pth")))):
            yield from re.findall(r"/[^\n'\"]+", text)
