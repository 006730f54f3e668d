"""An early exit, a condition around a statement, or a default for a missing value."""

import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, inserted, replaced
from fixvote.proposals.templates.families.clauses import NULL_FAILURE, conditions
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_EMPTY_FAILURE = r"IndexError|ZeroDivision|by zero|empty|out of (?:range|bounds)|OutOfBounds"
_DECLARATION = re.compile(r"declaration|definition|item$|pass_statement")


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if node.is_statement and (indent := scene.indent_of(node)) is not None:
        yield from _early_exits(node, indent, scene)
        yield from _refusals(node, indent, scene)
        if "\n" not in node.text and not _DECLARATION.search(node.type):
            for kind, condition, evidence in conditions(node, scene):
                text = scene.conditional(condition, node.text, indent)
                summary = f"Run {node.text} only if {condition}"
                yield replaced("only if", node, text, summary, **evidence, **{f"only if: {kind}": 1.0})
    elif node.is_value:
        yield from _defaults(node, scene)
    elif node.kind == "token" and node.text == "." and (safe := scene.dialect.safe_dot):
        yield replaced("safe access", node, safe, reported=float(scene.clues.mention(NULL_FAILURE)))
    elif scene.dialect.coalesce and _opens_what_is_missing(node, scene):
        safe, summary = (
            scene.dialect.safe_dot,
            f"Allow for a missing {node.parent.text.partition(node.text)[0]}",
        )
        yield inserted("safe access", node.start, safe, summary, reported=1.0)


def _opens_what_is_missing(node: Node, scene: Scene) -> bool:
    """Whether it starts an index or a call, and the failure says that one met a missing value."""
    if node.index != 1 or node.parent.is_written or node.parent.kind not in ("index", "call"):
        return False
    return scene.clues.mention(NULL_FAILURE if node.parent.kind == "index" else "is not a function")


def _early_exits(node: Node, indent: str, scene: Scene) -> Iterator[TemplateEdit]:
    dialect, clues = scene.dialect, scene.clues
    returns = (other for other in scene.nodes if other.type.startswith("return") and other.children)
    own = [other.text.rstrip(";") for other in returns if len(other.text) < 24]
    values = [dialect.null, dialect.false, *dialect.empties.split()[:3]]
    exits = ["return", *(f"return {value}" for value in values), *own[:3]]
    if node.is_in_loop:
        exits.insert(0, dialect.skip)
    is_first = float(node.parent.parts[0] is node)
    for subject in scene.subjects_of(node):
        tests = {"null": dialect.is_null.format(subject), "zero": f"{subject} == 0"}
        tests["empty"] = dialect.is_empty.format(subject) or dialect.not_ + subject
        first = scene.declared.get(subject)
        is_new = bool(
            first and not re.search(rf"\b{re.escape(subject)}\b", scene.code[first.end : node.start])
        )
        for kind, test in tests.items():
            reported = float(clues.mention(NULL_FAILURE if kind == "null" else _EMPTY_FAILURE))
            for leave in dict.fromkeys([*exits, f"return {subject}"]):
                evidence = {
                    f"exit if {kind}": 1.0,
                    "exits with null": float(leave == f"return {dialect.null}"),
                    "exits as elsewhere": float(leave in own or leave == dialect.skip),
                    "first in its block": is_first,
                    "before the first use": is_new,
                    "reported": reported,
                }
                text = f"{scene.conditional(test, leave + scene.statement_end, indent)}\n{indent}"
                yield inserted(
                    "early exit", node.start, text, f"{leave[0].upper()}{leave[1:]} if {test}", **evidence
                )


def _refusals(node: Node, indent: str, scene: Scene) -> Iterator[TemplateEdit]:
    """The error that the test expects, raised for a bad value."""
    dialect, reported = scene.dialect, float(bool(scene.clues.unraised))
    is_first = float(node.parent.parts[0] is node)
    for subject in dict.fromkeys([*scene.subjects_of(node), *scene.variables_at(node)[:4]]):
        if not (leave := scene.refusal(subject)):
            return
        tests = [f"{subject} < 0", f"{subject} <= 0", dialect.is_null.format(subject)]
        for test in (*tests, dialect.is_empty.format(subject) or dialect.not_ + subject):
            text = f"{scene.conditional(test, leave + scene.statement_end, indent)}\n{indent}"
            summary = f"Raise {scene.clues.expected_error} if {test}"
            evidence = {"reported": reported, "first in its block": is_first}
            yield inserted("refusal", node.start, text, summary, **evidence)


def _defaults(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    dialect, role = scene.dialect, node.role
    if node.kind == "index" and dialect.lookup and len(node.parts) == 2 and node.parts[1].is_value:
        owner, key = (part.text for part in node.parts)
        for default in ("", ", 0", ', ""', ", []"):
            text, reported = (
                dialect.lookup.format(owner, key + default),
                float(scene.clues.mention("KeyError")),
            )
            yield replaced("get", node, text, reported=reported, with_default=bool(default))
    if node.kind == "member" and dialect.member_or_null and role != "receiver":
        text = dialect.member_or_null.format(*(part.text for part in node.parts))
        yield replaced(
            "member or null", node, text, reported=float(node.parts[-1].text in scene.clues.missing)
        )
    if role in ("assigned", "result") and dialect.choice and node.kind != "ternary" and "\n" not in node.text:
        yield from _choices(node, scene)
    if not dialect.fallback or node.kind not in ("name", "member", "call", "index") or "\n" in node.text:
        return
    if role in ("assigned", "argument", "result", "iterated", "operand", "item"):
        reported = float(scene.clues.mention(NULL_FAILURE))
        for empty in dialect.empties.split()[:4]:
            may_be_nan = node.kind == "call" and empty == "0"  # which only the plain operator replaces
            text = f"{node.text} {dialect.fallback if may_be_nan else scene.fallback} {empty}"
            text = f"({text})" if role == "operand" else text
            yield replaced("default", node, text, f"Default {node.text} to {empty}", reported=reported)


def _choices(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    """A value that is computed only from something that is there."""
    dialect = scene.dialect
    reported = 0.5 * scene.clues.mention(f"{NULL_FAILURE}|{_EMPTY_FAILURE}")
    subjects = [subject for subject in scene.subjects_of(node) if subject != node.text][:3]
    for subject in subjects:
        for other in (dialect.null, *dialect.empties.split()[:3], *subjects):
            for test in (subject, dialect.is_not_null.format(subject)):
                text = dialect.choice.format(node.text, test, other)
                yield replaced("choice", node, text, f"Use {other} unless {test}", reported=reported)
