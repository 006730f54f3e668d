"""Small changes to a function between one version of the standard library and the next."""

import ast
import builtins
import keyword
import random
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.files import read_source
from fixvote.source.functions import functions_in
from fixvote.source.tokens import Token, lex_without_prose
from lab.teaching.stdlib.libraries import Library, Row, libraries_of, row_of, write_rows

_MOST_HUNKS = 3
_MOST_LINES = 3
_MOST_RECURRENCES = 3  # an edit that one version makes in more functions than this is mechanical
_LEFT_OUT = re.compile(r"(^|/)((site|dist)-packages|tests?|idle_test)/")
_GENERATED = re.compile(r"(?im)^(#|\"\"\").*(generated (by|from)|auto-?generated|do not edit)")
_NO_FIX = re.compile(r"\b(import|def|assert|warn|_deprecated|audit|print|debug|DeprecationWarning)\b")
_BUILT_IN = {
    *keyword.kwlist,
    *(name for owner in (builtins, str, bytes, list, dict, set) for name in dir(owner)),
}

Edit = tuple[tuple[str, ...], tuple[str, ...]]  # the tokens that go, and those that come


@dataclass(frozen=True)
class _Line:
    number: int
    code: str  # without its comment
    key: tuple[str, ...]  # its indentation and tokens


@dataclass(frozen=True)
class _Hunk:
    start: int
    end: int
    lines: tuple[str, ...]


@dataclass(frozen=True)
class _Change:
    module: str
    files: tuple[Path, Path]  # before and after
    buggy: str
    fixed: str
    old: str
    new: str

    @cached_property
    def edits(self) -> list[Edit]:
        old, new = (tuple(map(_spelling, _tokens(text))) for text in (self.old, self.new))
        opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return [(old[a:b], new[c:d]) for tag, a, b, c, d in opcodes if tag != "equal"]


def write_version_fixes(pythons: Iterable[Path], out: Path, seed: int = 0) -> int:
    """Write the fixes between neighbouring versions as JSON Lines. Returns their number."""
    libraries = libraries_of(pythons)
    if len(libraries) < 2:
        raise BadInput("comparing standard libraries needs at least two versions of Python")
    rows = fixes_between(libraries)
    random.Random(seed).shuffle(rows)
    return write_rows(rows, out)


def fixes_between(libraries: Sequence[Library]) -> list[Row]:
    rows: dict[tuple[str, ...], Row] = {}
    for old, new in pairwise(libraries):
        changes = list(_changes(old.folder, new.folder))
        recurrences = Counter(edit for change in changes for edit in set(change.edits))
        for change in changes:
            is_rare = all(recurrences[edit] <= _MOST_RECURRENCES for edit in change.edits)
            if is_rare and _stands_alone(change) and _changes_behaviour(change):
                key = tuple("".join(text.split()) for text in (change.old, change.new))
                kind = "replaced" if change.old else "inserted"
                rows.setdefault(key, row_of(new.name, change.module, change.buggy, change.fixed, kind=kind))
    return list(rows.values())


def _changes(before: Path, after: Path) -> Iterator[_Change]:
    for name in sorted(path.relative_to(after) for path in after.rglob("*.py")):
        files = before / name, after / name
        if _LEFT_OUT.search(name.as_posix()) or not files[0].is_file():
            continue
        module, old, new = ".".join(name.with_suffix("").parts), *map(_functions, files)
        for function, code in new.items():
            if old.get(function, code) != code:
                yield from (_Change(module, files, *texts) for texts in _each_hunk(old[function], code))


@lru_cache(maxsize=2000)  # most files are compared with two other versions
def _functions(path: Path) -> dict[str, str]:
    """The code of each function whose name is its own."""
    try:
        file = read_source(path)
    except BadInput:
        return {}
    functions = [] if _GENERATED.search(file.text[:500]) else functions_in(file)
    counts = Counter(function.name for function in functions)
    return {function.name: function.code for function in functions if counts[function.name] == 1}


