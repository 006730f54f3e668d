"""One more member of a list of cases: a string or a type."""

import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, inserted, replaced
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_PYTHON_TYPES = ("list", "tuple", "set", "dict", "str", "bytes", "int", "float", "bool")
_SCRIPT_TYPES = ("string", "number", "boolean", "object", "undefined", "bigint")
_STRING = re.compile(r"""(["'])[^"'\n]*\1""")


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    clues = scene.clues
    if node.kind == "sequence" and node.parts and _STRING.fullmatch((last := node.parts[-1]).text):
        for text in (text for text in scene.strings_like(last.text) if text not in node.text):
            yield inserted("add item", last.end, f", {text}", f"Add the item {text}")
    elif node.type == "concatenated_string" and node.parent.kind in ("sequence", "arguments"):
        for part in node.parts[:-1]:  # two strings with no comma between them are one
            is_listed = node.parent.kind == "sequence" and not re.search(r"\s", part.text)
            yield inserted("add comma", part.end, ",", f"Add the comma after {part.text}", telltale=is_listed)
    elif node.is_comparison and (form := scene.dialect.among.get(node.operator)) and len(node.parts) == 2:
        value, case = (part.text for part in node.parts)
        if node.parts[1].kind in ("name", "member"):
            yield replaced("in for equal", node, form.format(value, case))
        for text in scene.strings_like(case) if _STRING.fullmatch(case) else ():
            yield replaced(
                "add case", node, form.format(value, f"({case}, {text})"), f"Treat {text} as {case}"
            )
    elif node.kind == "string" and node.role == "compared" and (sign := node.sibling(-1)):
        if sign.text in ("in", "not in") and _STRING.fullmatch(node.text):
            for mark in (mark for mark in clues.marks if mark not in node.text + "\\"):
                text = node.text[:-1] + mark + node.text[-1]
                yield replaced("add item", node, text, f"Add {mark} to {node.text}")
    elif node.kind == "arguments" and node.parent.text.startswith("isinstance(") and len(node.parts) == 2:
        types = node.parts[1]
        members = [part.text for part in types.parts] if types.kind == "sequence" else [types.text]
        own = [word for word in sorted(clues.test_words) if word[0].isupper() and word in scene.file.words]
        for name in dict.fromkeys([*clues.reported_types, *own[:6], *_PYTHON_TYPES]):
            if name not in members and (name in _PYTHON_TYPES or name in scene.file.words):
                text, reported = f"({', '.join([*members, name])})", float(name in clues.reported_types)
                yield replaced("add type", types, text, f"Also accept {name}", reported=reported)
    elif node.is_comparison and node.text.startswith("typeof ") and _STRING.fullmatch(node.parts[-1].text):
        joint, old = "&&" if "!" in node.operator else "||", node.parts[-1].text
        for name in (name for name in _SCRIPT_TYPES if name not in old):
            text = f"{node.text} {joint} {node.text.replace(old, old[0] + name + old[0])}"
            text = f"({text})" if node.role == "clause" else text
            yield replaced("add type", node, text, f"Treat a {name} as a {old[1:-1]}")
