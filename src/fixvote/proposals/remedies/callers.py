"""Updating the calls of a function whose parameters the user has changed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fixvote.proposals.remedies.remedy import Remedy, is_related
from fixvote.proposals.remedies.renames import global_uses
from fixvote.source.edits import Edit
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function
from fixvote.source.languages import language_named
from fixvote.source.nodes import LITERALS, Node
from fixvote.source.reworking import Parameter, nodes_of, parameters_of, reworked
from fixvote.source.snapshot import Snapshot
from fixvote.source.statements import innermost, statements_in
from fixvote.source.swaps import swaps_between

_CONSTRUCTORS = ("__init__", "constructor")
_SELVES = ("self", "cls", "this")


@dataclass(frozen=True)
class _Call:
    file: SourceFile
    arguments: Node
    scope: str  # the code before it in its function, or else the names that its file defines

    def bound(self, parameters: Sequence[Parameter]) -> dict[str, Node] | None:
        """Each argument by the name of its parameter. None unless they fit."""
        found = {}
        for place, argument in enumerate(self.arguments.parts):
            if keyword := _keyword(argument):
                found[keyword] = argument
            elif place >= len(parameters) or argument.text.startswith(("*", "...")):
                return None
            elif parameters[place].is_plain:
                found[parameters[place].name] = argument
        return found if len(found) == len(self.arguments.parts) else None

    def can_read(self, value: Node) -> bool:
        names = (node.text for node in value.walk() if node.kind == "name")
        return all(re.search(rf"(?<![\w.'\"]){re.escape(name)}\b", self.scope) for name in names)


def updated_callers(project: Snapshot, earlier: Mapping[str, SourceFile]) -> Iterator[Remedy]:
    """All the stale calls at once, whether or not a test runs them."""
    for path, old in earlier.items():
        if not (home := project.read(path)):
            continue
        # A new parameter often stands where the function had a constant.
        swaps = (swap for swap in swaps_between(old, home) if len(swap.was) == len(swap.now) == 1)
        constants = {s.now[0].text: s.was[0].text for s in swaps if s.was[0].kind in LITERALS}
        for was, now in reworked(old, home):
            if not was or was.parameters == now.parameters:
                continue
            before, after = parameters_of(was, home.language), parameters_of(now, home.language)
            if before == after[: len(before)] and all(each.default for each in after[len(before) :]):
                continue  # every call still means the same
            calls = list(_calls(project, now, home))
            stale = [call for call in calls if _is_stale(call, earlier.get(project.path_of(call.file)))]
            examples = [call.bound(after) or {} for call in calls if call not in stale]
            edits = (_updated(call, before, after, examples, constants) for call in stale)
            if found := tuple(filter(None, edits)):
                yield Remedy(f"Update the calls of {now.name} to its new parameters", found)


def _calls(project: Snapshot, function: Function, home: SourceFile) -> Iterator[_Call]:
    is_constructor = function.bare_name in _CONSTRUCTORS
    name = function.owner.rpartition(".")[2] if is_constructor else function.bare_name
    files = [file for file in project.mentioning(name) if is_related(file, home)]
    files = [file for file in files if not project.is_test_file(project.path_of(file))]
    namesakes = sum(other.bare_name == name for file in files for other in project.functions(file))
    is_unique = namesakes == 1 and name not in language_named(home.language).builtin_members
    for file in files:
        uses = {use.start for use in global_uses(project, name, file, home)}
        for node in nodes_of(file.text, file.language):
            if not (
                node.kind == "call" and node.arguments and (callee := node.callee) and callee.text == name
            ):
                continue
            holder = innermost(project.functions(file), node.line)
            if function.owner and not is_constructor:
                is_on_self = callee.receiver and callee.receiver.text in _SELVES
                is_own = is_on_self and holder and holder.owner == function.owner
                is_meant = is_own or (is_unique and _may_be_an_instance(callee.receiver, function, file))
            else:
                is_meant = callee.start in uses
            if is_meant:
                scope = file.text[holder.start : node.start] if holder else _globals_of(file)
                yield _Call(file, node.arguments, scope)


def _may_be_an_instance(receiver: Node | None, method: Function, file: SourceFile) -> bool:
    """A library's object may have a method of the same name, so something has to point at the class."""
    owner = re.escape(method.owner.rpartition(".")[2])
    if not receiver or receiver.text in (*_SELVES, "super", "super()"):
        return bool(re.search(rf"\b{owner}\b", file.text))
    name = re.escape(receiver.text.rpartition(".")[2])
    is_declared = re.search(rf"\b{name}\b *[:=][^\n,]*\b{owner}\b|\b{owner}\W+{name}\b", file.text)
    return bool(is_declared or re.search(owner, receiver.text.replace("_", ""), re.IGNORECASE))


