"""A missing `return` or `break`, a result that is not kept, or a statement in the wrong place."""

import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import Edit, replaced, swapped
from fixvote.proposals.templates.scene import Scene
from fixvote.proposals.templates.tree import Node

_NO_RESULT = r"\bNone\b|NoneType|undefined|\bnil\b|\bnull\b|[Mm]issing return"
_JUMPS = ("break", "continue", "next", "return")
_IN_PLACE = ("append", "extend", "insert", "sort", "reverse", "update", "add", "remove", "push")
_BRANCHES = {"if": ("elif", "while"), "elif": ("if",), "while": ("if",)}


def edits(node: Node, scene: Scene) -> Iterator[Edit]:
    if node.kind == "token" and node.text in _BRANCHES and not node.sibling(-1):
        for word in _BRANCHES[node.text]:
            if word != "elif" or scene.dialect.elif_:
                yield replaced("other branching", node, word)
    if node.is_value and node.role == "statement" and node.kind == "call" and (callee := node.callee):
        kept = [callee.receiver, *(node.arguments.parts[:1] if node.arguments else ())]
        for target in filter(None, kept):
            if target.text in scene.declared or target.text in scene.fields:
                # `text.strip()` as a statement does nothing.
                is_pure = f".{callee.text}()" in scene.dialect.calls or callee.text in ("replace", "sorted")
                summary = f"Keep the result of {callee.text}"
                yield replaced(
                    "keep the result", node, f"{target.text} = {node.text}", summary, telltale=is_pure
                )
    if node.kind == "assignment" and node.operator == "=":
        yield from _without_assignment(node)
    if node.is_statement and (indent := scene.indent_of(node)) is not None:
        yield from _jumps(node, indent, scene)
        yield from _moves(node, indent, scene)


def _without_assignment(node: Node) -> Iterator[Edit]:
    """`items = items.sort()` loses the list."""
    target, value = node.parts[0], node.parts[-1]
    if (callee := value.callee) and callee.receiver and callee.receiver.text == target.text:
        summary = f"Do not keep the result of {callee.text}"
        yield replaced("drop the result", node, value.text, summary, telltale=callee.text in _IN_PLACE)


def _jumps(node: Node, indent: str, scene: Scene) -> Iterator[Edit]:
    end, is_last = scene.statement_end, node.parent.parts[-1] is node
    loop_jumps = ["break", scene.dialect.skip] if node.is_in_loop else []
    if re.split(r"\W", node.text)[0] in _JUMPS:
        if node.text.rstrip(";") in _JUMPS and loop_jumps:
            yield from (replaced("other jump", node, word + end) for word in (*loop_jumps, "return"))
        if node.text.rstrip(";") == "return":
            values = (*scene.dialect.empties.split(), scene.dialect.false, *scene.variables_at(node))
            yield from (replaced("return a value", node, f"return {value}{end}") for value in values)
        return
    if not is_last:
        return
    reported = float(scene.clues.mention(_NO_RESULT))
    if node.type == "expression_statement" and node.parts and node.parts[0].is_value:
        yield replaced(
            "return it", node, f"return {node.text}", f"Return {node.text.rstrip(';')}", reported=reported
        )
    is_outermost = sum(outer.is_statement for outer in node.ancestors()) == 0
    returns = (
        [f"return {name}" for name in scene.variables_at(node) + [*scene.declared][-1:]]
        if is_outermost
        else ["return"]
    )
    for text in dict.fromkeys([*loop_jumps, *returns]):
        evidence = {"reported": reported * is_outermost}
        template = "add return" if is_outermost else "add jump"
        yield Edit(
            template, node.end, node.end, f"\n{indent}{text}{end}", f"Add the missing {text}", evidence
        )


def _moves(node: Node, indent: str, scene: Scene) -> Iterator[Edit]:
    siblings, code, first_line = node.parent.parts, scene.code, node.text.partition("\n")[0]
    place = siblings.index(node)
    if place + 1 < len(siblings) and scene.indent_of(siblings[place + 1]) == indent:
        edit = swapped("swap statements", node, siblings[place + 1], code)
        yield edit._replace(summary=f"Move {first_line} after the next statement")
    outer = node.parent.statement
    outer_indent = scene.indent_of(outer) if outer.is_statement else None
    if place and node is siblings[-1] and outer_indent is not None:
        text = (
            code[node.end : outer.end]
            + f"\n{outer_indent}"
            + node.text.replace(f"\n{indent}", f"\n{outer_indent}")
        )
        evidence = {
            "telltale": float(
                node.text.startswith("return") and node.is_in_loop and outer.part("condition") is None
            )
        }
        yield Edit(
            "move out",
            code.rfind("\n", 0, node.start),
            outer.end,
            text,
            f"Move {first_line} out of its block",
            evidence,
        )
    blocks = (
        [inner for inner in siblings[place - 1].walk() if inner.kind == "block" and inner.parts]
        if place
        else []
    )
    if blocks and (inner_indent := scene.indent_of(last := blocks[0].parts[-1])) is not None:
        rest = code[last.end : code.rfind("\n", 0, node.start)].rstrip()
        text = f"\n{inner_indent}" + node.text.replace(f"\n{indent}", f"\n{inner_indent}") + rest
        yield Edit("move in", last.end, node.end, text, f"Move {first_line} into the block above", {})
