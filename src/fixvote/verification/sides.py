"""Taking a diff apart: the code, the tests with their expected results, and the settings of the checks."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.proof.doubts.meddling import decides_the_checks
from fixvote.result import ChangedLines
from fixvote.runners.adapters.registry import is_build_file
from fixvote.source.edits import lines_of
from fixvote.source.files import decode_source
from fixvote.source.languages import LANGUAGES, language_of
from fixvote.source.matching import line_diff
from fixvote.source.patch import Change, held
from fixvote.source.roles import is_expected_output, is_test_file, is_test_path
from fixvote.support.git import git
from fixvote.support.secrets import mask_secrets
from fixvote.support.text import decode
from fixvote.verification.names import Names

_VERSION = re.compile(
    r"""\s*["']?[\w@/.-]+["']? *[:=<>~]+ *["']?[~^]?\d+\.\d+\.\d[^\n]*$"""
)  # own, or a package's
_SAME_FILE = 0.5  # the share of its lines that a file keeps when it is moved
_MOST_SEARCHED = 200  # files of a diff, each of which costs a search of the project
_LINES_SHOWN, _CHARACTERS_SHOWN = 6, 200


@dataclass(frozen=True)
class Successor:
    """A file on the tests' side, with the new one that takes its place."""

    path: Path
    old: bytes  # with the code's renames made in it
    new_path: Path
    new: bytes  # empty if the file is gone


