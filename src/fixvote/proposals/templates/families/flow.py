"""A missing `return` or `break`, a result that is not kept, or a statement in the wrong place."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fixvote.proposals.templates.edit import TemplateEdit, inserted, replaced, swapped
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_NO_RESULT = r"\bNone\b|NoneType|undefined|\bnil\b|\bnull\b|[Mm]issing return"
_JUMPS = ("break", "continue", "next", "return")
_IN_PLACE = ("append", "extend", "insert", "sort", "reverse", "update", "add", "remove", "push")
_BRANCHES = {"if": ("elif", "while"), "elif": ("if",), "while": ("if",)}


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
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


def _without_assignment(node: Node) -> Iterator[TemplateEdit]:
    """`items = items.sort()` loses the list."""
    target, value = node.parts[0], node.parts[-1]
    if (callee := value.callee) and callee.receiver and callee.receiver.text == target.text:
        summary = f"Do not keep the result of {callee.text}"
        yield replaced("drop the result", node, value.text, summary, telltale=callee.text in _IN_PLACE)


def _jumps(node: Node, indent: str, scene: Scene) -> Iterator[TemplateEdit]:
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
    is_outermost = not any(outer.is_statement for outer in node.ancestors())
    names = [*scene.variables_at(node), *list(scene.declared)[-1:]]
    returns = [f"return {name}" for name in names] if is_outermost else ["return"]
    for text in dict.fromkeys([*loop_jumps, *returns]):
        evidence = {"reported": reported * is_outermost}
        template = "add return" if is_outermost else "add jump"
        yield inserted(template, node.end, f"\n{indent}{text}{end}", f"Add the missing {text}", **evidence)


def _moves(node: Node, indent: str, scene: Scene) -> Iterator[TemplateEdit]:
    siblings, code, first_line = node.parent.parts, scene.code, node.text.partition("\n")[0]
    place, line_start = siblings.index(node), code.rfind("\n", 0, node.start)
    if place + 1 < len(siblings) and scene.indent_of(siblings[place + 1]) == indent:
        edit = swapped("swap statements", node, siblings[place + 1], code)
        yield replace(edit, summary=f"Move {first_line} after the next statement")
    outers = (
        [outer for outer in node.ancestors() if outer.is_statement] if place and node is siblings[-1] else []
    )
    for depth, outer in enumerate(outers[:2]):
        if (outer_indent := scene.indent_of(outer)) is not None:
            moved = f"\n{indent}{node.text}".replace(f"\n{indent}", f"\n{outer_indent}")
            is_loop = outer.type.startswith(("for", "while"))
            evidence = {"telltale": is_loop and node.text.startswith("return"), "further out": float(depth)}
            text, summary = code[node.end : outer.end] + moved, f"Move {first_line} out of its block"
            yield TemplateEdit(line_start, outer.end, text, "move out", summary, evidence)
    blocks = [n for n in siblings[place - 1].walk() if n.kind == "block" and n.parts] if place else []
    if blocks and (inner_indent := scene.indent_of(last := blocks[0].parts[-1])) is not None:
        rest = code[last.end : line_start].rstrip()
        text = f"\n{inner_indent}" + node.text.replace(f"\n{indent}", f"\n{inner_indent}") + rest
        yield TemplateEdit(last.end, node.end, text, "move in", f"Move {first_line} into the block above", {})
