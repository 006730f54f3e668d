"""Probes: blunt edits that force code to behave another way, to learn where the fault is.

A probe is never a patch. But one that mends the failing tests may become a fix, if it applies only under the
right condition.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fixvote.proposals.templates.scene import Scene, scene_of
from fixvote.source.bug import Bug
from fixvote.source.edits import Replacement, quoted
from fixvote.source.nodes import LITERALS, Node

Kind = Literal["true", "false", "skip", "exit", "value"]

_EXIT = re.compile(r"(?:return|raise|throw|continue|break)\b")
_LOOP_HEAD = re.compile(r"while|until|for|do")
_MOST_EXITS = 2


@dataclass(frozen=True)
class Probe(Replacement):
    """It replaces a condition, a statement or a value."""

    kind: Kind
    line: int  # within the function, from 1
    summary: str
    forced: str = ""  # the value, or the statement that exits


def probes_of(bug: Bug) -> list[Probe]:
    """Every probe of a function, in source order."""
    if not (scene := scene_of(bug)):
        return []
    makers = (_conditions, _skips, _exits, _values)
    exits = [node for node in scene.nodes if node.is_statement and _EXIT.match(node.text)]
    return [probe for node in scene.nodes for maker in makers for probe in maker(node, scene, exits)]


def _conditions(node: Node, scene: Scene, _: list[Node]) -> Iterator[Probe]:
    """The old condition stays behind a short circuit, because compilers refuse unused names and dead code."""
    if not node.is_value or node.kind in ("group", *LITERALS):
        return
    around = [outer for outer in (node, *node.ancestors()) if outer.kind != "group"]
    whole = next((outer for outer in around if outer.role != "clause"), node)
    if whole.role != "condition" or around[1].is_negation:
        return
    dialect, is_loop_test = scene.dialect, whole is node and _LOOP_HEAD.match(around[1].type)
    true: tuple[Kind, str, str] = ("true", dialect.true, dialect.or_)
    false: tuple[Kind, str, str] = ("false", dialect.false, dialect.and_)
    for kind, value, operator in [false] if is_loop_test else [true, false]:  # no loop is made endless
        text, summary = f"({value} {operator} {node.operand})", f"forcing {quoted(node.text)} to be {kind}"
        yield Probe(node.start, node.end, text, kind, node.line, summary)


def _skips(node: Node, scene: Scene, _: list[Node]) -> Iterator[Probe]:
    if (indent := _indent_of_statement(node, scene)) is None or any(n.kind == "block" for n in node.walk()):
        return
    is_last = node.parent.parts[-1] is node and sum(n.kind == "block" for n in node.ancestors()) == 1
    declares = any(node.start <= first.start < node.end for first in scene.declared.values())
    has_long_string = any(inner.kind == "string" and "\n" in inner.text for inner in node.walk())
    if not (declares or has_long_string or (is_last and _EXIT.match(node.text))):
        text = scene.conditional(scene.dialect.false, node.text, indent)
        yield Probe(node.start, node.end, text, "skip", node.line, "skipping it")


def _exits(node: Node, scene: Scene, exits: list[Node]) -> Iterator[Probe]:
    """A guard that is missing usually leaves in one of the ways in which the function already does."""
    if (indent := _indent_of_statement(node, scene)) is None:
        return
    known = set(scene.variables_at(node))
    fitting = [
        other.text
        for other in exits
        if other.text.startswith(("return", "raise", "throw"))
        and "\n" not in other.text
        and all(inner.text in known for inner in other.walk() if inner.text in scene.declared)
    ]
    texts = list(dict.fromkeys(fitting))[:_MOST_EXITS] or [f"return{scene.statement_end}"]
    if scene.clues.unraised and (refusal := scene.refusal(next(iter(scene.subjects_of(node)), "value"))):
        texts.insert(0, refusal + scene.statement_end)
    if node.is_in_loop:
        texts.insert(0, scene.dialect.skip + scene.statement_end)
    for forced in texts:
        if forced != node.text:
            text = f"{scene.conditional(scene.dialect.true, forced, indent)}\n{indent}{node.text}"
            yield Probe(node.start, node.end, text, "exit", node.line, f"{quoted(forced)} before it", forced)


def _values(node: Node, scene: Scene, _: list[Node]) -> Iterator[Probe]:
    if not node.is_value or node.role not in ("result", "assigned") or node.parent.kind == "group":
        return
    dialect = scene.dialect
    if node.kind == "boolean" or node.is_comparison or node.is_logical or node.is_negation:
        values = [dialect.true, dialect.false]
    elif not scene.language.has_static_types and node.kind not in LITERALS:
        values = [dialect.null, *dialect.empties.split()[:2]]
    else:
        return
    for value in values:
        if value != node.text:
            summary = f"forcing {quoted(node.text)} to be {value}"
            yield Probe(node.start, node.end, value, "value", node.line, summary, value)


def _indent_of_statement(node: Node, scene: Scene) -> str | None:
    """None unless the node is a statement inside the function, on a line of its own."""
    return (scene.indent_of(node) or None) if node.is_statement else None
