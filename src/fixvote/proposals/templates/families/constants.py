"""Another number or string, from the failure's text, the test or the function."""

import re
from collections.abc import Iterator
from itertools import pairwise, permutations

from fixvote.proposals.templates.edit import TemplateEdit, replaced
from fixvote.proposals.templates.scene import Scene, similarity
from fixvote.source.matching import diff, spellings
from fixvote.source.nodes import Node

# Only a literal is ever replaced. An expected value in place of a computation would pass, and fix nothing.
_QUOTED = re.compile(r"""(?s)([a-zA-Z]{0,2})("{3}|'{3}|["'`])(.*)\2""")
_LONGEST = 200
_MOST_MENDS = 12


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if not node.is_value:
        return
    if node.kind == "number":
        yield from _numbers(node, scene)
    elif node.kind == "string" and len(node.text) <= _LONGEST and (quoted := _QUOTED.fullmatch(node.text)):
        prefix, quote, old = quoted.groups()
        for template, new, evidence in _strings(old, scene):
            if new != old:
                escaped = re.sub(rf"(?<!\\){quote[0]}", rf"\\{quote[0]}", new)
                yield replaced(template, node, prefix + quote + escaped + quote, "", **evidence)
        names = re.findall(r"\{(\w+)", old)
        if scene.dialect.format_prefix and not prefix and names and node.role != "receiver":
            is_meant = all(name in scene.declared or name == "self" for name in names)
            yield replaced(
                "format string", node, scene.dialect.format_prefix + node.text, telltale=float(is_meant)
            )
    empties = [scene.dialect.null, *scene.dialect.empties.split()]
    if node.text.replace("'", '"') in (*empties, scene.dialect.false):
        yield from (replaced("other empty value", node, text) for text in empties)


def _numbers(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    clues = scene.clues
    own = [other.text for other in scene.literals if other.kind == "number"]
    for text in dict.fromkeys(
        ["0", "1", "2", "10", "100", *own, *clues.reported_numbers, *clues.test_numbers]
    ):
        evidence = {
            "in the function": float(text in own),
            "small": float(text in ("0", "1", "2")),
            "similar": similarity(node.text, text),
            "reported": 0.5 * (text in clues.reported_numbers),
        }
        if text != node.text:
            yield replaced(
                "other number", node, text + ".0" * ("." in node.text and "." not in text), "", **evidence
            )
    if not node.text.isdecimal() or len(node.text) > 12:
        return
    # A result that is off by some amount, or some factor, may have a constant that is off by the same.
    old, reported = int(node.text), [int(text) for text in clues.reported_numbers[:4] if text.isdecimal()]
    for found, expected in permutations(reported, 2):
        scaled = [old * expected // found] if found and old * expected % found == 0 else []
        for new in (old + expected - found, *scaled):
            if new >= 0:
                yield replaced("other number", node, str(new), reported=1.0)


def _strings(old: str, scene: Scene) -> Iterator[tuple[str, str, dict[str, float]]]:
    clues = scene.clues
    own = [match[3] for other in scene.literals if (match := _QUOTED.fullmatch(other.text))]
    missing = float(old in clues.missing)
    alike = [
        m[3]
        for text in scene.file.words
        if text[-1] in "\"'" and len(text) < 40 and (m := _QUOTED.fullmatch(text))
    ]
    alike = sorted(
        (text for text in alike[:2000] if abs(len(text) - len(old)) < 4 and similarity(old, text) > 0.5),
        key=lambda text: -similarity(old, text),
    )
    for new in dict.fromkeys([*clues.reported_strings, *clues.test_strings, *own[:12], *alike[:5]]):
        evidence = {
            "similar": similarity(old, new),
            "in the function": float(new in own),
            "reported": float(new in clues.reported_strings)
            * (1.0 if old in clues.reported_strings else 0.2),
            "missing": missing,
        }
        yield "other string", new, evidence
    if old.isidentifier() and old not in clues.test_words:
        for new in spellings(old, sorted(clues.test_words)):
            yield "other string", new, {"similar": similarity(old, new), "telltale": 1.0}
    for new in dict.fromkeys((old.lower(), old.upper(), old.capitalize())):
        yield "letter case", new, {"in the test": float(new in clues.test_strings)}
    for new in dict.fromkeys(
        (old.strip(), f"{old} ", f" {old}", f"{old}\\n", old.removesuffix("\\n"), old[:-1])
    ):
        yield "string ends", new, {"in the test": float(new in clues.test_strings)}
    for new in list(dict.fromkeys(_mended(old, clues.reported_strings)))[:_MOST_MENDS]:
        yield "other string", new, {"similar": similarity(old, new), "reported": 1.5}


def _mended(old: str, reported: list[str]) -> Iterator[str]:
    """Where two reported strings differ in a piece that the literal holds, put in the other piece."""
    for found, expected in (pair for both in pairwise(reported) for pair in (both, both[::-1])):
        changes = [(a.start, a.stop, b.start, b.stop) for a, b in diff(found, expected)]
        if not changes or similarity(found, expected) < 0.2:
            continue
        whole = (changes[0][0], changes[-1][1], changes[0][2], changes[-1][3])
        for start, end, new_start, new_end in (whole, *changes[:3]):
            # The text on either side tells where in the literal the piece is.
            for before, after in ((3, 3), (3, 0), (0, 3), (1, 0), (0, 1), (0, 0)):
                left, right = found[max(0, start - before) : start], found[end : end + after]
                if (piece := left + found[start:end] + right) and piece in old:
                    yield old.replace(piece, left + expected[new_start:new_end] + right, 1)
                    break
