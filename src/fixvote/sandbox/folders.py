"""Telling kinds of folder apart: build output, installed packages, the system's, and those too large to copy.

Paths are strings here, because pathlib would double the time for a large tree.
"""

import glob
import os
import re
import shutil
from contextlib import suppress

MAX_FILES = 10_000
MAX_BYTES = 1_000_000_000
# Tools make these again, and most hold absolute paths into the user's tree.
LEFT_OUT = frozenset({".git", ".hg", ".tox", ".nox", "__pycache__", ".mypy_cache", ".ruff_cache"})
# Tools write these inside node_modules.
NODE_CACHES = frozenset({".cache", ".tmp", ".package-lock.json"})
CONFIGURED_BUILD = ("CMakeCache.txt", "build.ninja")
_BUILD_OUTPUTS = frozenset(
    {"target", "build", "_build", "dist", "out", "bin", "obj", ".next", ".cache", ".turbo", "coverage"}
)
_SYSTEM = re.compile(
    r"/(?:boot|etc|nix|proc|snap|sys|System|Library|dev(?!/shm/)|opt/homebrew|private/etc"
    r"|(?:usr/|usr/local/)?(?:s?bin|include|lib|lib32|lib64|libexec|share))(?:/.*)?"
    r"|/(?:home|mnt|opt|run|usr|usr/local|(?:private/)?(?:tmp|var|var/tmp))"
)


def entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            return list(found)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def link_entries(folder: str, into: str) -> None:
    for entry in entries(folder):
        os.symlink(entry.path, f"{into}/{entry.name}")


def remove(path: str | os.PathLike[str]) -> None:
    """Remove a file or a folder, following no link."""
    if os.path.islink(path) or not os.path.isdir(path):
        with suppress(FileNotFoundError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.exists(path):  # tests and Go's module cache leave read-only folders
        with suppress(OSError):
            os.chmod(path, 0o700)
        for folder, names, _ in os.walk(path):
            for inner in (os.path.join(folder, name) for name in names):
                with suppress(OSError):
                    if not os.path.islink(inner):
                        os.chmod(inner, 0o700)
        shutil.rmtree(path, ignore_errors=True)


def read_start(path: str) -> str:
    """The start of a file, decoded as paths are. It is empty for anything but a readable file."""
    try:
        if os.path.isfile(path):  # opening a pipe would wait for ever
            with open(path, "rb") as file:
                return os.fsdecode(file.read(500_000))
    except OSError:
        pass
    return ""


def is_inside(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def is_system(path: str) -> bool:
    return bool(_SYSTEM.fullmatch(path))


def is_environment(folder: str) -> bool:
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.exists(f"{folder}/conda-meta")


def is_composer_vendor(folder: str) -> bool:
    return os.path.exists(f"{folder}/composer/autoload_real.php")


def is_build_output(folder: str) -> bool:
    name = os.path.basename(folder)
    marked = any(os.path.exists(f"{folder}/{mark}") for mark in (*CONFIGURED_BUILD, "CACHEDIR.TAG"))
    return marked or name in _BUILD_OUTPUTS or name.startswith("build")


def is_large(folder: str, left_out: frozenset[str], *, with_builds: bool) -> bool:
    """Whether a folder passes the limits. Without `with_builds`, only the sources in it count."""
    count, size, stack = 0, 0, [folder]
    while stack and count <= MAX_FILES and size <= MAX_BYTES:
        for entry in entries(stack.pop()):
            if not entry.is_dir(follow_symlinks=False):
                count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
            elif entry.name in left_out or entry.name == "node_modules":
                continue
            elif with_builds or not (is_build_output(entry.path) or is_environment(entry.path)):
                stack.append(entry.path)
    return count > MAX_FILES or size > MAX_BYTES


def may_load_workspace(modules: str) -> bool:
    """Whether a package installed in this `node_modules` may load one of the workspace's own.

    Node resolves imports from a package's real path, so a linked package would load the user's code.
    """
    tops = ("", ".pnpm/*/node_modules/")
    names = [name for top in tops for end in ("*", "@*/*") for name in glob.glob(top + end, root_dir=modules)]
    links = (name for name in names if os.path.islink(f"{modules}/{name}"))
    own = [name for name in links if not is_inside(os.path.realpath(f"{modules}/{name}"), modules)]
    if not own:
        return False
    if any(name.startswith(".pnpm/") for name in own) or not is_large(modules, LEFT_OUT, with_builds=True):
        return True
    # A large folder takes long to copy, so only a declared dependency is reason enough.
    manifests = (read_start(f"{modules}/{name}/package.json") for name in names if name not in own)
    return any(f'"{name}":' in manifest for manifest in manifests for name in own)
