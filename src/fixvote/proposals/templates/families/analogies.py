"""One more in a row of like items, arguments or statements, as when a new field is left out of a list."""

import re
from collections import Counter
from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, inserted
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_MOST = 10
_LONGEST = 100
_WORD = re.compile(r"[^\W\d]\w*")


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    is_item = node.parent.kind in ("sequence", "arguments", "collection") and node.kind != "token"
    if not (is_item or node.is_statement) or len(node.text) > _LONGEST or "\n" in node.text:
        return
    if node.is_written or not (word := _varying(node)):
        return
    like = [
        each
        for each in node.parent.parts
        if (own := _varying(each)) and _form(each, own) == _form(node, word)
    ]
    indent = scene.indent_of(node)
    # The order of such a row seldom matters, so the new one is tried only at its end.
    if node is not like[-1] or (node.is_statement and indent is None):
        return
    gap = "," * is_item + (" " if indent is None else f"\n{indent}")
    for new, evidence in _missing(node, word, scene):
        text = _form(node, word).replace("\0", new)
        evidence["in a row"] = float(len(like) > 1)
        template = "like item" if is_item else "like statement"
        yield inserted(template, node.end, gap + text, f"Add {text}", **evidence)


def _varying(node: Node) -> str:
    """The `size` of `size=self.size`, or in a list the last word of a name."""
    words: Counter[str] = Counter(word for word in _WORD.findall(node.text) if word not in ("self", "this"))
    if repeated := [word for word, count in words.items() if count > 1]:
        return repeated[-1]
    is_name = node.parent.kind == "sequence" and node.kind in ("name", "member")
    return list(words)[-1] if is_name and words else ""


def _form(node: Node, word: str) -> str:
    return re.sub(rf"\b{re.escape(word)}\b", "\0", node.text)


def _missing(node: Node, word: str, scene: Scene) -> Iterator[tuple[str, dict[str, float]]]:
    """Words that are used as this one is, and that the row lacks."""
    kin = set(scene.declared) if word in scene.declared else set()
    for owner in re.findall(rf"(\w+)\.{re.escape(word)}\b", node.text):
        kin.update(scene.file.members.get(owner, ()), scene.project.members.get(owner, ()))
    if callee := node.parent.parent.callee if node.parent.kind == "arguments" else None:
        kin.update(scene.file.argument_names(callee.text), scene.project.argument_names(callee.text))
    new = scene.work.new_words if scene.work else frozenset()
    # A word that the user has just brought in need not be used anywhere yet.
    known = (kin | {each for each in new if scene.file.words[each] or scene.project.words[each]}).difference(
        _WORD.findall(node.parent.text)
    )
    found = [
        (
            each,
            {
                "used alike": float(each in kin),
                "new": float(each in new),
                "tested": float(each in scene.clues.test_words),
            },
        )
        for each in sorted(known)
        if (each.isupper(), each[0].isupper()) == (word.isupper(), word[0].isupper())
    ]
    return iter(sorted(found, key=lambda pair: -sum(pair[1].values()))[:_MOST])
