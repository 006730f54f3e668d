"""Committing a patch alone, with the user's identity and hooks, and leaving their other work as it was."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.journal import undo
from fixvote.source.patch import Change, apply_changes
from fixvote.source.transplant import Conflict, transplant
from fixvote.support.git import environment_outside_hooks, git
from fixvote.support.progress import SILENT

# In these states `git commit` would conclude the user's operation.
_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
_LINES_QUOTED = 10


def check_can_commit(root: Path) -> None:
    """Raises BadInput for what can be known before there is a patch."""
    if git(root, "rev-parse", "--verify", "HEAD") is None:
        raise BadInput(f"--commit needs a git repository that has a commit, and {root} is not one")
    for name, operation in _UNDER_WAY.items():
        if _git_path(root, name).exists():
            raise BadInput(f"--commit cannot be used during a {operation}; finish or abort it first")
    if git(root, "ls-files", "--unmerged"):
        raise BadInput("--commit cannot be used while files have conflicts; resolve them first")
    if not all(git(root, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER")):
        raise BadInput("--commit needs your identity; set user.name and user.email with `git config`")


def commit_changes(root: Path, changes: Sequence[Change], message: str) -> str:
    """Apply and commit the changes, or do neither. Returns the commit's short name."""
    check_can_commit(root)
    parent = _run(root, "rev-parse", "HEAD").decode().strip()
    committed = b"".join(_index_entry(root, change, parent) for change in changes)
    staged = b"".join(_index_entry(root, change, None) for change in changes)
    if (lock := _git_path(root, "index.lock")).exists():
        raise BadInput(f"another git command holds {lock}; nothing was changed")
    apply_changes(changes)  # first, because hooks read the work tree
    try:
        _commit(root, parent, committed, message)
    except BadInput as error:
        try:
            undo(root, SILENT)
        except BadInput:
            raise BadInput(f"{error}; nothing was committed, and the patch stays applied") from None
        raise BadInput(f"{error}; nothing was committed or applied") from None
    _run(root, "update-index", "-z", "--index-info", stdin=staged)
    return _run(root, "rev-parse", "--short", "HEAD").decode().strip()


def _index_entry(root: Path, change: Change, commit: str | None) -> bytes:
    """A record for `git update-index`: the file of the commit, or else of the index, with the change."""
    name = change.path.resolve().relative_to(root.resolve()).as_posix()
    listing = ("ls-tree", commit) if commit else ("ls-files", "--stage")
    mode = _run(root, "--literal-pathspecs", *listing, "--", name).partition(b" ")[0]
    current = _run(root, "cat-file", "blob", f"{commit or ':0'}:{name}") if mode else None
    try:
        content = transplant(_as_stored(root, name, change.old), _as_stored(root, name, change.new), current)
    except Conflict:
        why = "changes lines that you have changed too" if mode else "is in a file that git does not hold yet"
        raise BadInput(
            f"the patch cannot be parted from your uncommitted work in {name}: it {why}; "
            "nothing was committed or applied"
        ) from None
    blob = _run(root, "hash-object", "-w", "--stdin", "--no-filters", stdin=content or b"").strip()
    return b"%s %s\t%s\0" % (b"0" if content is None else mode or b"100644", blob, os.fsencode(name))


def _as_stored(root: Path, name: str, data: bytes | None) -> bytes | None:
    """A file's bytes after git's filters, which convert line ends and encodings."""
    if data is None:
        return None
    blob = _run(root, "hash-object", "-w", "--stdin", f"--path={name}", stdin=data)
    return _run(root, "cat-file", "blob", blob.decode().strip())


def _commit(root: Path, parent: str, entries: bytes, message: str) -> None:
    """Commits from an index of its own, so that nothing which the user has staged goes in."""
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        with suppress(FileNotFoundError):  # the copy keeps the flags of a sparse checkout
            shutil.copy2(_git_path(root, "index"), index)
        _run(root, "read-tree", "--reset", parent, index=index)
        _run(root, "update-index", "-z", "--index-info", stdin=entries, index=index)
        tree = _run(root, "write-tree", index=index)
        if tree == _run(root, "rev-parse", f"{parent}^{{tree}}"):
            raise BadInput("the patch only takes back uncommitted work of yours")
        text = message.encode(errors="replace")
        _run(root, "commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=text, index=index)
    if _run(root, "rev-parse", "HEAD^{tree}") != tree:
        # A formatter that runs `git add` would commit unverified code, and the user's unstaged work with it.
        _run(root, "update-ref", "-m", "fixvote: a hook changed the commit", "HEAD", parent)
        raise BadInput("a hook put more than the verified patch into the commit")


def _git_path(root: Path, name: str) -> Path:
    return root / os.fsdecode(_run(root, "rev-parse", "--git-path", name).rstrip(b"\n"))


def _run(root: Path, *args: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
    """Runs git with the user's own settings, which their hooks inherit."""
    env = environment_outside_hooks() | ({"GIT_INDEX_FILE": str(index)} if index else {})
    done = subprocess.run(["git", *args], cwd=root, input=stdin, env=env, capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()[-_LINES_QUOTED:]
        raise BadInput(f"`git {args[0]}` failed: {' '.join(said) or f'status {done.returncode}'}")
    return done.stdout
