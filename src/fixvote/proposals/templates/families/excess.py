"""An operand, a call or an index that should not be there."""

from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, reduced, replaced
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

# No template deletes a statement. That passes weak tests and silences checkers, and loses the user's work.


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if not node.is_value or node.role == "statement":
        return
    if node.kind == "binary" and not node.is_comparison and len(node.parts) == 2:
        noun = "clause" if node.is_logical else "operand"
        for kept, dropped in (node.parts, node.parts[::-1]):
            summary = f"Drop the {noun} {dropped.text}"
            yield reduced(f"drop {noun}", node, kept, summary, last=float(dropped.start > kept.start))
    elif node.kind == "call" and (callee := node.callee) and (arguments := node.arguments):
        summary = f"Drop the call of {callee.text}"
        if callee.receiver and callee.receiver.text not in ("self", "this"):
            yield replaced("drop method", node, callee.receiver.text, summary)
        if callee.receiver and (callee.text in scene.declared or callee.text in scene.file.functions):
            yield replaced("drop receiver", node, scene.code[callee.start : node.end])
        for argument in arguments.parts[:2]:
            text = argument.operand if node.role in ("operand", "receiver") else argument.text
            yield replaced("unwrap", node, text, summary, only=float(len(arguments.parts) == 1))
    elif node.kind in ("index", "member"):
        yield replaced(f"drop {node.kind}", node, node.children[0].text)
        if node.kind == "member" and node.children[-1].text in scene.declared:
            yield replaced("drop receiver", node, node.children[-1].text)
    elif node.kind == "group" and node.parent.kind == "binary":
        yield replaced("drop brackets", node, node.text[1:-1])
