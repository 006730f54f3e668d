"""Moving a noted tree past other people's commits, which came by a pull, a rebase or a change of branch."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.noting import Store
from fixvote.support.git import git

# How the log of HEAD tells of a commit that was made in this work tree.
_MADE_HERE = re.compile(
    r"(?:commit|cherry-pick|revert|am)\b|[^:]*\((?:pick|continue|edit|fixup|reword|squash)\):|.*: Merge made"
)


@dataclass(frozen=True)
class History:
    """Where a repository's history stands."""

    head: str  # empty before the first commit
    branch: str
    tips: list[str]  # of the local branches
    moves: int  # in the log of HEAD

    @staticmethod
    def of(root: Path) -> "History":
        head, *tips = _lines(root, "rev-parse", "HEAD", "--branches", "--") or ["", "--"]
        branch = "".join(_lines(root, "symbolic-ref", "--quiet", "HEAD")) or head
        return History(head, branch, tips[:-1], len(_moves(root)))


def with_arrivals(store: Store, noted: str, then: History, working_tree: str) -> str:
    """The noted commit, with all that has come in since `then`, and without the commits made here since."""
    root, now = store.root, History.of(store.root)
    if not (then.head and now.head) or now.head == then.head:
        return noted
    arrived = _foundations(root, then, now)
    if arrived and now.branch != then.branch and not _holds(root, now.head, then.head):
        noted = _switched(store, noted, then.head, arrived[0], working_tree)
    for commit in arrived:
        with suppress(BadInput):  # the two have no history in common
            noted = _merged(store, noted, commit)
    return noted


def _foundations(root: Path, then: History, now: History) -> list[str]:
    """The commits on which the new ones made here are built, the first parent's first; or else HEAD."""
    old = "".join(f"^{commit}\n" for commit in (then.head, *then.tips)).encode()
    listing = ("rev-list", "--ignore-missing", "--stdin", "--parents", "--topo-order", "--reverse", now.head)
    parents = {commit: its for commit, *its in map(str.split, _lines(root, *listing, stdin=old))}
    unshared = _lines(root, *listing, "--not", "--remotes", "FETCH_HEAD", stdin=old)
    # A commit that was pushed looks like one that was fetched, and only the log tells them apart.
    moves = [move.partition(" ") for move in _moves(root)[: max(0, now.moves - then.moves)]]
    own = {commit for commit, _, how in moves if _MADE_HERE.match(how)} if moves else set(parents)
    own = own.union(line.split()[0] for line in unshared).intersection(parents)
    for commit, its in parents.items():
        if own.intersection(its):  # to take such a commit would take the own one too
            own.add(commit)
    found, due = [], [now.head]
    while due:
        if (commit := due.pop()) in own:
            due += reversed(parents.pop(commit, []))
        elif commit not in found:
            found.append(commit)
    return found


def _switched(store: Store, noted: str, left: str, reached: str, working_tree: str) -> str:
    """The commit that was reached, with the uncommitted work that git took along."""

    def differing(one: str, other: str) -> dict[str, list[str]]:
        fields = store.git("diff-tree", "-r", "-z", "--no-renames", one, other).split("\0")
        return {name: entry.split() for entry, name in zip(fields[::2], fields[1::2], strict=False)}

    kept = differing(reached, working_tree)
    work = [
        f"{entry[1]} {entry[3]}\t{name}\0" for name, entry in differing(left, noted).items() if name in kept
    ]
    with store.own_index():
        store.git("read-tree", reached)
        return _committed(store, work, reached)


def _merged(store: Store, ours: str, theirs: str) -> str:
    """Where the two conflict, our side stays, so that the way in which it was settled is judged."""
    if (base := store.line("merge-base", ours, theirs)) == theirs:
        return ours
    with store.own_index() as index:
        store.git("read-tree", "-i", "-m", "--aggressive", base, ours, theirs)
        versions: dict[str, dict[str, tuple[str, str]]] = {}
        for entry in store.git("ls-files", "--unmerged", "-z").split("\0")[:-1]:
            fields, _, name = entry.partition("\t")
            mode, blob, stage = fields.split()
            versions.setdefault(name, {})[stage] = mode, blob
        entries = []
        for name, its in versions.items():
            mode, blob = its.get("2", ("0", "0" * len(base)))
            with suppress(KeyError, BadInput):  # a side lacks the file, or it is not text
                files = [index.with_name(stage) for stage in "213"]
                for file in files:
                    file.write_bytes(os.fsencode(store.git("cat-file", "blob", its[file.name][1])))
                text = store.git("merge-file", "--ours", "--stdout", *map(str, files))
                blob = store.line("hash-object", "-w", "--stdin", stdin=text)
            entries.append(f"{mode} {blob}\t{name}\0")
        return _committed(store, entries, ours, theirs)


def _committed(store: Store, entries: Sequence[str], *parents: str) -> str:
    store.git("update-index", "-z", "--index-info", stdin="".join(entries))
    return store.commit(store.line("write-tree", "--missing-ok"), *parents)


def _holds(root: Path, commit: str, ancestor: str) -> bool:
    return git(root, "merge-base", "--is-ancestor", ancestor, commit) is not None


def _moves(root: Path) -> list[str]:
    """Each commit that HEAD has been at, newest first, with how it came there."""
    return _lines(root, "log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--")


def _lines(root: Path, *args: str, stdin: bytes = b"") -> list[str]:
    return os.fsdecode(git(root, *args, stdin=stdin) or b"").split("\n")[:-1]
