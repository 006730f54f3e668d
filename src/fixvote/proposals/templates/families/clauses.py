"""One more clause in a condition."""

import math
import re
from collections.abc import Iterator
from itertools import product

from fixvote.proposals.templates.edit import TemplateEdit, replaced
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_MOST_DONORS = 16
_TYPES = ("str", "bytes", "int", "float", "bool", "list", "tuple", "dict", "set")
NULL_FAILURE = r"NoneType|NullPointer|NullReference|of (?:undefined|null)|nil pointer|for nil|on null|`None`"


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if node.type == "else_clause" and scene.dialect.elif_ and node.parent.type == "if_statement":
        yield from _narrowed_else(node, scene)
    if not node.is_value or not (node.role == "condition" or (node.role == "result" and node.is_logical)):
        return
    dialect = scene.dialect
    is_loose = node.kind == "ternary" or (node.is_logical and node.operator == dialect.or_)
    narrowed = node.operand if is_loose else node.text
    present = [each.removeprefix(dialect.not_) for each in node.text.split(f" {dialect.and_} ")]
    for template, clause, evidence in conditions(node, scene):
        if clause.removeprefix(dialect.not_) in present:  # it would say nothing, or the opposite of the rest
            continue
        inner = f"({clause})" if f" {dialect.or_} " in clause else clause
        for form, text, summary in (
            ("and first", f"{inner} {dialect.and_} {narrowed}", f"First require {clause}"),
            ("and last", f"{narrowed} {dialect.and_} {inner}", f"Also require {clause}"),
            ("or first", f"{clause} {dialect.or_} {node.text}", f"First accept {clause}"),
            ("or last", f"{node.text} {dialect.or_} {clause}", f"Also accept {clause}"),
        ):
            yield replaced(form, node, text, summary, **evidence, **{f"{form}: {template}": 1.0})


def _narrowed_else(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    for template, clause, evidence in conditions(node.parts[-1].parts[0], scene):
        summary, evidence = f"Take the last branch only if {clause}", evidence | {f"only if: {template}": 1.0}
        text = f"{scene.dialect.elif_} {clause}"
        yield TemplateEdit(node.start, node.start + len("else"), text, "narrow else", summary, evidence)


def conditions(node: Node, scene: Scene) -> Iterator[tuple[str, str, dict[str, float]]]:
    """Tests of the values that a node reads, then of other values, then the project's own conditions."""
    dialect, subjects = scene.dialect, scene.subjects_of(node)
    reported = float(scene.clues.mention(NULL_FAILURE))
    for subject in subjects:
        evidence = {"tests what is read here": 1.0, "reported": reported}
        yield "null", dialect.is_null.format(subject), evidence
        yield "not null", dialect.is_not_null.format(subject), evidence
        if dialect.is_empty:
            yield "empty", dialect.is_empty.format(subject), {"tests what is read here": 1.0}
    known = (name for name in scene.clues.reported_types if name in scene.file.words or name in _TYPES)
    for subject, name in product(subjects[:3], dict.fromkeys([*known, "str"]) if dialect.is_type else ()):
        test = dialect.is_type.format(subject, name)
        evidence = {"reported": 0.5 * (name in scene.clues.reported_types)}
        yield "type", test, evidence
        yield "other type", dialect.not_ + test, evidence
    for subject in dict.fromkeys([*subjects, *scene.variables_at(node)[:8], *scene.fields[:6]]):
        evidence = {"tests what is read here": float(subject in subjects)}
        yield "true", subject, evidence
        yield "false", dialect.not_ + subject, evidence
    if not node.is_statement:
        for subject in scene.own_fields:
            evidence = {"tests another field": 1.0}
            yield "true", subject, evidence
            yield "false", dialect.not_ + subject, evidence
    words = set(re.findall(r"[$@]?\w+", node.text.partition("\n")[0]))
    donors = sorted(
        scene.donors["condition"],
        key=lambda donor: (not scene.has_lost(donor[0]), -len(donor[1] & words), -donor[2]),
    )
    for text, own, count in donors[:_MOST_DONORS]:
        if "\n" not in text:
            evidence = {"shares words": len(own & words) / len(own), "common": math.log1p(count)}
            evidence["was here"] = float(scene.has_lost(text))
            yield "donor", text, evidence
            if re.fullmatch(r"[\w.]+(?:\([^()]*\))?", text):
                yield "negated donor", dialect.not_ + text, evidence
