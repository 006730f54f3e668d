"""Telling a patch that mends a slip from one that undoes the user's work."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from fixvote.locating.bypasses import conditions, idle_statements, unread_names
from fixvote.locating.claims import Claim
from fixvote.source.edits import quoted
from fixvote.source.files import SourceFile, decode_source
from fixvote.source.functions import Function, functions_in
from fixvote.source.imports import is_import
from fixvote.source.languages import language_named
from fixvote.source.matching import spellings
from fixvote.source.patch import Change
from fixvote.source.recovery import all_functions
from fixvote.source.revision import counterpart
from fixvote.source.reworking import has_moved_into, nodes_of, parameters_of, reworked, tokens_of
from fixvote.source.snapshot import is_sound
from fixvote.source.statements import innermost, statements_in
from fixvote.source.swaps import Swap, swaps_between
from fixvote.source.tokens import lex, without_comments
from fixvote.support.secrets import mask_secrets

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
    defined = [_definitions(file) for file in now]
    for name, is_callable in (found for each in defined for found in each.items()):
        if not was[name] and has[name] > 1 and gets[name] == 1:
            return f"leaves your new {name} unused"
        if not was[name] and not gets[name] and is_callable and not spellings(name, gets - has):
            return f"takes back your new name {name}"
        if not was[name] and gets[name] < has[name] and _puts_old_code_for(name, old, now, new):
            return f"puts old code back in place of your new {name}"
    for name, is_callable in (found for file in new for found in _definitions(file).items()):
        if is_callable and was[name] and has[name] < gets[name] and not any(name in each for each in defined):
            return f"brings back {name}, which you removed"
    helpers = [f for pair in edited.values() for earlier, f in reworked(*pair) if not earlier]
    for versions in zip(old, now, new, strict=True):
        if lost := next(_lost_in_file(*versions, helpers), None):
            return lost
    before, saved, after = _lines(old), _lines(now), _lines(new)
    taken_back = ((saved - before) & (saved - after)).total() - (after - saved - before).total()
    shorter = saved.total() - after.total()
    is_large = ((has - was) & (has - gets)).total() > _MOST_TOKENS_IN_A_SLIP
    if taken_back > 1 and (is_large or shorter > 1):
        return f"takes back {taken_back} of your lines"
    if taken_back > 0 and shorter > 0 and (after == before or not may_delete):
        return "removes all that you added" if after == before else "deletes a line that you added"
    return _half_undone(old, now, new)


def stated_work_lost(changes: Sequence[Change], stated: Sequence[tuple[Swap, Claim]]) -> str | None:
    """What the changes undo of the swaps that the user has said they mean."""
    patched = {change.path: change.after for change in changes}
    for swap, claim in stated:
        if (file := swap.undo.file).path in patched:
            has, gets = _tokens_around(swap, decode_source(patched[file.path], file.path))
            was, now = (Counter(texts) for texts in swap.texts)
            if now <= has - gets if now else was <= gets - has:
                return f"takes back the change that {claim.place} states"
    return None


def _tokens_around(swap: Swap, patched: SourceFile) -> tuple[Counter[str], Counter[str]]:
    """Without a patch and with it. The same value or call in another function is another matter."""
    file = swap.undo.file
    if not (home := innermost(all_functions(file), swap.undo.lines[0])):
        return _tokens([file]), _tokens([patched])
    after = counterpart(home, all_functions(patched))
    codes = home.code, after.code if after else ""
    has, gets = (Counter(tokens_of(code, file.language)) for code in codes)
    return has, gets


def _puts_old_code_for(name: str, *versions: Sequence[SourceFile]) -> bool:
    """Whether some place where the user brought in the name is again as it was."""
    made, kept = _swaps(versions[0], versions[1]), _swaps(versions[0], versions[2])
    replaced = [was for was, now in made - kept if was and name in now]
    return bool(replaced) and (kept - made).total() < (made - kept).total()


def _half_undone(*versions: Sequence[SourceFile]) -> str | None:
    """One edit in several places is a refactor. If it is wrong in one, the mistake stays in the others."""
    made, kept = _swaps(versions[0], versions[1]), _swaps(versions[0], versions[2])
    undone = _swaps(versions[2], versions[1])
    for was, now in made - kept:
        if kept[was, now] and undone[was, now] and was and now and re.search(r"\w", "".join(was + now)):
            return f"takes back your change to {_shown(' '.join(now))} in only some of its places"
    return None


def _swaps(old: Sequence[SourceFile], new: Sequence[SourceFile]) -> Counter[tuple[tuple[str, ...], ...]]:
    return Counter(swap.texts for pair in zip(old, new, strict=True) for swap in swaps_between(*pair))


def _lost_in_file(
    old: SourceFile, now: SourceFile, new: SourceFile, helpers: Sequence[Function]
) -> Iterator[str]:
    if not is_sound(now):  # what a parser makes of broken code is not what the user meant
        return
    earlier = {saved: was for was, saved in reworked(old, now)}
    for saved, patched in reworked(now, new):
        if saved and saved in earlier:
            was = earlier[saved]
            yield from _bypassed(was.code if was else "", saved.code, patched.code, now.language)
            if was:
                yield from _put_back(was, saved, patched, helpers, now.language)


def _bypassed(was: str, saved: str, patched: str, language: str) -> Iterator[str]:
    old, now, new = (nodes_of(code, language) for code in (was, saved, patched))
    known = {node.text for node in old}
    for name in sorted(unread_names(new) - unread_names(now) - known):
        if any(node.text == name for node in now):
            yield f"leaves your new {name} unused"
    own = {node.text for node in now} - known - {node.text for node in idle_statements(now)}
    for statement in (node for node in idle_statements(new) if node.text in own):
        yield f"leaves your new {_shown(statement.text)} without effect"
    if len(conditions(old)) <= len(conditions(new)) < len(conditions(now)):
        left = {node.text for node in (*conditions(old), *conditions(new))}
        yield from (
            f"removes your new branch on {_shown(c.text)}" for c in conditions(now) if c.text not in left
        )


def _put_back(
    was: Function, saved: Function, patched: Function, helpers: Sequence[Function], language: str
) -> Iterator[str]:
    old, now, new = ([p.name for p in parameters_of(f, language)] for f in (was, saved, patched))
    # A parameter that the body still reads was lost or misspelt, and not changed.
    is_slip = any(n.kind == "name" and n.text in {*old} - {*now} for n in nodes_of(saved.code, language))
    if not is_slip and ((old == new != now) or (len(new) < len(now) and {*now} - {*old} - {*new})):
        yield f"takes back your change to the parameters of {saved.bare_name}"
    rows = ([line.strip() for line in each.code.split("\n")] for each in (was, saved, patched))
    before, lines, after = map(Counter, rows)
    restored = "\n".join(((before - lines) & (after - lines)).elements())
    for helper in helpers if after.total() > lines.total() else ():
        if has_moved_into(helper, restored, language):
            yield f"puts back the code that you moved to {helper.bare_name}"


def _shown(code: str) -> str:
    """Masking comes first, since a secret that is cut short is no longer recognised."""
    return quoted(mask_secrets(code))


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
