"""Another type of exception raised or caught, one more caught, or a handler for one that gets through."""

import math
import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, replaced
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_ERROR = re.compile(r"\w*(?:Error|Exception)|StopIteration|invalid_argument|out_of_range|\w+_error")
_HANDLER = re.compile(r"except_clause|catch_(?:clause|type|declaration)|rescue")
_LIST = "{}, {}"
_MOST_OF_THE_FILE = 6
_MOST_EXITS = 3


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if node.is_statement and scene.dialect.handler and (indent := scene.indent_of(node)):
        yield from _handlers(node, indent, scene)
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
        if is_caught and (both := _both(node, name, scene.dialect.catch_both)):
            yield replaced("catch more", node, both, f"Also catch {name}", **evidence)


def _handlers(node: Node, indent: str, scene: Scene) -> Iterator[TemplateEdit]:
    """The handler raises the error that the test expects, or leaves as the function does elsewhere."""
    escaped = next((name for name in scene.clues.reported_errors if name != scene.clues.expected_error), None)
    if not escaped or any(inner.kind == "block" for inner in node.walk()) or node.type == "raise_statement":
        return
    exits = (
        n.text for n in scene.nodes if n.type in ("return_statement", "raise_statement") and n is not node
    )
    own = [text for text in dict.fromkeys(exits) if "\n" not in text][:_MOST_EXITS]
    refusal, inner = scene.refusal(next(iter(scene.subjects_of(node)), "value")), indent + scene.indent_unit
    body = node.text.replace("\n", f"\n{scene.indent_unit}")
    for leave in filter(None, [refusal, *own]):
        clause = f"{escaped} as error" if leave.startswith("raise ") else escaped
        cause = " from error" if leave.startswith("raise ") and " from " not in leave else ""
        text = f"try:\n{inner}{body}\n{indent}{scene.dialect.handler} {clause}:\n{inner}{leave}{cause}"
        yield replaced("handler", node, text, f"Handle {escaped}", reported=float(leave == refusal))


def _both(node: Node, name: str, form: str) -> str | None:
    """In a list of types, the new one is added at the end."""
    if node.parent.kind == "sequence" or form == _LIST:
        return _LIST.format(node.text, name) if node.parent.parts[-1] is node else None
    return form.format(node.text, name)
