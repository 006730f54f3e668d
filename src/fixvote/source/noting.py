"""The working tree as a commit in a store of fixvote's own. The repository itself is only read."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.untracked import untracked_in
from fixvote.support.git import git_command, git_environment
from fixvote.support.storage import cache_folder

# With the user's values, git would write into their repository, run their hooks, or refuse a file.
_SETTINGS = ("-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null", "-c", "core.safecrlf=false")
_AUTHOR = {f"GIT_{role}_{part}": "fixvote" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class Store:
    """Git finds its objects only with the variables of `reading`. A method raises BadInput if git fails."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self._variables = root, git_environment() | _AUTHOR
        self._own_index, objects = (
            root / self.line("rev-parse", "--git-path", n) for n in ("index", "objects")
        )
        folder.mkdir(exist_ok=True)
        self._variables |= {"GIT_OBJECT_DIRECTORY": str(folder)} | reading(objects)

    def git(self, *args: str, stdin: str = "") -> str:
        command = git_command(self.root, *_SETTINGS, *args)
        done = subprocess.run(
            command, input=os.fsencode(stdin), capture_output=True, env=self._variables, check=False
        )
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise BadInput(f"`git {args[0]}` failed in {self.root}: {cause}")
        return os.fsdecode(done.stdout)

    def line(self, *args: str, stdin: str = "") -> str:
        return self.git(*args, stdin=stdin).removesuffix("\n")

    @contextmanager
    def own_index(self) -> Iterator[Path]:
        """In this block, git uses an index that does not exist yet. Files may be put beside it."""
        with tempfile.TemporaryDirectory() as folder:
            self._variables["GIT_INDEX_FILE"] = f"{folder}/index"
            try:
                yield Path(folder, "index")
            finally:
                del self._variables["GIT_INDEX_FILE"]

    def working_tree(self) -> str:
        """The id of a tree with the tracked and untracked files. In a clean checkout it is HEAD's."""
        own_folder = cache_folder().resolve()
        names = [name for name in untracked_in(self.root).own if _can_be_added(self.root / name, own_folder)]
        with self.own_index() as index:
            with suppress(FileNotFoundError):
                shutil.copy2(
                    self._own_index, index
                )  # git reads its time to tell which files may have changed
            self.git("add", "--update")
            if names:
                flags = ("--add", "--remove", "--replace", "-z", "--stdin")
                self.git("update-index", *flags, stdin="".join(f"{name}\0" for name in names))
            return self.line("write-tree", "--missing-ok")

    def commit(self, tree: str, *parents: str) -> str:
        flags = (word for parent in parents if parent for word in ("-p", parent))
        return self.line("commit-tree", "--no-gpg-sign", "-m", "The working tree", *flags, tree)


def reading(store: Path) -> dict[str, str]:
    """The variables with which git also finds the objects in a store."""
    # The quotes keep a colon in the path from splitting it.
    return {"GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(store), ensure_ascii=False)}


def _can_be_added(path: Path, own_folder: Path) -> bool:
    """Git takes no other repository, and nothing unreadable."""
    is_readable = os.path.islink(path) or (os.path.isfile(path) and os.access(path, os.R_OK))  # noqa: PTH113, PTH114
    return is_readable and not path.is_relative_to(own_folder)
