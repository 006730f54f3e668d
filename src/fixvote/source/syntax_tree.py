"""A function's syntax tree, and the tokens at its leaves."""

import re
from functools import cache

import tree_sitter

from fixvote.source.languages import language_named
from fixvote.source.nodes import KINDS, LITERALS, Node, token_id
from fixvote.source.parsing import parse_snippet

# Where indentation makes blocks, these tokens of no width stand where braces would.
OPEN, CLOSE = "<open>", "<close>"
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
        self.root = Node("", True, "", 0)
        if top := self._build(syntax.root.walk(), 0):
            # Skip the file, and any class that the parser wrapped around the function.
            while len(top.children) == 1 and not expressions:
                top = top.children[0]
            top.field = ""
            self.root.adopt([top])
        self.nodes = list(self.root.walk())[1:]
        if expressions:
            self._locate(self.root, syntax.root)
            for node in self.nodes:
                node.classify()

    def _build(self, cursor: tree_sitter.TreeCursor, depth: int) -> Node | None:
        raw = cursor.node
        assert raw is not None
        is_left_out, is_token = _treatment(node_type := raw.type, self._expressions)
        if is_left_out or (self._expressions and raw.is_extra):
            return None
        node = Node(node_type, raw.is_named, cursor.field_name or "", len(self.texts))
        if self._expressions:
            self._locate(node, raw)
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

    def _locate(self, node: Node, raw: tree_sitter.Node) -> None:
        node.start, node.line = self._syntax.offset(raw.start_byte), max(1, self._syntax.line_of(raw))
        node.text = self.code[node.start : self._syntax.offset(raw.end_byte)].rstrip()
        node.end, node.is_value = node.start + len(node.text), False
        is_label = node.type.endswith("identifier") and not raw.child_count
        node.kind = KINDS.get(node.type, "label" if is_label else "") if node.named else "token"

    def _leaf(self, node: Node, text: str, start: int, end: int) -> Node:
        node.past, node.text_id = node.first + 1, token_id(text)
        self.leaves.append(node)
        self.texts.append(text)
        self.starts.append(start)
        self.ends.append(end)
        return node

    def _marker(self, text: str) -> Node:
        return self._leaf(Node(text, False, "", len(self.texts)), text, self.ends[-1], self.ends[-1])
