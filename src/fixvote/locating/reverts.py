"""Telling a patch that mends a slip from one that undoes the user's work."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fixvote.source.files import SourceFile, decode_source
from fixvote.source.functions import functions_in
from fixvote.source.imports import is_import
from fixvote.source.languages import language_named
from fixvote.source.matching import spellings
from fixvote.source.patch import Change
from fixvote.source.statements import statements_in
from fixvote.source.tokens import lex, without_comments

_MOST_TOKENS_IN_A_SLIP = 12


def work_lost(
    changes: Sequence[Change], edited: Mapping[Path, tuple[SourceFile, SourceFile]], *, may_delete: bool
) -> str | None:
    """What the changes undo, in words. `edited` holds each file as it last worked, and as it is now.

    With `may_delete`, one stray line among other work counts as a slip.
    """
    patched = {change.path: decode_source(change.after, change.path) for change in changes}
    if not patched.keys() & edited.keys():
        return None
    old, now = ([pair[side] for pair in edited.values()] for side in (0, 1))
    new = [patched.get(path, file) for path, (_, file) in edited.items()]
    was, has, gets = _tokens(old), _tokens(now), _tokens(new)
    for name, is_callable in (found for file in now for found in _definitions(file).items()):
        if not was[name] and has[name] > 1 and gets[name] == 1:
            return f"leaves your new {name} unused"
        if not was[name] and not gets[name] and is_callable and not spellings(name, gets - has):
            return f"takes back your new name {name}"
    before, saved, after = _lines(old), _lines(now), _lines(new)
    taken_back = ((saved - before) & (saved - after)).total() - (after - saved - before).total()
    shorter = saved.total() - after.total()
    is_large = ((has - was) & (has - gets)).total() > _MOST_TOKENS_IN_A_SLIP
    if taken_back > 1 and (is_large or shorter > 1):
        return f"takes back {taken_back} of your lines"
    if taken_back > 0 and shorter > 0 and (after == before or not may_delete):
        return "removes all that you added" if after == before else "deletes a line that you added"
    return None


def _definitions(file: SourceFile) -> dict[str, bool]:
    """Each name that the file defines, and whether it is a function or a class."""
    functions = functions_in(file)
    values = [name for statement in statements_in(file) for name in statement.defines]
    values += [name for f in functions for name in re.findall(r"[(,]\s*(\w+)\s*[:=,)]", f.parameters)]
    parts = [part for function in functions for part in function.name.split(".") if part.isidentifier()]
    return dict.fromkeys(values, False) | dict.fromkeys(parts, True)


def _tokens(files: Iterable[SourceFile]) -> Counter[str]:
    return Counter(t.text for file in files for t in lex(file.text, file.language, comments=False))


def _lines(files: Iterable[SourceFile]) -> Counter[str]:
    """The lines of code, without spacing. Imports and lone brackets do not count."""
    found: Counter[str] = Counter()
    for file in files:
        code = without_comments(file.text, file.language)
        lines = (
            line for line in code.split("\n") if not is_import(line.strip(), language_named(file.language))
        )
        found.update("".join(line.split()) for line in lines if re.search(r"\w", line))
    return found
