"""One change that a template makes."""

from collections.abc import Mapping
from typing import NamedTuple

from fixvote.proposals.templates.tree import Node


class Edit(NamedTuple):
    template: str
    start: int
    end: int
    text: str  # what replaces that span of the function
    summary: str  # a commit subject, without the function's name
    evidence: Mapping[str, float]  # what the template itself saw; ranking.py adds what all edits share


def replaced(template: str, node: Node, text: str, summary: str = "", **evidence: float) -> Edit:
    return Edit(
        template, node.start, node.end, text, summary or f"Use {text} in place of {node.text}", evidence
    )


def swapped(template: str, first: Node, second: Node, code: str, **evidence: float) -> Edit:
    text = second.text + code[first.end : second.start] + first.text
    return Edit(template, first.start, second.end, text, f"Swap {first.text} and {second.text}", evidence)


def reduced(template: str, node: Node, kept: Node, summary: str = "", **evidence: float) -> Edit:
    """A node replaced by a part of itself, without the brackets that only the whole needed."""
    is_spare = node.parent.kind == "group" and node.parent.is_value and kept.operand == kept.text
    summary = summary or f"Use {kept.text} in place of {node.text}"
    return replaced(template, node.parent if is_spare else node, kept.text, summary, **evidence)
