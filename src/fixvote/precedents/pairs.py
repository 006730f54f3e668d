"""Pairing the functions in a commit's files, before and after."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from fixvote.precedents.excerpts import changed_parts
from fixvote.source.components import is_component
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function, functions_in, functions_of, parse_file
from fixvote.source.languages import language_named
from fixvote.source.targets import Target


class Pairing(NamedTuple):
    changed: tuple[tuple[Target, Target], ...]
    unpaired: int  # functions added or removed


def lines_changed(before: SourceFile, after: SourceFile) -> int:
    """About how many lines are taken out and put in, found without a parser. Indentation does not count."""
    old, new = (set(map(str.strip, part.split("\n"))) for part in _excerpts(before, after)[1])
    return len(old ^ new)


@lru_cache(maxsize=8)
def _excerpts(before: SourceFile, after: SourceFile) -> tuple[list[str], tuple[str, str]]:
    wholes = [file.text.replace("\r\n", "\n") if "\r" in file.text else file.text for file in (before, after)]
    return wholes, changed_parts(*wholes)


def pair_versions(before: SourceFile, after: SourceFile) -> Pairing:
    """The changed functions of one file, found by parsing only the changed parts where possible."""
    if is_component(after.path):  # an excerpt would lack the `<script>` tag
        return pair_files([before], [after])
    sides = []
    for file, whole, part in zip((before, after), *_excerpts(before, after), strict=True):
        if tags := language_named(file.language).tags:  # without its opening tag, an excerpt is no code
            if tags[1] in whole.rstrip()[: -len(tags[1])]:
                part = whole
            elif tags[0][:2] not in part[:20]:
                part = f"{tags[0]}\n{part}"
        functions = _functions_if_parsable(replace(file, data=b"", text=part))
        if functions is None or any(part[each.start : each.end] not in whole for each in functions):
            return pair_files([before], [after])
        sides.append([Target(file, function) for function in functions])
    return _pair(*sides)


@lru_cache(maxsize=128)  # a merge repeats its branch, and one commit's "after" is the next one's "before"
def _functions_if_parsable(excerpt: SourceFile) -> list[Function] | None:
    syntax = parse_file(excerpt)
    return None if syntax.root.has_error else functions_of(syntax)


def pair_files(before: Sequence[SourceFile], after: Sequence[SourceFile]) -> Pairing:
    """The changed functions among whole files. They may have moved from one to another."""
    old, new = (
        [Target(file, each) for file in side for each in functions_in(file)] for side in (before, after)
    )
    return _pair(old, new)


# The ways to recognise a function in the other version, from the strictest to the loosest.
_IDENTITIES: tuple[Callable[[Function], object], ...] = (
    lambda function: (function.name, function.parameters),
    lambda function: (function.name, function.code.partition("\n")[0]),  # a getter and its setter
    lambda function: function.name,
    lambda function: (function.bare_name, function.parameters),  # in a renamed class
)


def _pair(old: list[Target], new: list[Target]) -> Pairing:
    for same in (lambda function: (function.name, function.code), lambda function: function.code):
        old, new = _without(old, new, same), _without(new, old, same)
    changed = []
    for identity in _IDENTITIES:
        earlier, later = _unique(old, identity), _unique(new, identity)
        matched = earlier.keys() & later.keys()
        changed += [(earlier[key], later[key]) for key in earlier if key in matched]
        old, new = ([each for each in side if identity(each.function) not in matched] for side in (old, new))
    # An outer function is dropped if its only change is inside a nested function that is kept.
    outer = [
        pair for pair in changed if any(_only_inside(pair, inner) for inner in changed if inner is not pair)
    ]
    return Pairing(tuple(pair for pair in changed if pair not in outer), len(old) + len(new))


def _without(side: list[Target], other: list[Target], key: Callable[[Function], object]) -> list[Target]:
    shared = Counter(key(each.function) for each in other)
    kept = []
    for each in side:
        shared[key(each.function)] -= 1
        if shared[key(each.function)] < 0:
            kept.append(each)
    return kept


def _unique(side: list[Target], identity: Callable[[Function], object]) -> dict[object, Target]:
    counts = Counter(identity(each.function) for each in side)
    return {identity(each.function): each for each in side if counts[identity(each.function)] == 1}


def _only_inside(outer: tuple[Target, Target], inner: tuple[Target, Target]) -> bool:
    rests = []
    for around, within in zip(outer, inner, strict=True):
        first, last = within.function.start_line, within.function.end_line
        offset = around.function.start_line
        if around.file is not within.file or first <= offset or last > around.function.end_line:
            return False
        lines = around.function.code.split("\n")
        rests.append(lines[: first - offset] + lines[last - offset + 1 :])
    return rests[0] == rests[1]