def _each_hunk(before: str, after: str) -> Iterator[tuple[str, str, str, str]]:
    """The function without and with each hunk, and the hunk's old and new lines.

    Both sides keep the old comments, since a new one would give the fix away.
    """
    old, new, lines = _code_lines(before), _code_lines(after), before.split("\n")
    matcher = SequenceMatcher(None, [line.key for line in old], [line.key for line in new], autojunk=False)
    hunks = []
    for tag, a, b, c, d in matcher.get_opcodes():
        texts = [line.code for line in new[c:d]]
        if tag == "insert":  # below the docstring, or else right after the code before it
            start = old[a].number if a < min(2, len(old)) else old[a - 1].number + 1
            hunks.append(_Hunk(start, start, tuple(texts)))
        elif tag != "equal":
            if texts and b - a == 1:
                texts[-1] += lines[old[a].number][len(old[a].code) :]
            hunks.append(_Hunk(old[a].number, old[b - 1].number + 1, tuple(texts)))
    if len(hunks) > _MOST_HUNKS or any(max(h.end - h.start, len(h.lines)) > _MOST_LINES for h in hunks):
        return
    for hunk in hunks:
        if hunk.start and hunk.lines and hunk.end - hunk.start <= 1:
            buggy = _applied(lines, [other for other in hunks if other is not hunk])
            texts = "\n".join(lines[hunk.start : hunk.end]), "\n".join(hunk.lines)
            yield buggy, _applied(lines, hunks), *texts


def _code_lines(code: str) -> list[_Line]:
    lines, found = code.split("\n"), dict[int, list[Token]]()
    for token in lex_without_prose(code, "python"):
        found.setdefault(code.count("\n", 0, token.start), []).append(token)
    result = []
    for number, tokens in found.items():
        start = code.rfind("\n", 0, tokens[0].start) + 1
        end = start + len(lines[number]) if lines[number].endswith("\\") else tokens[-1].end
        key = (code[start : tokens[0].start], *map(_spelling, tokens))
        result.append(_Line(number, code[start:end], key))
    return result


def _applied(lines: Sequence[str], hunks: Sequence[_Hunk]) -> str:
    result = list(lines)
    for hunk in reversed(hunks):
        result[hunk.start : hunk.end] = hunk.lines
    return "\n".join(result)


def _stands_alone(change: _Change) -> bool:
    """A name that is new to the file, or gone from it, is part of a feature or a move to another API."""
    for side, other_file in enumerate(reversed(change.files)):
        names = {token for edit in change.edits for token in edit[side] if token.isidentifier()}
        if names - _BUILT_IN - _names_in(other_file):
            return False
    return True


@lru_cache(maxsize=4)
def _names_in(path: Path) -> set[str]:
    return set(re.findall(r"\w+", read_source(path).text))


def _changes_behaviour(change: _Change) -> bool:
    old, new = _meaning(change.buggy), _meaning(change.fixed)
    if not old or not new or old == new or _NO_FIX.search(change.new) or '"""' in change.new:
        return False
    gone = [token for removed, _ in change.edits for token in removed]
    is_rewording = any(re.search(r"^f'|'.*\w \w", token) for token in gone) or (
        bool(gone) and any(token.startswith("f'") for _, added in change.edits for token in added)
    )
    return not is_rewording and not all(_is_rename(edit, change) for edit in change.edits)


def _is_rename(edit: Edit, change: _Change) -> bool:
    """One name gives way to another that the function did not know, and is used no more."""
    if not all(len(side) == 1 and side[0].isidentifier() for side in edit):
        return False
    (old,), (new,) = edit
    if old.strip("_").lower() == new.strip("_").lower():
        return True
    is_bound = any(re.search(rf"\b{name}\b(?= =|,.* =| in )", change.fixed) for name in (old, new))
    return is_bound and old not in {token.text for token in _tokens(change.fixed)}


def _meaning(code: str) -> str:
    """The code without its layout and annotations, or "" if Python 3 cannot parse it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except SyntaxError:
        return ""
    for node in ast.walk(tree):
        for field in {"annotation", "returns"}.intersection(node._fields):
            setattr(node, field, None)
    return ast.dump(tree)


def _tokens(code: str) -> list[Token]:
    return lex_without_prose(code, "python")


def _spelling(token: Token) -> str:
    return token.text.replace('"', "'").removeprefix("u") if token.kind == "string" else token.text
