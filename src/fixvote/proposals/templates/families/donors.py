"""A statement that the project has elsewhere, and that fits the names here."""

import math
import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, inserted, replaced
from fixvote.proposals.templates.scene import Scene, similarity
from fixvote.source.nodes import Node

_MOST = 25
_LEAVES = re.compile(r"(?:return|raise|throw|break|continue)\b")


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if not node.is_statement or (indent := scene.indent_of(node)) is None:
        return
    words = set(re.findall(r"[$@]?\w+", node.text.partition("\n")[0]))
    donors = sorted(
        scene.donors["statement"],
        key=lambda donor: (not scene.has_lost(donor[0]), -len(donor[1] & words) / len(donor[1]), -donor[2]),
    )
    for donor, own, count in donors[:_MOST]:
        text, first_line = donor.replace("\n", f"\n{indent}"), donor.partition("\n")[0].rstrip(";:{ ")
        if text == node.text:
            continue
        evidence = {
            "shares words": len(own & words) / len(own),
            "common": math.log1p(count),
            "in the function": float(text in scene.code),
            "was here": float(scene.has_lost(donor)),
            "is a guard": float(donor.startswith("if")),
        }
        if not _LEAVES.match(donor):
            yield inserted("insert before", node.start, f"{text}\n{indent}", f"Add {first_line}", **evidence)
        if node is node.parent.parts[-1] and not _LEAVES.match(node.text):
            yield inserted("insert after", node.end, f"\n{indent}{text}", f"Add {first_line}", **evidence)
        if "\n" not in node.text + donor and (alike := similarity(node.text, donor)) > 0.4:
            yield replaced("replace statement", node, text, "", **evidence, similar=alike)
