"""Writing an edit into a function's text, in that function's own style."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from fixvote.proposals.replay.sites import IndexedTree
from fixvote.source.indentation import indent_at
from fixvote.source.nodes import Node
from fixvote.source.syntax_tree import CLOSE, OPEN

T = TypeVar("T")
_BRACKETS = frozenset("()[]{},;:.")


class Gap(NamedTuple):
    """The white space that a precedent had before a piece of new code."""

    space: str  # "", " " or "\n"
    depth: float  # levels of indentation, from the line where the new code starts
    blank: bool  # whether it held an empty line
    joint: str  # the kind of position; the target function's usual spacing there takes precedence


class Splice(NamedTuple):
    """Replaces the tokens from `start` to `end` with new tokens and with ranges of old tokens."""

    start: int
    end: int
    pieces: tuple[str | range, ...]
    action: int  # the number of the action that made it


def spliced(tokens: Sequence[T], splices: Sequence[Splice], token_of: Callable[[str], T]) -> list[T]:
    """A function's tokens after the splices, which must be in source order."""
    result: list[T] = []
    at = 0
    for splice in splices:
        result += tokens[at : splice.start]
        for piece in splice.pieces:
            result += (token_of(piece),) if isinstance(piece, str) else tokens[piece.start : piece.stop]
        at = splice.end
    return [*result, *tokens[at:]]


def gap_before(tree: IndexedTree, node: Node, first: int) -> Gap:
    space = _space(tree, node.first)
    if space == "\n":
        depth = (len(tree.indent(node.first)) - len(tree.indent(first))) / len(tree.unit)
    else:
        depth = tree.texts[first : node.first].count("{") - tree.texts[first : node.first + 1].count("}")
    blank = "" in _lines_above(tree, node.first)
    while node.index == 0 and node is not tree.root:
        node = node.parent
    return Gap(space, depth, blank, _joint(tree, node))


def _space(tree: IndexedTree, token: int) -> str:
    text = tree.code[tree.ends[token - 1] : tree.starts[token]] if token else ""
    return "\n" if "\n" in text else " " if text else ""


def _joint(tree: IndexedTree, node: Node) -> str:
    siblings = node.parent.children
    left, right = tree.texts[node.first - 1], tree.texts[node.first]
    if siblings[0].type == "{" and siblings[-1].type == "}" and all(c.type != "," for c in siblings):
        return f"{{ {node.parent.type}"
    left = left if left in _BRACKETS and not siblings[node.index - 1].named else ""
    return f"{node.parent.type} {left} {right if right in _BRACKETS else ''}"


