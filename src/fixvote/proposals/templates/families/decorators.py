"""A method that lacks its decorator, or has one too many."""

import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, inserted
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_HEADER = re.compile(r"(?:async )?def (\w+)\(\s*(\w*)\s*(\))?")


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if not scene.is_method or not scene.dialect.method_decorators or scene.indent_of(node) != "":
        return
    getter, of_class, static = scene.dialect.method_decorators.split()
    if node.type == "decorator" and node.text == getter:
        reported = float(scene.clues.mention("not callable"))
        yield TemplateEdit(
            node.start, node.end + 1, "", "drop decorator", f"Drop {getter}", {"reported": reported}
        )
    if node.type != "function_definition" or not (header := _HEADER.match(node.text)):
        return
    name, first, is_alone = header.groups()
    decorator = {"self": getter if is_alone else "", "cls": of_class}.get(first, static)
    if decorator and decorator not in scene.code and not name.startswith("__"):
        is_reported = scene.clues.mention(
            rf"bound method \S*{name}\b|'method' object|{name}\(\) (?:takes|missing)"
        )
        is_telltale = first != "self" or name in scene.clues.test_words - scene.clues.test_calls
        evidence = {"reported": float(is_reported), "telltale": float(is_telltale)}
        yield inserted("add decorator", node.start, f"{decorator}\n", f"Add {decorator}", **evidence)
