"""The imports, helper functions and constants in a reply that its fixed function needs, new or changed."""

import builtins
import re
from collections import Counter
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
    new_calls = _calls(chosen.code, bug.language) - _calls(bug.code, bug.language)
    helpers = {
        other.bare_name: other
        for other in reversed(others)
        if other.bare_name not in old_names
        or (other.bare_name, len(parameter_types(other.parameters, bug.language))) in new_calls
    }
    words_outside = Counter(re.findall(r"\w+", outside))
    values: dict[str, str] = {}
    if any(word in words_outside for word in re.findall(r"\w+", chosen.code)):
        values = dict(reversed(list(_values(chosen, [text, *elsewhere], others, bug.language))))

    def needs_of(code: str, parameters: str) -> Iterator[tuple[str, str]]:
        # A vote key renames local variables, so they cannot be mistaken for the variables of an example.
        key = vote_key(code, bug.language, bug.code) if values else ""
        arguments = re.findall(r"\b[a-z]\w*", re.sub(r"=[^,]*", "", parameters))
        outer = _names(key, bug.language, members=False).difference(arguments) | set(own_member.findall(code))
        for name in sorted(_names(code, bug.language) | outer):
            if helper := helpers.pop(name, None):
                yield helper.code, helper.parameters
            elif name in outer and (value := _new_value(values.pop(name, ""), name in known, bug)):
                yield value, ""

    # Depth first, with a stack: a chain of definitions may be longer than Python's recursion limit.
    added: list[str] = []
    stack = [(chosen.code, needs_of(chosen.code, chosen.parameters))]
    while stack:
        if need := next(stack[-1][1], None):
            stack.append((need[0], needs_of(*need)))
        else:
            added.append(stack.pop()[0])
    added.pop()  # the fix itself
    used = set().union(*(_names(code, bug.language) for code in (chosen.code, *added)))
    free = set().union(*(_names(code, bug.language, members=False) for code in (chosen.code, *added)))
    has_new_names = bool(used - old_names)

    def is_needed(one: Import) -> bool:
        if one.name in free:
            return one.name not in provided
        # An `#include` does not list its names, and a Rust trait is used without being named.
        is_trait = bug.language == "rust" and words_outside[one.name or ""] == 1
        return has_new_names and (one.name is None or is_trait)

    imports = [one.text for one in _imports(outside, bug.language) if is_needed(one)]
    return tuple(dict.fromkeys([*imports, *added]))


def unknown_names(code: str, bug: Bug, file_text: str) -> list[str]:
    """The names that a fix neither defines nor finds anywhere in its file."""
    language = bug.language
    outer = _names(vote_key(code, language, bug.code), language, members=False) & _names(code, language)
    known = {*re.findall(r"[\w$]+", file_text), *(dir(builtins) if language == "python" else ())}
    return sorted(outer - known)


def _calls(code: str, language: str) -> set[tuple[str, int]]:
    """The name and the number of arguments of each call, in a language where that selects an overload."""
    tokens = code_tokens(code, language) if language_named(language).has_overloads else ()
    calls: set[tuple[str, int]] = set()
    commas: dict[int, int] = {}  # for each open bracket, by its position; the innermost is last
    for at, token in enumerate(tokens):
        if token in OPENERS:
            commas[at] = 0
        elif token == "," and commas:
            commas[next(reversed(commas))] += 1
        elif token in CLOSERS and commas:
            start, count = commas.popitem()
            if start and tokens[start] == "(":
                calls.add((tokens[start - 1], count + (at > start + 1)))
    return calls


def _new_value(value: str, is_known: bool, bug: Bug) -> str:
    """A definition, or "" if it repeats one that the file has or guesses at one that was not shown."""
    language = bug.language
    if not value or not (old := shown_constant(value, bug.context, language)):
        return "" if is_known else value
    value = restored(value, old, language)
    is_same = vote_key(value, language, old) == vote_key(old, language, old)
    return "" if is_same or is_elided(value, old, language) else value


def _values(
    chosen: Function, blocks: Sequence[str], others: Sequence[Function], language: str
) -> Iterator[tuple[str, str]]:
    """The name and text of each constant, field or type that the fix in `blocks[0]` can see."""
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
