"""What the user has written about their change: in docs, a changelog, docstrings, comments and tests."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.edits import lines_of
from fixvote.source.files import decode_source
from fixvote.source.languages import language_of
from fixvote.source.matching import diff
from fixvote.source.snapshot import Snapshot
from fixvote.source.swaps import is_prose
from fixvote.source.tokens import lex
from fixvote.source.versions import Version
from fixvote.support.git import git
from fixvote.support.text import decode

_MOST_NEW_DOCS, _LARGEST_DOC = 20, 1_000_000
_DOC = re.compile(r"(?i)\.(?:md|mdx|rst|adoc)$|(?:^|/)(?:change|news|history|readme|docs?/)[^.]*(?:\.txt)?$")
_BEGINS_A_CLAIM = re.compile(r"\s*(?:[-*+] |\d+\. |$)")
_OF_THE_PAST = re.compile(
    r"(?i)\b(?:instead of|rather than|no longer|previously|formerly|used to|was|not|from(?=.* to ))\s"
    r"(?:(?! to |[.,;)](?:\s|$)| but | and ).)*"
)


@dataclass(frozen=True)
class Claim:
    """A paragraph, an item of a list, or some lines of a test."""

    path: str
    line: int
    now: str  # what it says of the code as it is
    was: str  # the text that it replaces, and what it says of the past
    is_test: bool

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


def claims_in(version: Version, project: Snapshot) -> list[Claim]:
    files = {change.path: (change.after, change.before) for change in version.changes}
    files |= {path: (b"", path.read_bytes()) for path in _new_docs(project.root)}
    found: list[Claim] = []
    for path, contents in files.items():
        name = path.relative_to(project.root).as_posix()
        is_test = bool(language_of(path)) and project.is_test_file(name)
        if is_test or _DOC.search(name):
            old, now = (decode(data)[0] for data in contents)
        else:
            old, now = (_prose_in(data, path) for data in contents)
        found += _claims(name, lines_of(old), lines_of(now), is_test)
    return found


def _new_docs(root: Path) -> list[Path]:
    """A version leaves untracked text out, and many projects note each change in a file of its own."""
    names = os.fsdecode(git(root, "ls-files", "--others", "--exclude-standard", "-z") or b"").split("\0")
    paths = [root / name for name in names if _DOC.search(name)][:_MOST_NEW_DOCS]
    readable = (path for path in paths if path.is_file() and os.access(path, os.R_OK))
    return [path for path in readable if path.stat().st_size < _LARGEST_DOC]


def _prose_in(data: bytes, path: Path) -> str:
    """Its comments and docstrings, each on the lines that it has in the file."""
    try:
        file = decode_source(data, path)
    except BadInput:
        return ""
    pieces, position = [], 0
    for token in (token for token in lex(file.text, file.language) if is_prose(token, file)):
        pieces += ["\n" * file.text.count("\n", position, token.start), token.text.replace('"""', "")]
        position = token.end
    return "".join(pieces)


def _claims(path: str, old: list[str], now: list[str], is_test: bool) -> Iterator[Claim]:
    for gone, come in diff(old, now):
        removed = "".join(old[gone.start : gone.stop])
        starts = [row for row in come if row == come.start or _BEGINS_A_CLAIM.match(now[row])]
        for start, stop in zip(starts, [*starts[1:], come.stop], strict=False):
            if text := " ".join("".join(now[start:stop]).split()):
                past = [] if is_test else _OF_THE_PAST.findall(text)
                present = text if is_test else _OF_THE_PAST.sub("formerly", text)
                line = next(row for row in range(start, stop) if now[row].strip()) + 1
                yield Claim(path, line, present, " ".join([removed, *past]), is_test)
