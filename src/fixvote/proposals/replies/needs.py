"""The imports, helper functions and constants in a reply that a fix needs, new or changed."""

import re
from collections.abc import Iterator, Sequence

from fixvote.proposals.replies.omissions import is_elided, restored
from fixvote.proposals.replies.pieces import Contents, Piece
from fixvote.source.bug import Bug
from fixvote.source.context import shown_constant, uses_in
from fixvote.source.definitions import names_of
from fixvote.source.keys import vote_key
from fixvote.source.languages import language_named
from fixvote.source.targets import parameter_types
from fixvote.source.tokens import CLOSERS, OPENERS, code_tokens

_COMPLAINT = re.compile(
    r"(?im)^.*(?:not defined|undefined|cannot find|undeclared|not declared|not found|missing import).*$"
)
_OWN_MEMBER = r"\b(?:self|Self|this|cls|static|%s)\s*(?:\.|->|::)\s*[$#]?(\w+)"


def newly_needed(fix: Piece, contents: Contents, bug: Bug) -> tuple[str, ...]:
    """Imports come first, and each definition comes after those that it uses."""
    visible, language = _visible(fix, contents.pieces, bug), bug.language
    if not visible and not contents.imports:
        return ()
    # The file already provides the names that the code had, unless that is the bug.
    missing = set(re.findall(r"\w+", "\n".join(_COMPLAINT.findall(f"{bug.failure}\n{bug.hint}"))))
    codes = _with_definitions(fix, visible, missing, bug)
    provided = _names(bug.code, language, members=False) - missing
    wanted: set[str | None] = {*(_names("\n".join(codes), language, members=False) - provided)}
    # An import that lists no names, such as an `#include`, may provide any new name.
    if _names("\n".join(codes), language) - _names(bug.code, language):
        wanted.add(None)
    inside = fix.function.code.split("\n")
    imports = [one.text for one in contents.imports if one.name in wanted and one.text not in inside]
    return tuple(dict.fromkeys([*imports, *codes[:-1]]))


def unknown_names(code: str, bug: Bug, file_text: str) -> list[str]:
    """The names that a fix neither defines nor finds anywhere in its file."""
    language = bug.language
    outer = _names(vote_key(code, language, bug.code), language, members=False) & _names(code, language)
    known = {*re.findall(r"[\w$]+", file_text), *language_named(language).builtins}
    return sorted(outer - known)


def _visible(fix: Piece, pieces: Sequence[Piece], bug: Bug) -> list[Piece]:
    """The pieces at the top level or in the fix's classes. Of two with one name, the later is meant."""
    scopes = {"", fix.owner, *fix.function.owner.split("."), *bug.owner.split(".")}
    found = [p for p in pieces if p.owner in scopes and not (p.is_broken or p.holds(fix) or fix.holds(p))]
    beside = [piece for piece in found if piece.block is fix.block]
    return [*(p for p in found if p.block is not fix.block and not p.block.is_warning), *reversed(beside)]


def _with_definitions(fix: Piece, visible: Sequence[Piece], missing: set[str], bug: Bug) -> list[str]:
    """The code of each helper and value that the fix comes to use, and last its own."""
    language = bug.language
    own_member = re.compile(_OWN_MEMBER % re.escape(fix.owner or "self"))
    known = {*_names(bug.code, language, members=False), *own_member.findall(bug.code)} - missing
    old_names = _names(bug.code, language)
    new_calls = _calls(fix.function.code, language) - _calls(bug.code, language)
    helpers = {
        helper.bare_name: helper
        for helper in (piece.function for piece in visible if piece.is_function)
        if helper.bare_name not in old_names
        or (helper.bare_name, len(parameter_types(helper.parameters, language))) in new_calls
    }
    values = dict(_values(fix, visible, known, bug))

    def needs_of(code: str, parameters: str) -> Iterator[tuple[str, str]]:
        # A vote key renames local variables, so they cannot be mistaken for the variables of an example.
        key = vote_key(code, language, bug.code) if values else ""
        arguments = re.findall(r"\b[a-z]\w*", re.sub(r"=[^,]*", "", parameters))
        outer = _names(key, language, members=False).difference(arguments) | set(own_member.findall(code))
        for name in sorted(_names(code, language) | outer):
            if helper := helpers.pop(name, None):
                yield helper.code, helper.parameters
            elif name in outer and name in values:
                yield values.pop(name), ""

    # Depth first, with a stack: a chain of definitions may be longer than the recursion limit.
    added: list[str] = []
    stack = [(fix.function.code, needs_of(fix.function.code, fix.function.parameters))]
    while stack:
        if need := next(stack[-1][1], None):
            stack.append((need[0], needs_of(*need)))
        else:
            added.append(stack.pop()[0])
    return added


def _values(fix: Piece, visible: Sequence[Piece], known: set[str], bug: Bug) -> Iterator[tuple[str, str]]:
    """The name and code of each constant, field or type that is new, or that changes one that was shown."""
    language, own = bug.language, fix.function.bare_name
    values = {piece: _names(piece.function.code, language) for piece in visible if not piece.is_function}
    # A statement that calls the function is an example, and the variables that it reads are its data.
    data = {name for names in values.values() if own in names for name in names if name[:1].islower()}
    for piece in (piece for piece, names in values.items() if own not in names):
        code, names = piece.function.code, set(names_of(piece.function))
        if piece.block is not fix.block or piece.function.start > fix.function.start:
            names -= data
        if old := shown_constant(code, bug.context, language):
            code = restored(code, old, language)
            is_same = vote_key(code, language, old) == vote_key(old, language, old)
            if is_same or is_elided(code, old, language):
                continue
        # Another value for a name that the file has is a guess, unless the prompt showed the old one.
        yield from ((name, code) for name in (names if old else names - known))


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


def _names(code: str, language: str, *, members: bool = True) -> set[str]:
    return {use.name for use in uses_in(code, language) if members or use.joint not in (".", "->")}
