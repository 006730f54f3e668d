"""A function's syntax tree, and the tokens at its leaves."""

import re
from collections import Counter
from functools import cache, cached_property
from itertools import pairwise

from tree_sitter import TreeCursor

from fixvote.source.indentation import indent_at
from fixvote.source.languages import language_named
from fixvote.source.nodes import KINDS, LITERALS, Node, token_id
from fixvote.source.parsing import parse_snippet

# Where indentation makes blocks, these tokens of no width stand where braces would.
OPEN, CLOSE = "<open>", "<close>"
_PUNCTUATION = frozenset([*"()[]{},;:.", OPEN, CLOSE])
_CODE_IN_STRINGS = ("interpolation", "template_substitution")
_MAX_DEPTH = 100  # anything deeper is one token, which keeps recursion safe


@cache
def _treatment(node_type: str, expressions: bool) -> tuple[bool, bool]:
    """Whether nodes of a type are left out, and whether they are one token."""
    if expressions:
        return node_type in ("type", "type_annotation"), KINDS.get(node_type) in ("name", *LITERALS)
    return (
        "comment" in node_type or node_type == "line_continuation",
        re.search("string|heredoc|nowdoc|regex|char.*literal", node_type) is not None,
    )


class SyntaxTree:
    """Comments are left out of the tree, and stay in the text between its tokens.

    With `expressions`, it holds the code that runs: type annotations are left out too, and the code inside
    a string is let in. Without, its tokens spell the whole function, so that edits can be made on them.
    """

    def __init__(self, code: str, language: str, *, expressions: bool = False) -> None:
        self.code, self.language, self._expressions = code, language_named(language), expressions
        self._syntax = syntax = parse_snippet(code, self.language)
        self._marks_blocks = self.language.blocks == "indentation" and not expressions
        self.leaves: list[Node] = []
        self.texts: list[str] = []
        self.starts: list[int] = []  # in characters
        self.ends: list[int] = []
        self.root = Node(syntax, syntax.root, "", True, "")
        if top := self._build(syntax.root.walk(), 0):
            # Skip the file, and any class that the parser wrapped around the function.
            while len(top.children) == 1 and not expressions:
                top = top.children[0]
            top.field = ""
            self.root.adopt([top])
        self.ids = tuple([leaf.text_id for leaf in self.leaves])
        self.marks = tuple([leaf.shape_id for leaf in self.leaves])
        self.is_name = [
            leaf.named
            and (leaf.type.endswith(("identifier", "variable")) or leaf.type in ("name", "constant"))
            for leaf in self.leaves
        ]
        # Sites are the nodes to which an edit can be anchored.
        self.sites = [node for node in self.root.walk() if node.type not in _PUNCTUATION][1:]
        self.by_text: dict[int, list[Node]] = {}
        for number, node in enumerate(self.sites):
            node.number = number
            self.by_text.setdefault(node.text_id, []).append(node)
        self.body = next((node.first for node in self.sites if node.field == "body"), len(self.ids))
        # The name of a function is the last one before its parameters.
        head = next((node.first for node in self.sites if node.field == "parameters"), self.body)
        self.name = next((self.texts[at] for at in reversed(range(head)) if self.is_name[at]), "")

    def _build(self, cursor: TreeCursor, depth: int) -> Node | None:
        raw = cursor.node
        assert raw is not None
        is_left_out, is_token = _treatment(node_type := raw.type, self._expressions)
        if is_left_out or (self._expressions and raw.is_extra):
            return None
        node = Node(self._syntax, raw, node_type, raw.is_named, cursor.field_name or "")
        if is_token and self._expressions:
            inside = (self._build(c.walk(), depth + 1) for c in raw.children if c.type in _CODE_IN_STRINGS)
            if children := list(filter(None, inside)):
                node.adopt(children)
                return node
        if is_token or depth > _MAX_DEPTH or not cursor.goto_first_child():
            start, end = self._syntax.offset(raw.start_byte), self._syntax.offset(raw.end_byte)
            text = self.code[start:end]
            return self._leaf(node, text, start, end) if text and not text.isspace() else None
        is_marked = node_type == "block" and self._marks_blocks and self.ends
        children, has_more = [self._marker(OPEN)] if is_marked else [], True
        while has_more:
            if child := self._build(cursor, depth + 1):
                children.append(child)
            has_more = cursor.goto_next_sibling()
        cursor.goto_parent()
        if not children:
            return None
        node.adopt([*children, self._marker(CLOSE)] if is_marked else children)
        return node

    def _leaf(self, node: Node, text: str, start: int, end: int) -> Node:
        node.first = len(self.texts)
        node.past, node.text_id = node.first + 1, token_id(text)
        self.leaves.append(node)
        self.texts.append(text)
        self.starts.append(start)
        self.ends.append(end)
        return node

    def _marker(self, text: str) -> Node:
        node = Node(self._syntax, self._syntax.root, text, False, "")
        return self._leaf(node, text, self.ends[-1], self.ends[-1])

    @cached_property
    def bindings(self) -> dict[int, int]:
        """For each local name, the token that first declares it."""
        binders, found = set(self.language.binders.split()), dict[int, int]()
        for node in self.sites:
            declares = not binders.isdisjoint((node.parent.type, f"{node.parent.type}.{node.field}"))
            # A declaration may list several names, but `a.b = 1` and `a[i] = 1` declare none.
            if declares and {".", "[", "->", "="}.isdisjoint(self.texts[node.first : node.past]):
                for at in range(node.first, node.past):
                    if self.is_name[at]:
                        found.setdefault(self.ids[at], at)
        return found

    def indent(self, token: int) -> str:
        """The indentation of the line that a token is on."""
        return indent_at(self.code, self.starts[token])

    @cached_property
    def unit(self) -> str:
        """One level of indentation."""
        gaps = (self.code[end:start] for end, start in zip(self.ends, self.starts[1:], strict=False))
        indents = ["", *(gap.rpartition("\n")[2] for gap in gaps if "\n" in gap)]
        steps = Counter(b[len(a) :] for a, b in pairwise(indents) if len(b) > len(a) and b.isspace())
        return max(steps, key=lambda step: (steps[step], -len(step)), default="    ")
