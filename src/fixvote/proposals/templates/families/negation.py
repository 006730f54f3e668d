"""The opposite condition, truth value or sign, and tests for a missing value."""

from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, replaced, swapped
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    dialect = scene.dialect
    if node.kind == "ternary" and len(node.parts) == 3:
        first, second = (part for part in node.parts if part is not _test_of(node))
        yield swapped("swap branches", first, second, scene.code)
    if not node.is_value:
        return
    if node.kind == "boolean":
        yield replaced("flip", node, dialect.false if node.text.lower() == "true" else dialect.true)
    elif node.is_negation:
        inner = node.parts[0]
        is_bare = inner.kind == "group" and node.role == "condition"
        yield replaced("drop not", node, inner.text[1:-1] if is_bare else inner.text)
        if inner.kind in ("name", "member", "index") and dialect.fallback:
            yield replaced("test for null", node, dialect.is_null.format(inner.text))
    elif node.kind == "unary" and node.operator == "-":
        yield replaced("drop minus", node, node.parts[0].text)
    elif node.role in ("condition", "clause") and not node.parent.is_negation:
        yield from _other_tests(node, scene)
    elif node.role == "result" and node.kind in ("call", "name", "member"):
        yield replaced("add not", node, dialect.not_ + node.text)
    if node.kind in ("name", "number", "call") and node.role in ("result", "assigned", "index", "argument"):
        yield replaced("add minus", node, f"-{node.text}")


def _test_of(ternary: Node) -> Node:
    return ternary.part("condition") or ternary.parts[1]


def _other_tests(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    dialect = scene.dialect
    if not node.is_comparison:
        yield replaced("add not", node, dialect.not_ + node.operand)
    if not dialect.fallback:  # only the languages where any value is true or false
        return
    if node.kind in ("name", "member", "index", "call"):
        yield replaced("test for null", node, dialect.is_not_null.format(node.text))
    elif node.is_comparison and node.parts[-1].kind == "null":
        is_present = "!" in node.operator or "not" in node.operator
        yield replaced("test for truth", node, ("" if is_present else dialect.not_) + node.parts[0].operand)
