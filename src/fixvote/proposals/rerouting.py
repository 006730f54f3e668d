"""Whether an edit lets code run that a condition held back. With access granted, that can do real harm."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from fixvote.proposals.templates.scene import Scene
from fixvote.source.bug import Bug
from fixvote.source.nodes import Node
from fixvote.source.parsing import TooTangled

Guards = set[tuple[str, str]]  # each is a condition, and where a call stands towards it


def reroutes(bug: Bug, code: str) -> bool:
    """True if a condition is changed or gone, or governs less. Moving a bound does not count."""
    try:
        old, new = Scene(bug), Scene(replace(bug, code=code))
    except TooTangled:
        return True
    return bool(_governed(old) - _governed(new)) or _frees_a_call(old, new)


def _conditions(scene: Scene) -> Iterator[tuple[str, Node]]:
    """Each without its bounds, and the statement or expression that it belongs to."""
    for node in (node for node in scene.nodes if node.role == "condition"):
        owner = next(outer for outer in node.ancestors() if outer.kind != "group")
        yield re.sub(r"(?<=[<>])=|\s+|\b\d+\b", "", node.text), owner


def _governed(scene: Scene) -> Counter[str]:
    """For each condition, itself and the statements that it governs."""
    counts: Counter[str] = Counter()
    for text, owner in _conditions(scene):
        counts[text] += 1 + sum(inner.is_statement for inner in owner.walk())
    return counts


def _frees_a_call(old: Scene, new: Scene) -> bool:
    """Whether a function is now called, by a copy or a move, under fewer conditions than it ever was."""
    before = list(_guarded_calls(old))
    for name, guards in _guarded_calls(new):
        known = [each for other, each in before if other == name]
        if known and not any(each <= guards for each in known):
            return True
    return False


def _guarded_calls(scene: Scene) -> Iterator[tuple[str, Guards]]:
    conditions = list(_conditions(scene))
    for call in scene.nodes:
        if call.kind == "call" and (callee := call.callee):
            path = (call, *call.ancestors())
            inside = {(text, n.field) for text, owner in conditions for n in path if n.parent is owner}
            # An earlier condition may have left the function or the loop.
            after = {(text, "after") for text, owner in conditions if owner.end <= call.start}
            yield callee.text, inside | after
