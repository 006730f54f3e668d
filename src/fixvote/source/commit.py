"""Committing a patch alone, with the user's identity and hooks, and leaving their other work as it was."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source import journal, pending
from fixvote.source.patch import Change, apply_changes
from fixvote.source.staging import Repository
from fixvote.support.git import git
from fixvote.support.progress import Progress

# In these states `git commit` would conclude the user's operation.
_UNDER_WAY = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}


def check_can_commit(root: Path) -> None:
    """Raises BadInput for what can be known before there is a patch."""
    if git(root, "rev-parse", "--verify", "HEAD") is None:
        raise BadInput(f"--commit needs a git repository that has a commit, and {root} is not one")
    for name, operation in _UNDER_WAY.items():
        if Repository(root).path(name).exists():
            raise BadInput(f"--commit cannot be used during a {operation}; finish or abort it first")
    if git(root, "ls-files", "--unmerged"):
        raise BadInput("--commit cannot be used while files have conflicts; resolve them first")
    if not all(git(root, "var", f"GIT_{role}_IDENT") for role in ("AUTHOR", "COMMITTER")):
        raise BadInput("--commit needs your identity; set user.name and user.email with `git config`")


def commit_changes(root: Path, changes: Sequence[Change], message: str, progress: Progress) -> str:
    """Apply and commit the changes, or do neither. Returns the commit's short name."""
    check_can_commit(root)
    plain = Repository(root)
    parent, index = plain.line("rev-parse", "HEAD"), plain.path("index")
    committed = [plain.patched(change, parent) for change in changes]
    staged = [plain.patched(change, None) for change in changes]
    if all(file.before == file.after for file in committed):
        raise BadInput(
            "the patch only takes back uncommitted work of yours; nothing was committed or applied"
        )
    if (lock := plain.path("index.lock")).exists():
        raise BadInput(f"another git command holds {lock}; nothing was changed")
    with pending.workplace(root) as folder:
        # The commit is made from an index of its own, so that nothing which the user has staged goes in.
        own_index = {"GIT_INDEX_FILE": str(folder / "index")}
        with suppress(FileNotFoundError):  # the copy keeps the flags of a sparse checkout
            shutil.copy2(index, folder / "index")
        apart = Repository(root, own_index)
        apart.run("read-tree", "--reset", parent)
        apart.stage(committed)
        tree = apart.line("write-tree")
        commit = pending.Commit(root, journal.new_name(), os.getsid(0), parent, tree, committed, staged)
        try:
            commit.save(folder)
            failure = _attempt(commit, changes, message, own_index)
            outcome = commit.settle(folder, progress)
        except KeyboardInterrupt:
            commit.stop_git()
            progress.note(f"--commit was interrupted; {commit.settle(folder, progress).value}")
            raise
    if outcome is not pending.Outcome.COMMITTED:
        raise BadInput(
            f"{failure or 'a hook put more than the verified patch into the commit'}; {outcome.value}"
        )
    return plain.line("rev-parse", "--short", "HEAD")


def _attempt(
    commit: pending.Commit, changes: Sequence[Change], message: str, own_index: Mapping[str, str]
) -> BadInput | None:
    """Take the steps as far as they go. Returns what stopped them."""
    try:
        apply_changes(changes, commit.name)  # first, because hooks read the work tree
        # Moving the branch comes last. An index that lagged behind it would hold the bug as staged work.
        commit.repository.stage(commit.staged)
        # The reflog tells this commit from any that the user makes after a kill.
        command = ("-c", "core.logAllRefUpdates=true", "commit", "--quiet", "--cleanup=whitespace")
        apart = Repository(commit.root, {**commit.repository.variables, **own_index})
        apart.run(*command, "--file=-", stdin=message.encode(errors="replace"))
    except BadInput as error:
        commit.stop_git()
        return error
    return None
