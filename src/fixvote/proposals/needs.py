"""The imports, helper functions and constants in a reply that its fixed function needs, new or changed."""

import builtins
import re
from collections.abc import Iterator, Sequence

from fixvote.proposals.omissions import is_elided, restored
from fixvote.source.bug import Bug
from fixvote.source.context import shown_constant
from fixvote.source.functions import Function
from fixvote.source.imports import Import, is_import, split_import
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.keys import vote_key
from fixvote.source.languages import language_named
from fixvote.source.outline import outline
from fixvote.source.parsing import parse_snippet
from fixvote.source.targets import parameter_types
from fixvote.source.tokens import CLOSERS, OPENERS, code_tokens, lex

_UNKNOWN_NAME = r"not defined|undefined|cannot find|undeclared|not declared|not found|missing import"
_OWN_MEMBER = r"\b(?:self|Self|this|cls|static|%s)\s*(?:\.|->|::)\s*[$#]?(\w+)"


def newly_needed(
    chosen: Function, text: str, elsewhere: Sequence[str], others: Sequence[Function], bug: Bug
) -> tuple[str, ...]:
    """`text` holds the fix, `elsewhere` is the reply's other code, and `others` are the functions in both.

    Imports come first, and each definition comes after those that it uses.
    """
    outside = "\n".join([text[: chosen.start], text[chosen.end :], *elsewhere])
    old_names = _names(bug.code, bug.language)
    # The file already provides the names that the function had, unless that is the bug.
    complaints = "\n".join(re.findall(rf"(?im)^.*(?:{_UNKNOWN_NAME}).*$", f"{bug.failure}\n{bug.hint}"))
    missing = set(re.findall(r"\w+", complaints))
    provided = _names(bug.code, bug.language, members=False) - missing
    own_member = re.compile(_OWN_MEMBER % re.escape(chosen.owner.rpartition(".")[2] or "self"))
    known = (provided | set(own_member.findall(bug.code))) - missing
    helpers = {
        other.bare_name: other
        for other in reversed(others)
        if other.bare_name not in old_names or _is_new_overload(other, chosen, bug)
    }
    values: dict[str, str] = {}
    if any(name.lstrip("$") in outside for name in _names(chosen.code, bug.language)):
        values = dict(reversed(list(_values(chosen, [text, *elsewhere], others, bug.language))))
    added: list[str] = []

    def add_needs_of(code: str, parameters: str = "") -> None:
        # A vote key has no local variables, so one that an example shares its name with is not mistaken.
        key = vote_key(code, bug.language, bug.code) if values else ""
        arguments = re.findall(r"\b[a-z]\w*", re.sub(r"=[^,]*", "", parameters))
        outer = _names(key, bug.language, members=False).difference(arguments) | set(own_member.findall(code))
        for name in sorted(_names(code, bug.language) | outer):
            if helper := helpers.pop(name, None):
                add_needs_of(helper.code, helper.parameters)
                added.append(helper.code)
            elif name in outer and (value := _new_value(values.pop(name, ""), name in known, bug)):
                add_needs_of(value)
                added.append(value)

    add_needs_of(chosen.code, chosen.parameters)
    used = set().union(*(_names(code, bug.language) for code in (chosen.code, *added)))
    free = set().union(*(_names(code, bug.language, members=False) for code in (chosen.code, *added)))
    has_new_names = bool(used - old_names)

    def is_needed(one: Import) -> bool:
        if one.name in free:
            return one.name not in provided
        # An `#include` does not list its names, and a Rust trait is used without being named.
        is_trait = bug.language == "rust" and len(re.findall(rf"\b{one.name}\b", outside)) == 1
        return has_new_names and (one.name is None or is_trait)

    imports = [one.text for one in _imports(outside, bug.language) if is_needed(one)]
    return tuple(dict.fromkeys([*imports, *added]))


