"""Code that a function still holds, but that no longer has any effect."""

from collections.abc import Iterator

from fixvote.source.nodes import LITERALS, Node

_JUMPS = ("return", "raise", "throw", "break", "continue")
_FALSE = ("0", "false", "none", "null", "nil", "undefined")


def idle_statements(nodes: list[Node]) -> Iterator[Node]:
    """Those that cannot be reached, and assignments that are overwritten before anything reads them."""
    for node in nodes:
        if node.is_statement and any(map(_is_cut_off, (node, *node.ancestors()))):
            yield node
        elif node.kind == "assignment" and _is_overwritten(node):
            yield node.statement


def unread_names(nodes: list[Node]) -> set[str]:
    """Parameters and variables. A name that is only unpacked beside others need not be read."""
    names = [node for node in nodes if node.kind == "name"]
    written = {node.text for node in names if node.is_written and node.parent.kind != "sequence"}
    return written - {node.text for node in names if not node.is_written}


def conditions(nodes: list[Node]) -> list[Node]:
    return [node for node in nodes if node.is_value and node.role == "condition" and node.kind != "group"]


def _is_cut_off(node: Node) -> bool:
    parent = node.parent
    if node.is_statement:
        return any(map(_always_jumps, parent.children[: node.index]))
    if node.field in ("consequence", "alternative") and (condition := parent.part("condition")):
        return _truth(condition) is (node.field == "alternative")
    return False


def _always_jumps(statement: Node) -> bool:
    branch, condition = statement.part("consequence"), statement.part("condition")
    if branch and condition and _truth(condition):
        return any(map(_always_jumps, (branch, *branch.parts)))
    return statement.type.removesuffix("_statement") in _JUMPS


def _truth(node: Node) -> bool | None:
    """None unless a condition always comes out the same."""
    if node.kind in LITERALS:
        return node.text.lower().strip("'\"") not in ("", *_FALSE)
    values = [_truth(part) for part in node.parts]
    if node.is_logical:
        decisive = node.operator in ("or", "||")
        return decisive if decisive in values else None
    if len(values) == 1 and values[0] is not None and (node.kind == "group" or node.is_negation):
        return values[0] != node.is_negation
    return None


def _is_overwritten(assignment: Node) -> bool:
    if not (target := assignment.part("left")):
        return False
    for around in (node for node in (assignment, *assignment.ancestors()) if node.is_statement):
        for later in around.parent.children[around.index + 1 :]:
            uses = [node for node in later.walk() if node.text == target.text and node.kind == target.kind]
            # Any call may read a member, and a jump may leave with the value.
            may_read = target.kind != "name" and any(node.kind == "call" for node in later.walk())
            if may_read or any(map(_always_jumps, later.walk())):
                return False
            if uses:
                writer = uses[0].parent
                is_plain = writer.kind == "assignment" and writer.operator == "=" and uses[0].is_written
                return len(uses) == 1 and is_plain and writer.statement is later
        if around.is_in_loop:
            break
    return False