class Sides:
    """Each version has a change for every file of the diff, so it does not matter what the copy holds."""

    def __init__(self, patch: Sequence[Change], root: Path, cwd: Path, command: str) -> None:
        self.patch, self.root, self._command = tuple(patch), root, command
        self.tests = [change for change in patch if self._belongs_to_tests(change)]
        others = [change for change in patch if change not in self.tests]
        self.settings = [change for change in others if decides_the_checks(change.path, cwd, command)]
        self.code = [change for change in others if change not in self.settings]
        self._pairs = list(self._paired())
        self.names = Names(self.code, [(old.before, new.after) for old, new in self._pairs])

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @cached_property
    def before(self) -> tuple[Change, ...]:
        return tuple(held(change.path, change.old) for change in self.patch)

    @cached_property
    def successors(self) -> list[Successor]:
        return [
            Successor(old.path, self.carried_over(old, new), new.path, new.after) for old, new in self._pairs
        ]

    @property
    def has_adapted_tests(self) -> bool:
        return any(
            each.old != old.before for each, (old, _) in zip(self.successors, self._pairs, strict=True)
        )

    @cached_property
    def with_old_tests(self) -> tuple[Change, ...]:
        """The new code under the old tests, which follow it only in names and imports."""
        old = {each.path: each.old for each in self.successors}
        # The command cannot run without a new file that it names.
        tests = (
            change for change in self.tests if not (change.creates and change.path.name in self._command)
        )
        return self.replacing([held(change.path, old.get(change.path)) for change in tests])

    @cached_property
    def rules(self) -> list[Change]:
        """The changes of settings that the new code has no plain need of."""
        files = [change.path.stem for change in self.code if change.creates or change.deletes]

        def is_needed(line: str) -> bool:
            return bool(_VERSION.match(line)) or not set(files).isdisjoint(re.findall(r"[\w-]+", line))

        return [
            change
            for change in self.settings
            if not is_build_file(change.path)
            and not all(is_needed(hunk.now or hunk.was) for hunk in self.hunks(change))
        ]

    @cached_property
    def with_old_rules(self) -> tuple[Change, ...]:
        return self.replacing([held(change.path, change.old) for change in self.rules])

    def replacing(self, changes: Sequence[Change]) -> tuple[Change, ...]:
        """The diff, but with these changes for their files."""
        return tuple(({each.path: each for each in self.patch} | {c.path: c for c in changes}).values())

    def hunks(self, change: Change) -> list[ChangedLines]:
        """Those that change more than spacing."""
        if b"\0" in change.before + change.after:
            was, now = (
                f"(binary, {hashlib.sha256(data).hexdigest()[:12]})" * bool(data)
                for data in (change.before, change.after)
            )
            return [self.lines(change.path, 1, was, now)]
        old, new = (lines_of(decode(data)[0]) for data in (change.before, change.after))
        pieces = (
            (come.start + 1, "".join(old[gone.start : gone.stop]), "".join(new[come.start : come.stop]))
            for gone, come in line_diff(old, new)
        )
        return [self.lines(change.path, *piece) for piece in pieces if piece[1].split() != piece[2].split()]

    def lines(self, path: Path, line: int, was: str, now: str) -> ChangedLines:
        digest = hashlib.sha256(ascii([was.split(), now.split()]).encode()).hexdigest()
        return ChangedLines(
            path=self.name_of(path), line=line, was=_excerpt(was), now=_excerpt(now), _digest=digest
        )

    def holders_of(self, *texts: str, among: Sequence[str] = ()) -> list[str]:
        """The files that hold any of these."""
        listing = git(self.root, "grep", "--untracked", "-lIzF", *(f"-e{t}" for t in texts), "--", *among)
        return os.fsdecode(listing or b"").split("\0")[:-1]

    def users_of(self, *texts: str) -> list[str]:
        """Those of them that are code."""
        code = [f"*{suffix}" for each in LANGUAGES.values() for suffix in each.extensions.split()]
        return self.holders_of(*texts, among=code)

    def _belongs_to_tests(self, change: Change) -> bool:
        name = self.name_of(change.path)
        if language_of(name):
            return is_test_file(self.root, name)
        if is_test_path(name) or is_expected_output(name):
            return True
        if decides_the_checks(change.path, self.root, "") or len(self.patch) > _MOST_SEARCHED:
            return False
        # Elsewhere, a file holds expected results if tests name it, or its folder, and the code does not.
        for word in filter(None, (change.path.name, Path(name).parent.name)):
            if users := self.users_of(f'"{word}"', f"'{word}'", f"/{word}", f"{word}/"):
                return all(map(is_test_path, users))
        return False

    def _paired(self) -> Iterator[tuple[Change, Change]]:
        """The change of each old file, with that of the file which it was moved to, or else with itself."""
        created = [change for change in self.tests if change.creates]
        for change in (change for change in self.tests if not change.creates):
            lines = set(change.before.splitlines())
            kept = {c: len(lines.intersection(c.after.splitlines())) for c in created if change.deletes}
            best = max(kept, key=kept.__getitem__, default=change)
            yield change, best if kept.get(best, 0) >= _SAME_FILE * len(lines) else change

    def carried_over(self, old: Change, new: Change) -> bytes:
        """An old file with the names and imports that the new code needs."""
        text, saved = decode(old.before)
        carried = self.names.carried_over(text, decode(new.after)[0]) if b"\0" not in old.before else text
        data = old.before if carried == text else saved.encode(carried)
        try:
            was, now = decode_source(data, old.path), decode_source(new.after, new.path)
        except BadInput:  # it is not code
            return data
        # A relative import of a file that was moved would not work from the old place.
        is_in_place = old.path.parent == new.path.parent
        return was.encode(self.names.with_new_imports(was, now)) if is_in_place else data


def standing_for(lines: ChangedLines, rest: object) -> ChangedLines:
    """A loss is shown by one place, but what the user accepts is the rest of that change too."""
    return replace(lines, _digest=hashlib.sha256(ascii([lines._digest, rest]).encode()).hexdigest())


def _excerpt(text: str) -> str:
    # Masking comes first, since a secret that is cut short is no longer recognised.
    lines = mask_secrets(text).strip("\r\n").splitlines()
    shown = [line if len(line) <= _CHARACTERS_SHOWN else f"{line[:_CHARACTERS_SHOWN]} ..." for line in lines]
    return "\n".join(shown[:_LINES_SHOWN] + ["..."] * (len(shown) > _LINES_SHOWN))
