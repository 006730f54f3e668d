"""The imports and helper functions in a reply that its fixed function newly needs."""

import re
from collections.abc import Sequence

from fixvote.source.functions import Function
from fixvote.source.imports import Import, is_import, split_import
from fixvote.source.languages import language_named
from fixvote.source.tokens import CLOSERS, OPENERS, lex
from fixvote.values import Bug

_UNKNOWN_NAME = r"not defined|undefined|cannot find|undeclared|not declared|not found|missing import"


def newly_needed(code: str, outside: str, others: Sequence[Function], bug: Bug) -> tuple[str, ...]:
    """`outside` is the reply's other code, and `others` are the functions in that."""
    old_names = _names(bug.code, bug.language)
    used, helpers = _names(code, bug.language), []
    pending = {other.bare_name: other.code for other in reversed(others) if other.bare_name not in old_names}
    while called := sorted(used & pending.keys()):
        helpers.append(pending.pop(called[0]))
        used |= _names(helpers[-1], bug.language)
    free = set().union(*(_names(text, bug.language, members=False) for text in (code, *helpers)))
    # The file already provides the names that the function had, unless that is the bug.
    complaints = "\n".join(re.findall(rf"(?im)^.*(?:{_UNKNOWN_NAME}).*$", f"{bug.failure}\n{bug.hint}"))
    provided = _names(bug.code, bug.language, members=False) - set(re.findall(r"\w+", complaints))
    has_new_names = bool(used - old_names)

    def is_needed(one: Import) -> bool:
        if one.name in free:
            return one.name not in provided
        # An `#include` does not list its names, and a Rust trait is used without being named.
        is_trait = bug.language == "rust" and len(re.findall(rf"\b{one.name}\b", outside)) == 1
        return has_new_names and (one.name is None or is_trait)

    imports = [one.text for one in _imports(outside, bug.language) if is_needed(one)]
    return tuple(dict.fromkeys([*imports, *reversed(helpers)]))


def _names(code: str, language: str, *, members: bool = True) -> set[str]:
    names, previous = set(), ""
    for token in lex(code, language):
        if token.kind == "name" and (members or previous not in (".", "->")):
            names.add(token.text)
        elif token.kind == "string":
            names.update(re.findall(r"\{(\w+)[.(]", token.text))  # interpolated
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
