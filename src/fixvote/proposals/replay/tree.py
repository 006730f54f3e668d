"""A function's syntax tree, with the hashes by which its parts are compared."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from zlib import crc32

from tree_sitter import TreeCursor

from fixvote.source.indentation import indent_at
from fixvote.source.languages import language_named
from fixvote.source.parsing import parse_snippet

# Where indentation makes blocks, these tokens of no width stand where braces would.
OPEN, CLOSE = "<open>", "<close>"
_PUNCTUATION = frozenset([*"()[]{},;:.", OPEN, CLOSE])
_MAX_DEPTH = 100  # anything deeper is one token, which keeps recursion safe


@lru_cache(maxsize=1 << 16)
def token_id(text: str) -> int:
    """A hash that is the same in every process, unlike Python's hash of a string."""
    return hash((crc32(text.encode(errors="replace")), len(text)))


@lru_cache(maxsize=1 << 16)
def word_ids(text: str) -> tuple[int, ...]:
    """The first few words of a name or a string, whatever their case."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+", text[:80])
    return tuple(token_id(word.lower()) for word in words[:6])


@cache
def _traits(node_type: str) -> tuple[bool, bool]:
    """Whether nodes of a type are left out, and whether they are one token."""
    return (
        "comment" in node_type or node_type == "line_continuation",
        re.search("string|heredoc|nowdoc|regex|char.*literal", node_type) is not None,
    )


class Node:
    __slots__ = (
        "children", "end", "field", "index", "kind", "named", "number",
        "parent", "parts", "role", "shape", "start", "text", "type",
    )  # fmt: skip

    def __init__(self, node_type: str, named: bool, field: str, start: int) -> None:
        self.type, self.named, self.field = node_type, named, field
        self.start = self.end = start  # in tokens
        self.parent, self.index = self, 0
        self.children: list[Node] = []
        self.number = -1  # among the tree's sites
        # Hashes: of its type, its children's types, its code with names and literals blanked, and its code.
        self.kind = self.parts = self.shape = self.text = token_id(node_type)
        self.role = 0  # its parent's type and its field

    def adopt(self, children: list["Node"]) -> None:
        self.children, self.start, self.end = children, children[0].start, children[-1].end
        for index, child in enumerate(children):
            child.parent, child.index, child.role = self, index, self.kind ^ token_id(child.field)
        self.parts = hash(tuple([child.kind for child in children]))
        self.shape = hash((self.kind, *[child.shape for child in children]))
        self.text = hash((self.kind, *[child.text for child in children]))

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack += reversed(node.children)


class Tree:
    """A function's tree. Comments are left out of it, and stay in the text between its tokens."""

    def __init__(self, code: str, language: str) -> None:
        self.code, self._language = code, language_named(language)
        self._syntax = parse_snippet(code, self._language)
        self.leaves: list[Node] = []
        self.texts: list[str] = []
        self.starts: list[int] = []  # in characters
        self.ends: list[int] = []
        top = self._build(self._syntax.root.walk(), 0)
        # Skip the file node, and any class that the parser wrapped around the function.
        while top and len(top.children) == 1:
            top = top.children[0]
        self.root = Node("", True, "", 0)
        if top:
            top.field = ""
            self.root.adopt([top])
        self.ids = tuple([leaf.text for leaf in self.leaves])
        self.marks = tuple([leaf.shape for leaf in self.leaves])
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
            self.by_text.setdefault(node.text, []).append(node)
        self.body = next((node.start for node in self.sites if node.field == "body"), len(self.ids))
        # The name of a function is the last one before its parameters.
        head = next((node.start for node in self.sites if node.field == "parameters"), self.body)
        self.name = next((self.texts[at] for at in reversed(range(head)) if self.is_name[at]), "")

    def _build(self, cursor: TreeCursor, depth: int) -> Node | None:
        source = cursor.node
        assert source is not None
        skipped, atomic = _traits(node_type := source.type)
        if skipped:
            return None
        node = Node(node_type, source.is_named, cursor.field_name or "", len(self.texts))
        if atomic or depth > _MAX_DEPTH or not cursor.goto_first_child():
            start, end = self._syntax.offset(source.start_byte), self._syntax.offset(source.end_byte)
            text = self.code[start:end]
            return self._leaf(node, text, start, end) if text and not text.isspace() else None
        indented = node_type == "block" and self._language.blocks == "indentation" and self.ends
        children = [self._marker(OPEN)] if indented else []
        more = True
        while more:
            if child := self._build(cursor, depth + 1):
                children.append(child)
            more = cursor.goto_next_sibling()
        cursor.goto_parent()
        if not children:
            return None
        node.adopt([*children, self._marker(CLOSE)] if indented else children)
        return node

    def _leaf(self, node: Node, text: str, start: int, end: int) -> Node:
        node.end, node.text = node.start + 1, token_id(text)
        self.leaves.append(node)
        self.texts.append(text)
        self.starts.append(start)
        self.ends.append(end)
        return node

    def _marker(self, text: str) -> Node:
        return self._leaf(Node(text, False, "", len(self.texts)), text, self.ends[-1], self.ends[-1])

    @cached_property
    def bindings(self) -> dict[int, int]:
        """For each local name, the token that first declares it."""
        binders, found = set(self._language.binders.split()), dict[int, int]()
        for node in self.sites:
            declares = not binders.isdisjoint((node.parent.type, f"{node.parent.type}.{node.field}"))
            # A declaration may list several names, but `a.b = 1` and `a[i] = 1` declare none.
            if declares and {".", "[", "->", "="}.isdisjoint(self.texts[node.start : node.end]):
                for at in range(node.start, node.end):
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
