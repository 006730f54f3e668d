"""A regular expression that accepts a little more, or a little less."""

import re
from collections.abc import Iterator

from fixvote.proposals.templates.edit import TemplateEdit, inserted, replaced
from fixvote.proposals.templates.scene import Scene
from fixvote.source.nodes import Node

_LITERAL = re.compile(r"""(?s)([a-zA-Z]{0,2}("{3}|'{3}|["'`/]))(.*)(\2[a-z]*)""")
_TAKES_A_PATTERN = re.compile(r"\b(?:re|regexp?|Regexp?|Pattern)(?:\.|::)\w+\(|RegExp\(|preg_\w+\(")
_PIECE = re.compile(
    r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:<?[=!]|:|P?<\w+>)|(?:[*+?]|\{\d+,?\d*\})\??|\w+(?![*+?{])|."
)
_MEMBER = re.compile(r"(?s)\w-\w|\\x\w\w|\\u\w{4}|\\.|.")
_REPEAT = re.compile(r"([*+?]|\{\d+,?\d*\})(\??)")
_SETS = (r"\s", r"\d", r"\w")
_LONGEST = 600

_Change = tuple[str, str, bool]  # the template, the new piece, and whether the test suggests it


def edits(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if node.kind == "arguments" and node.parent.text.startswith("re."):
        yield from _flag_arguments(node, scene)
    if node.kind != "string" and node.type != "regex":
        return
    if len(node.text) > _LONGEST or not (literal := _LITERAL.fullmatch(node.text)):
        return
    opening, quote, body, closing = literal.groups()
    is_raw = quote in "/`" or "r" in opening.lower()
    if not is_raw and not _TAKES_A_PATTERN.search(scene.code[node.statement.start : node.start]):
        return
    if quote == "/":
        flags = (flag for flag in "igms" if flag not in closing)
        yield from (
            replaced("pattern flag", node, node.text + f, f"Add the flag {f} to a pattern") for f in flags
        )
    pieces, start = _PIECE.findall(body if is_raw else body.replace("\\\\", "\\")), node.start + len(opening)
    for place, piece in enumerate(pieces):
        for template, new, is_suggested in _changes(pieces, place, scene):
            if new != piece and (quote[0] not in new or quote[0] in piece):
                text = "".join([*pieces[:place], new, *pieces[place + 1 :]])
                text = text if is_raw else _escaped(text, body)
                summary = f"Match {new} in place of {piece}" if new else f"Drop {piece} from a pattern"
                yield TemplateEdit(
                    start, start + len(body), text, template, summary, {"in the test": is_suggested}
                )


def _escaped(pattern: str, body: str) -> str:
    """For a string that is not raw. An escape that the string had, such as of a line end, stays single."""
    own = set(re.findall(r"\\.", body)) - {"\\\\"}
    return re.sub(r"\\.", lambda m: m[0] if m[0] in own else m[0].replace("\\", "\\\\"), pattern)


def _changes(pieces: list[str], place: int, scene: Scene) -> Iterator[_Change]:
    piece, after = pieces[place], "".join(pieces[place + 1 : place + 2])
    marks = ["\\" + mark if mark in "\\]^-" else mark for mark in scene.clues.marks]
    if repeat := _REPEAT.fullmatch(piece):
        yield "other repeat", repeat[1] + "?" * (not repeat[2]), False
        yield from (("other repeat", other + repeat[2], False) for other in ("*", "+", "?", "{2,}"))
        yield "other repeat", "", False
    elif piece in ("^", "$", r"\b"):
        yield from (("anchor", other, False) for other in (("", r"\Z") if piece == "$" else ("",)))
    elif piece[0] == "[" and piece[-1] == "]":
        for member in (member for member in (*marks, *_SETS) if member not in piece[1:-1]):
            end = -2 if piece.endswith("-]") else -1
            yield "add to a class", piece[:end] + member + piece[end:], member in marks
        for found in _MEMBER.finditer(piece, 1 + (piece[1] == "^"), len(piece) - 1):
            rest = piece[: found.start()] + piece[found.end() :]
            if rest not in ("[]", "[^]"):
                yield "drop from a class", rest, found[0] in marks
    elif piece in _SETS:
        yield from (("add to a class", f"[{piece}{mark}]", True) for mark in marks)
    elif piece in (" ", "."):
        yield "other class", r"\s+" if piece == " " and not _REPEAT.match(after) else r"\s", False
        yield "other class", r"[\s\S]" if piece == "." else piece, False
    elif piece.isalpha() and after in (")", "") and pieces[place - 1 : place] == ["|"]:
        words = (word.upper() if piece.isupper() else word for word in scene.clues.string_words)
        yield from (("add a choice", f"{piece}|{word}", True) for word in words if word not in pieces)
    if piece[0] not in "(|^" and not _REPEAT.match(after):
        yield "allow space", piece + r"\s*", False
        if not repeat and piece not in ("$", r"\b") and not piece[1:].isalpha():
            yield from (("add a repeat", piece + other, False) for other in "?+*")
    if not place:
        yield from (("anchor", other + piece, False) for other in ("^", r"\b") if piece not in ("^", r"\b"))
    if not after:
        yield from (("anchor", piece + other, False) for other in ("$", r"\b") if piece not in ("$", r"\b"))


def _flag_arguments(node: Node, scene: Scene) -> Iterator[TemplateEdit]:
    if not node.parts or node.parent.text.startswith("re.escape"):
        return
    last = node.parts[-1]
    for flag in (flag for flag in scene.dialect.pattern_flags.split() if flag not in node.text):
        joint = ", " if node.parent.text.startswith("re.compile") else ", flags="
        joint = " | " if re.search(r"\bre\.[A-Z]+$", last.text) else joint
        yield inserted("pattern flag", last.end, joint + flag, f"Match with {flag}")
