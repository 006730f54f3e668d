"""One change that a template makes."""

from collections.abc import Mapping
from dataclasses import dataclass

from fixvote.source.edits import Replacement
from fixvote.source.nodes import Node


@dataclass(frozen=True)
class TemplateEdit(Replacement):
    template: str
    summary: str  # a commit subject, without the function's name
    evidence: Mapping[str, float]  # what the template itself saw; ranking.py adds what all edits share


def replaced(template: str, node: Node, text: str, summary: str = "", **evidence: float) -> TemplateEdit:
    summary = summary or f"Use {text} in place of {node.text}"
    return TemplateEdit(node.start, node.end, text, template, summary, evidence)


def inserted(template: str, position: int, text: str, summary: str, **evidence: float) -> TemplateEdit:
    return TemplateEdit(position, position, text, template, summary, evidence)


def swapped(template: str, first: Node, second: Node, code: str, **evidence: float) -> TemplateEdit:
    text = second.text + code[first.end : second.start] + first.text
    summary = f"Swap {first.text} and {second.text}"
    return TemplateEdit(first.start, second.end, text, template, summary, evidence)


def reduced(template: str, node: Node, kept: Node, summary: str = "", **evidence: float) -> TemplateEdit:
    """A node replaced by a part of itself, without the brackets that only the whole needed."""
    is_spare = node.parent.kind == "group" and node.parent.is_value and kept.operand == kept.text
    summary = summary or f"Use {kept.text} in place of {node.text}"
    return replaced(template, node.parent if is_spare else node, kept.text, summary, **evidence)