def unknown_names(code: str, bug: Bug, file_text: str) -> list[str]:
    """The names that a fix neither defines nor finds anywhere in its file."""
    language = bug.language
    outer = _names(vote_key(code, language, bug.code), language, members=False) & _names(code, language)
    known = {*re.findall(r"[\w$]+", file_text), *(dir(builtins) if language == "python" else ())}
    return sorted(outer - known)


def _is_new_overload(helper: Function, chosen: Function, bug: Bug) -> bool:
    """Whether the fix calls it with a number of arguments that the bug never gave that name."""
    if not language_named(bug.language).has_overloads:
        return False
    new, old = (set(_arities(helper.bare_name, code, bug.language)) for code in (chosen.code, bug.code))
    return len(parameter_types(helper.parameters, bug.language)) in new - old


def _arities(name: str, code: str, language: str) -> Iterator[int]:
    tokens = code_tokens(code, language)
    for start in (at + 1 for at in range(len(tokens)) if tokens[at : at + 2] == (name, "(")):
        depth = commas = 0
        for token in tokens[start:]:
            depth += (token in OPENERS) - (token in CLOSERS)
            commas += token == "," and depth == 1
            if not depth:
                break
        yield commas + (tokens[start + 1 : start + 2] != (")",))


def _new_value(value: str, is_known: bool, bug: Bug) -> str:
    """A definition, unless it only repeats one that the file has, or guesses at one that was not shown."""
    language = bug.language
    if not value or not (old := shown_constant(value, bug.context, language)):
        return "" if is_known else value
    value = restored(value, old, language)
    is_same = vote_key(value, language, old) == vote_key(old, language, old)
    return "" if is_same or is_elided(value, old, language) else value


def _values(
    chosen: Function, blocks: Sequence[str], others: Sequence[Function], language: str
) -> Iterator[tuple[str, str]]:
    """The name and text of each constant, field or type that the fix can see. The first block holds it."""
    table, functions = language_named(language), {other.bare_name for other in others}
    for row, block in enumerate(blocks):
        items = outline(parse_snippet(block, table), -1 if row else chosen.start)
        items = [item for item in items if not item.encloses and functions.isdisjoint(item.names)]
        names = [_names(block[item.start : item.end], language) for item in items]
        # A statement that calls the function is an example, and the variables that it reads are its data.
        examples = set().union(*(found for found in names if chosen.bare_name in found))
        start = None
        for item, found in zip(items, names, strict=True):
            start = item.start if start is None else start
            if item.kind in table.leaders.split():
                continue
            code = block[start : item.end].rstrip() + ";" * block.startswith(";", item.end)
            code, start = dedent(code, indent_at(block, start), language), None
            is_plain = not item.conditional and item.scope != "function" and not is_import(code, table)
            for name in item.names if is_plain and chosen.bare_name not in found else ():
                if not (name[:1].islower() and name in examples and (row or item.start > chosen.start)):
                    yield name, code


def _names(code: str, language: str, *, members: bool = True) -> set[str]:
    names, previous = set(), ""
    for token in lex(code, language):
        if token.kind == "name" and (members or previous not in (".", "->")):
            names.add(token.text)
        elif token.kind == "string":
            names.update(re.findall(r"\{(\w+)[.(}:\[]", token.text))  # interpolated
        previous = token.text
    return names


def _imports(text: str, language: str) -> list[Import]:
    """The import statements at column 0, found by tokens, since the text around them may be prose."""
    table, found = language_named(language), []
    for start in re.finditer(rf"(?m)^(?={table.imports})", text):
        rest, depth, end = text[start.start() : start.start() + 2000], 0, 0
        for token in lex(rest, language):
            if depth <= 0 and "\n" in rest[end : token.start].replace("\\\n", ""):
                break
            depth += (token.text in OPENERS) - (token.text in CLOSERS)
            end = token.end
        if is_import(rest[:end], table):
            found += split_import(rest[:end], table)
    return found