def _globals_of(file: SourceFile) -> str:
    return " ".join(name for statement in statements_in(file) for name in statement.defines)


def _is_stale(call: _Call, old: SourceFile | None) -> bool:
    """The user has not touched its arguments."""
    undoing = (swap.undo for swap in swaps_between(old, call.file)) if old else ()
    return not any(edit.start < call.arguments.end and call.arguments.start < edit.end for edit in undoing)


def _updated(
    call: _Call,
    before: Sequence[Parameter],
    after: Sequence[Parameter],
    examples: Sequence[Mapping[str, Node]],
    constants: Mapping[str, str],
) -> Edit | None:
    if (given := call.bound(before)) is None or not call.arguments.text.startswith("("):
        return None
    old, new = [each.name for each in before], [each.name for each in after]
    renamed = {a: b for a, b in zip(old, new, strict=False) if a not in new and b not in old}
    given = {renamed.get(name, name): node for name, node in given.items()}
    texts: list[str] = []
    by_place = True
    for place, parameter in enumerate(after):
        name, node = parameter.name, given.get(parameter.name)
        must_fill = any(_needs_its_place(later, given.get(later.name)) for later in after[place:])
        if node:
            value: str | None = _value(node).text
        elif not parameter.is_plain or (parameter.default and not (must_fill and by_place)):
            by_place = False
            continue
        else:
            value = parameter.default or _new_argument(call, name, examples) or constants.get(name)
        if not value:
            return None
        by_place &= not (parameter.is_keyword_only or (node and _keyword(node)))
        texts.append(value if by_place else f"{name}={value}")
    # A keyword that no parameter had goes to one that takes the rest.
    texts += [node.text for name, node in given.items() if name not in (*old, *new)]
    parts = call.arguments.parts
    if sorted(texts, key=_keyword_order) == sorted((part.text for part in parts), key=_keyword_order):
        return None
    start, end = (
        (parts[0].start, parts[-1].end)
        if parts and texts
        else (call.arguments.start + 1, call.arguments.end - 1)
    )
    gap = call.file.text[parts[0].end : parts[1].start] if len(parts) > 1 else ""
    return Edit(call.file, start, end, (gap if gap.strip() == "," else ", ").join(texts))


def _needs_its_place(parameter: Parameter, argument: Node | None) -> bool:
    if argument:
        return not _keyword(argument)
    return parameter.is_plain and not (parameter.default or parameter.is_keyword_only)


def _new_argument(call: _Call, name: str, examples: Sequence[Mapping[str, Node]]) -> str | None:
    """A variable or a member of that name, or else what the calls that the user has updated pass."""
    own = language_named(call.file.language).dialect.own
    guesses = [
        name,
        *([own + name] if own and re.search(rf"{re.escape(own + name)}\b", call.file.text) else []),
    ]
    values = [nodes_of(guess, call.file.language)[0] for guess in guesses]
    values += [_value(example[name]) for example in examples if name in example]
    return next((value.text for value in values if call.can_read(value)), None)


def _keyword(argument: Node) -> str:
    name = argument.part("name") if argument.type.endswith("argument") else None
    return name.text if name else ""


def _value(argument: Node) -> Node:
    return argument.parts[-1] if _keyword(argument) else argument


def _keyword_order(argument: str) -> str:
    """Keywords may stand in any order, and the other arguments keep theirs."""
    return argument if re.match(r"\w+=(?!=)", argument) else ""
