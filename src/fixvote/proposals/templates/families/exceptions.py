"""Another type of exception raised or caught, or one more caught."""

import math
import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import Edit, replaced
from fixvote.proposals.templates.scene import Scene
from fixvote.proposals.templates.tree import Node

_ERROR = re.compile(r"\w*(?:Error|Exception)|StopIteration|invalid_argument|out_of_range|\w+_error")
_HANDLER = re.compile(r"except_clause|catch_(?:clause|type|declaration)|rescue")
_MOST_OF_THE_FILE = 6


def edits(node: Node, scene: Scene) -> Iterator[Edit]:
    if node.kind not in ("name", "label") or not _ERROR.fullmatch(node.text):
        return
    nearest = next((n for n in node.ancestors() if n.kind == "block" or _HANDLER.fullmatch(n.type)), node)
    is_caught, clues = bool(_HANDLER.fullmatch(nearest.type)), scene.clues
    own = [word for word, _ in scene.file.words.most_common() if _ERROR.fullmatch(word)][:_MOST_OF_THE_FILE]
    # A handler should catch what got through. A test names what should be raised.
    shown = clues.reported_errors if is_caught else clues.test_errors
    for name in dict.fromkeys([*shown, *own, *scene.dialect.errors.split()]):
        if name == node.text or name in (other.text for other in node.parent.parts):
            continue
        evidence = {
            "reported": float(name in shown and bool(clues.report)),
            "common": math.log1p(scene.file.words[name]),
        }
        verb = "Catch" if is_caught else "Raise"
        yield replaced("other exception", node, name, f"{verb} {name} in place of {node.text}", **evidence)
        if is_caught and (both := _both(node, name, scene.language.name)):
            yield replaced("catch more", node, both, f"Also catch {name}", **evidence)


def _both(node: Node, name: str, language: str) -> str | None:
    if language in ("java", "php"):
        return f"{node.text} | {name}"
    if node.parent.kind == "sequence" or language == "ruby":
        return f"{node.text}, {name}" if node.parent.parts[-1] is node else None
    return f"({node.text}, {name})" if language == "python" else None
