"""The definitions in a reply, each matched with the project's definition that it stands for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from fixvote.source.briefing import Briefing
from fixvote.source.definitions import Class, definitions_in, names_of
from fixvote.source.files import past_limits
from fixvote.source.functions import Function
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.languages import language_named, language_of
from fixvote.source.matching import Matcher
from fixvote.source.parsing import TooTangled, parse_snippet
from fixvote.source.targets import Target, parameter_types
from fixvote.source.tokens import code_tokens

_MOST_PIECES = 200
_LABEL_COLUMNS = 300
_LABEL = re.compile(r"(?<![\w./@+-])([\w./@+-]+\.\w{1,6})(?:::([\w$#.:]*\w))?")
_COMMENTED_LABEL = re.compile(r"(?m)^(?:#|//) ?(?:[Ff]ile: )?(\S+\.\w{1,6}(?:::\S+)?)[ \t]*$")
_ACCESSOR = re.compile(r"@\w+\.(?:setter|deleter)\b|\A(?:static )?set(?= \w)")
_TEST = re.compile(r"(?i)test")


@dataclass(frozen=True)
class Piece:
    function: Function
    path: str | None  # the file that the reply puts it in
    owner: str  # the class that the reply puts it in, without any outer ones
    old: Target | None
    # "unseen" was not in the prompt. "barred" is a test, or lies outside what may change.
    role: Literal["changed", "new", "unseen", "barred"]


def pieces_of(
    blocks: Sequence[tuple[str, str]], briefing: Briefing, shown: Sequence[Target]
) -> Iterator[Piece]:
    """`blocks` holds the prose before each block, and its code."""
    found = [
        (function, written, name)
        for prose, code in blocks
        for written, name, text in _sections(prose, code)
        for function in _definitions(text, language_of(written) or briefing.target.file.language)
    ]
    whole: Function | None = None  # the last piece; what lies inside it is no piece of its own
    for function, written, name in found[:_MOST_PIECES]:
        if whole and function.name.startswith(f"{whole.name}.") and whole.start < function.start < whole.end:
            continue
        piece = _matched(function, written, name, briefing, shown)
        # A class that the project has is only a frame around its members.
        if not (isinstance(function, Class) and piece.old):
            whole = function
            yield piece


def _sections(prose: str, code: str) -> Iterator[tuple[str, str, str]]:
    """A block's code with the path and name of its label: the line above the block, or a comment in it."""
    above = prose.strip().rpartition("\n")[2][-_LABEL_COLUMNS:]
    # A sentence may mention any file. Only a short line, or one that leads into the block, is a label.
    is_label = len(above.split()) <= 3 or above.rstrip("*").endswith(":")
    parts = [above if is_label else "", *_COMMENTED_LABEL.split(code)]
    for label, text in zip(parts[::2], parts[1::2], strict=True):
        named = [match for match in _LABEL.findall(label) if language_of(match[0])]
        written, name = named[-1] if named else ("", "")
        yield written, name, text


def _definitions(text: str, language: str) -> list[Function]:
    text = re.sub(r"\A\s*<\?php\b", "", text)
    text = dedent(text.strip(), indent_at(text, len(text) - len(text.lstrip())), language)
    try:
        return (
            []
            if past_limits(text, language)
            else definitions_in(parse_snippet(text, language_named(language)))
        )
    except TooTangled:
        return []


def _matched(
    function: Function, written: str, name: str, briefing: Briefing, shown: Sequence[Target]
) -> Piece:
    definitions, asked = briefing.definitions, briefing.target
    path = definitions.find_path(written) if written else None
    *owners, last = re.split(r"::|\.", name)
    owner = function.owner.rpartition(".")[2] or (owners[-1] if owners and last == function.bare_name else "")
    if written and not path:
        return Piece(function, written, owner, None, "barred")

    def is_shown(target: Target) -> bool:
        own = target.function
        return any(
            t.overlaps(target) and t.function.start <= own.start and own.end <= t.function.end for t in shown
        )

    def is_namesake(target: Target) -> bool:
        old = target.function
        return (
            not set(names_of(old)).isdisjoint(names_of(function))
            and (old.is_statement, isinstance(old, Class))
            == (function.is_statement, isinstance(function, Class))
            and owner in ("", old.owner.rpartition(".")[2])
            and _ACCESSOR.findall(old.code)[:1] == _ACCESSOR.findall(function.code)[:1]
        )

    paths = [path] if path else dict.fromkeys(map(definitions.path_of, shown))
    namesakes = [t for each in paths for t in definitions.in_file(each) if is_namesake(t)]
    if not path and not any(map(is_shown, namesakes)):
        # Without a label, a function is new unless its own file or its own class has it.
        near = definitions.named(function.bare_name, asked.file)
        is_taken = (t for t in near if owner or isinstance(function, Class) or t.file.path == asked.file.path)
        namesakes = list(filter(is_namesake, is_taken))
    if not owner and not any(map(is_shown, namesakes)):
        namesakes = [t for t in namesakes if t.function.owner in ("", asked.function.owner)]
    old = max(namesakes, key=lambda t: (is_shown(t), _likeness(t, function), t == asked), default=None)
    if old is None or _is_overload(function, old):
        is_test = _TEST.match(function.bare_name) or _TEST.match(owner)
        return Piece(function, path, owner, None, "barred" if is_test else "new")
    if not briefing.may_change(old):
        return Piece(function, path, owner, old, "barred")
    return Piece(function, path, owner, old, "changed" if is_shown(old) else "unseen")


def _likeness(target: Target, function: Function) -> float:
    old, new = (code_tokens(each.code, target.file.language) for each in (target.function, function))
    shared = sum(block.size for block in Matcher(old, new).get_matching_blocks())
    return 2 * shared / (len(old) + len(new) or 1)


def _is_overload(function: Function, old: Target) -> bool:
    """Other parameters and another body make a new overload. With much the same body, it is a change."""
    language = old.file.language
    if not language_named(language).has_overloads:
        return False
    before, after = (parameter_types(each.parameters, language) for each in (old.function, function))
    return before != after and _likeness(old, function) < 0.8