class Layout:
    def __init__(self, tree: IndexedTree) -> None:
        self._tree = tree
        spaces: dict[str, set[str]] = {}
        for node in tree.nodes:
            if node.index:
                spaces.setdefault(_joint(tree, node), set()).add(_space(tree, node.first))
        self._usual_spaces = {joint: space.pop() for joint, space in spaces.items() if len(space) == 1}

    def write(self, splices: Sequence[Splice], gaps: Sequence[Sequence[Gap]]) -> str:
        """The function after the splices. Outside them, not a character changes."""
        code, text, at = self._tree.code, "", 0
        for splice, own in zip(splices, gaps, strict=True):
            if splice.pieces:
                text += code[at : self._tree.starts[splice.start]]
                text, at = self._replace(text, splice, own)
            else:
                start, end = self._deleted_span(splice)
                text, at = text + code[at:start], end
            text += " " if _would_fuse(text, code[at:]) else ""
        return text + code[at:]

    def _deleted_span(self, splice: Splice) -> tuple[int, int]:
        """The characters to delete: whole lines if the tokens fill them, else the tokens and one space."""
        tree = self._tree
        start, end = tree.starts[splice.start], tree.ends[splice.end - 1]
        before = tree.ends[splice.start - 1] if splice.start else 0
        after = tree.starts[splice.end] if splice.end < len(tree.starts) else end
        line, rest = tree.code.rfind("\n", 0, start), self._rest_of_line(splice.end)
        if not tree.code[line + 1 : start].strip():
            if rest is None:
                return start, after
            return (line, end + len(rest)) if line >= 0 else (0, end + len(rest) + 1)
        if tree.code[before:start].strip() or (rest is None and tree.code[end:after].strip()):
            return start, end  # comments stay
        return (start, after) if rest is None and after - end > start - before else (before, end)

    def _replace(self, text: str, splice: Splice, gaps: Sequence[Gap]) -> tuple[str, int]:
        tree, base = self._tree, indent_at(text, len(text))
        end, comment = tree.ends[splice.end - 1], ""
        # An end-of-line comment moves with the code before it, and is written only once.
        ends_line = self._rest_of_line(splice.end) is not None
        comments = {
            tree.ends[t]: self._rest_of_line(t + 1) for t in range(splice.start, splice.end) if ends_line
        }
        for place, (piece, gap) in enumerate(zip(splice.pieces, gaps, strict=True)):
            space = self._space(gap) if place else ""
            if space == "\n":
                width = max(len(base) + round(gap.depth * len(tree.unit)), 0)
                indent = (base + tree.unit[0] * width)[:width]
                inner = isinstance(piece, range) and splice.start < piece.start < splice.end
                lines = _lines_above(tree, piece.start) if isinstance(piece, range) and inner else []
                lines = lines or ([""] if gap.blank else [])
                text += comment + "".join(f"\n{indent}{line}" if line else "\n" for line in lines)
                space, comment = "\n" + indent, ""
            text += space
            new = self._copy(piece, text) if isinstance(piece, range) else _visible(piece)
            text += " " + new if _would_fuse(text, new) else new
            if isinstance(piece, range):
                comment += comments.pop(tree.ends[piece.stop - 1], None) or ""
        if ends_line and end not in comments:
            end += len(self._rest_of_line(splice.end) or "")
        return text + comment, end

    def _space(self, gap: Gap) -> str:
        usual = self._usual_spaces.get(gap.joint, gap.space)
        # Around braces a line break is a matter of style. Elsewhere it may end a statement.
        return usual if "{" in gap.joint or "\n" not in (usual, gap.space) else gap.space

    def _copy(self, tokens: range, text: str) -> str:
        """Old code, with its further lines indented to suit the line that it now starts on."""
        tree = self._tree
        old, new = tree.indent(tokens.start), indent_at(text, len(text))
        parts = [_visible(tree.texts[tokens.start])]
        for token in tokens[1:]:
            first, *lines = tree.code[tree.ends[token - 1] : tree.starts[token]].split("\n")
            lines = [
                new + line.removeprefix(old) if line.strip() or number == len(lines) else line
                for number, line in enumerate(lines, 1)
            ]
            parts += ["\n".join([first, *lines]), tree.code[tree.starts[token] : tree.ends[token]]]
        return "".join(parts)

    def _rest_of_line(self, token: int) -> str | None:
        """What follows the token before this one on its line; None if there is more code."""
        tree, start = self._tree, self._tree.ends[token - 1]
        while token < len(tree.texts) and tree.texts[token] in (OPEN, CLOSE):
            token += 1
        gap = tree.code[start : tree.starts[token]] if token < len(tree.texts) else tree.code[start:] + "\n"
        return gap.partition("\n")[0] if "\n" in gap else None


def _lines_above(tree: IndexedTree, token: int) -> list[str]:
    """The comments and blank lines between a token and the one before it."""
    lines = tree.code[tree.ends[token - 1] : tree.starts[token]].split("\n")[1:-1]
    return [line.removeprefix(tree.indent(token)).rstrip() for line in lines]


def _visible(token: str) -> str:
    return "" if token in (OPEN, CLOSE) else token


def _would_fuse(left: str, right: str) -> bool:
    pair = left[-1:] + right[:1]
    return len(pair) == 2 and (pair.replace("_", "a").isalnum() or pair in ("++", "--"))
