"""One more or one less."""

import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, reduced, replaced
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_OUT_OF_RANGE = r"(?i)IndexError|out of (?:range|bounds)|OutOfBounds|OutOfRange"
_COUNT = re.compile(r"(?i)len|size|count|index|idx|pos|offset|start|end|depth|width|num|\b[ijkmn]\b")
_ROLES = ("argument", "index", "compared", "result", "assigned", "operand")


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if node.kind == "token" and node.parent.kind == "range" and node.text.startswith(".."):
        yield replaced("range end", node, scene.dialect.other_range if node.text == ".." else "..")
    if not node.is_value:
        return
    reported = float(scene.clues.mention(_OUT_OF_RANGE))
    if node.kind == "number" and node.text.isdecimal() and len(node.text) < 20:
        for step, template in ((1, "number plus one"), (-1, "number minus one")):
            yield replaced(
                template, node, str(int(node.text) + step), reported=reported * (node.role == "index")
            )
    elif node.kind == "binary" and node.operator in ("+", "-") and node.parts[-1].text == "1":
        yield reduced("drop the one", node, node.parts[0], reported=reported)
    elif _may_be_number(node):
        call = node.parent.parent.callee if node.role == "argument" else None
        evidence = {
            "counts": float(bool(_COUNT.search(node.text))),
            "bounds a range": float(bool(call and call.text in ("range", "slice", "substring", "substr"))),
            "reported": reported * (node.role in ("index", "compared")),
        }
        if node.kind == "binary" and node.operator == "-" and scene.dialect.at_least_zero:
            whole = node.parent if node.parent.kind == "group" and node.parent.is_value else node
            yield replaced("at least zero", whole, scene.dialect.at_least_zero.format(node.text))
        if scene.dialect.at_least_zero and (evidence["counts"] or node.kind == "binary"):
            at_least_one = scene.dialect.at_least_zero.replace("0", "1")
            yield replaced("clamp", node, at_least_one.format(node.text))
        is_bound_tighter = node.parent.kind == "binary" and node.role == "operand"
        for sign, template in (("+", "plus one"), ("-", "minus one")):
            text = f"({node.text} {sign} 1)" if is_bound_tighter else f"{node.text} {sign} 1"
            yield replaced(template, node, text, "", **evidence)


def _may_be_number(node: Node) -> bool:
    if node.role not in _ROLES or (node.role == "operand" and node.parent.operator in ("+", "-")):
        return False
    if node.kind == "binary":
        return not (node.is_logical or node.is_comparison or any(p.kind == "string" for p in node.parts))
    return node.kind in ("name", "member", "call", "index") and "\n" not in node.text
