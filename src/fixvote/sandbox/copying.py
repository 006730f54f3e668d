"""Copying a file or a git repository, and changing the paths that a copied text names."""

import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from fixvote.support.git import git

# A path may follow a flag (`-I/a`) or a scheme (`file:///a`, `sqlite:////a`), but not another path.
_PATH_START = r"(?:(?<![\w./*)}@~^-])(?<!<rootDir>)|(?<=-[A-Za-z])|(?<=://)|(?<=:///))"
_PATH_END = r"(?![\w.+@~-])"
_MAX_REWRITTEN_BYTES = 50_000_000


def copy_file(source: str, destination: str) -> None:
    """Keep mode and time, so that builds stay up to date. `shutil.copy2` takes twice the system calls."""
    reader = os.open(source, os.O_RDONLY)
    try:
        status = os.fstat(reader)
        writer = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode & 0o777)
        try:
            left = status.st_size
            while left > 0 and (data := os.read(reader, min(left, 1 << 20))):
                left -= len(data)
                while data:
                    data = data[os.write(writer, data) :]
            os.utime(writer, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(writer)
    finally:
        os.close(reader)


def copy_repository(root: Path, copy: Path) -> None:
    """Give the copy a repository of its own, with no remotes or hooks, that borrows the user's objects."""
    queries = [word for name in ("objects", "index", "shallow") for word in ("--git-path", name)]
    found = git(root, "rev-parse", "--show-object-format", "--show-prefix", *queries)
    if not found:
        return
    algorithm, prefix, *paths = os.fsdecode(found).splitlines()
    if prefix:  # the project is only a folder of some larger repository
        return
    objects, index, shallow = (root / path for path in paths)
    own = copy / ".git"
    for name in ("objects/info", "refs"):
        (own / name).mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    branch = git(root, "symbolic-ref", "-q", "HEAD")
    (own / "HEAD").write_bytes(b"ref: " + branch if branch else git(root, "rev-parse", "HEAD") or b"")
    (own / "packed-refs").write_bytes(git(root, "for-each-ref", "--format=%(objectname) %(refname)") or b"")
    extension = "[extensions]\nobjectformat = sha256\n" if algorithm == "sha256" else ""
    (own / "config").write_text(f"[core]\nrepositoryformatversion = {int(bool(extension))}\n{extension}")
    for path in (index, shallow, *index.parent.glob("sharedindex.*")):
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(path, own / ("index" if path == index else path.name))


def replace_paths(text: str, moves: Mapping[str, str]) -> str:
    """Replace whole paths, and the beginnings of longer ones. Where several match, the longest wins."""
    olds = sorted((old for old in moves if old != "/" and old in text), key=len, reverse=True)
    pattern = f"{_PATH_START}(?:{'|'.join(map(re.escape, olds))}){_PATH_END}"
    return re.sub(pattern, lambda found: moves[found[0]], text) if olds else text


def rewrite_paths(path: str, moves: Mapping[str, str]) -> None:
    """Replace paths in a copied text file. The file keeps its time, so that nothing is built again."""
    if not moves or os.path.islink(path) or not os.path.isfile(path):
        return
    before = os.stat(path)
    text = os.fsdecode(Path(path).read_bytes()) if before.st_size <= _MAX_REWRITTEN_BYTES else ""
    if "\0" not in text and (new := replace_paths(text, moves)) != text:
        os.chmod(path, before.st_mode | 0o200)
        Path(path).write_bytes(os.fsencode(new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
