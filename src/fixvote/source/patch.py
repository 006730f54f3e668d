"""Turning edits into changed files and into a diff for `git apply`, and applying them."""

import base64
import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.edits import Edit, edited
from fixvote.source.files import decode_source
from fixvote.source.journal import replace_files
from fixvote.source.matching import Difference, diff
from fixvote.support.git import git

_CONTEXT = 3
_BINARY_LINE = 52  # the most bytes that one line of a binary patch holds


@dataclass(frozen=True)
class Change:
    path: Path  # absolute
    before: bytes
    after: bytes
    # No candidate adds or removes a file, but a diff or an earlier version may. The missing side is empty.
    creates: bool = False
    deletes: bool = False

    @property
    def old(self) -> bytes | None:
        return None if self.creates else self.before

    @property
    def new(self) -> bytes | None:
        return None if self.deletes else self.after


def held(path: Path, data: bytes | None) -> Change:
    """A change that keeps a file as `data`, or keeps it missing."""
    return Change(path, data or b"", data or b"", creates=data is None, deletes=data is None)


def is_linked(path: Path) -> bool:
    """Whether an absolute path is a link, or lies behind one. Unlike `resolve`, this copes with a loop."""
    return any(each.is_symlink() for each in (path, *path.parents))


def changes_of(edits: Iterable[Edit]) -> tuple[Change, ...]:
    """One change for each file that differs. An edit that comes twice, such as an import, is made once."""
    by_path: dict[Path, dict[tuple[int, int, str], Edit]] = {}
    for edit in edits:
        by_path.setdefault(edit.file.path, {})[edit.start, edit.end, edit.text] = edit
    changes = []
    for path, distinct in by_path.items():
        ordered = sorted(distinct.values(), key=lambda edit: (edit.start, edit.end))
        file = ordered[0].file
        for above, edit in pairwise(ordered):
            if edit.file.data != file.data:
                raise BadInput(f"{path} changed while it was being read")
            if edit.start < above.end:
                raise BadInput(f"two edits overlap at {path}:{edit.lines[0]}")
        if (after := file.encode(edited(file.text, ordered))) != file.data:
            changes.append(Change(path, file.data, after))
    return tuple(changes)


def unified_diff(changes: Iterable[Change], root: Path, *, utf8: bool = False) -> bytes:
    """The patch, with paths from `root`, in the bytes of its files.

    UTF-16 files get a binary patch. With `utf8`, which JSON needs, so does any change that is not UTF-8.
    """
    parts = []
    for change in sorted(changes, key=lambda change: change.path):
        try:
            name = os.fsencode(change.path.resolve().relative_to(root.resolve()).as_posix())
        except ValueError:
            raise BadInput(f"{change.path.resolve()} is outside {root}, so no patch can reach it") from None
        old, new = _quoted(b"a/" + name), _quoted(b"b/" + name)
        header = b"diff --git %s %s\n" % (old, new)
        if change.creates:
            header, old = header + b"new file mode 100644\n", b"/dev/null"
        elif change.deletes:
            header, new = header + b"deleted file mode 100644\n", b"/dev/null"
        hunks = b"".join(_hunks(change.before, change.after))
        is_unwritable = utf8 and hunks.decode(errors="ignore").encode() != hunks
        if is_unwritable or b"\0" in change.before + change.after:
            parts += [_as_comment(change), header, *_binary(change, root)]
        elif hunks:
            tab = b"\t" if b" " in name else b""  # it tells `patch` where such a name ends
            parts += [header, b"--- %s%s\n+++ %s%s\n" % (old, tab, new, tab), hunks]
        elif change.old != change.new:  # an empty file is added or removed
            parts.append(header)
    return b"".join(parts)


def apply_changes(changes: Sequence[Change], name: str | None = None) -> None:
    """Write every change or none. After a kill, `journal.recover` completes or rolls back the patch."""
    replace_files([(change.path, change.old, change.new) for change in changes], name=name)


def _quoted(name: bytes) -> bytes:
    if name.decode(errors="ignore").encode() == name and not re.search(rb'[\x00-\x1f"\\]', name):
        return name
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], name)


def _hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    # Git ends a line at "\n" alone, where `splitlines` would also break at "\r".
    a, b = (re.findall(rb"[^\n]*\n|[^\n]+", data) for data in (before, after))
    groups: list[list[Difference]] = []
    for difference in diff(a, b):
        if not groups or difference.old.start - groups[-1][-1].old.stop > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(difference)
    for group in groups:
        start = position = max(group[0].old.start - _CONTEXT, 0)
        new_start, rows = start + group[0].new.start - group[0].old.start, []
        for gone, come in group:
            rows += [b" " + line for line in a[position : gone.start]]
            rows += [*(b"-" + a[number] for number in gone), *(b"+" + b[number] for number in come)]
            position = gone.stop
        rows += [b" " + line for line in a[position : position + _CONTEXT]]
        old_count, new_count = (sum(not row.startswith(mark) for row in rows) for mark in (b"+", b"-"))
        yield b"@@ -%s +%s @@\n" % (_span(start, old_count), _span(new_start, new_count))
        yield from (row if row.endswith(b"\n") else row + b"\n\\ No newline at end of file\n" for row in rows)


def _span(start: int, count: int) -> bytes:
    return b"%d,%d" % (start + 1 if count else start, count)


def _as_comment(change: Change) -> bytes:
    """The readable change, as a comment to put above a binary patch. Git ignores it."""
    try:
        before, after = (
            decode_source(side, change.path).text.encode() for side in (change.before, change.after)
        )
    except BadInput:  # it is not source code
        return b""
    return b"".join(b"# " + line + b"\n" for line in b"".join(_hunks(before, after)).splitlines())


def _binary(change: Change, root: Path) -> Iterator[bytes]:
    algorithm = "sha256" if git(root, "rev-parse", "--show-object-format") == b"sha256\n" else "sha1"
    old, new = (
        hashlib.new(algorithm, b"blob %d\0%s" % (len(data), data)).hexdigest()
        for data in (change.before, change.after)
    )
    old, new = "0" * len(old) if change.creates else old, "0" * len(new) if change.deletes else new
    yield f"index {old}..{new}\nGIT binary patch\n".encode()
    for data in (change.after, change.before):  # the second lets `git apply --reverse` work
        packed = zlib.compress(data)
        yield b"literal %d\n" % len(data)
        for start in range(0, len(packed), _BINARY_LINE):
            piece = packed[start : start + _BINARY_LINE]
            length = ord("A") + len(piece) - 1 if len(piece) <= 26 else ord("a") + len(piece) - 27
            yield bytes([length]) + base64.b85encode(piece, pad=True) + b"\n"
        yield b"\n"
