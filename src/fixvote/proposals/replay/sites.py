"""The places in a function at which an edit can be made, and what is known of its tokens."""

from collections import Counter
from functools import cached_property
from itertools import pairwise

from fixvote.source.indentation import indent_at
from fixvote.source.nodes import Node
from fixvote.source.syntax_tree import CLOSE, OPEN, SyntaxTree

_PUNCTUATION = frozenset([*"()[]{},;:.", OPEN, CLOSE])


class IndexedTree(SyntaxTree):
    def __init__(self, code: str, language: str) -> None:
        super().__init__(code, language)
        self.ids = tuple([leaf.text_id for leaf in self.leaves])
        self.marks = tuple([leaf.shape_id for leaf in self.leaves])
        self.is_name = [
            leaf.named
            and (leaf.type.endswith(("identifier", "variable")) or leaf.type in ("name", "constant"))
            for leaf in self.leaves
        ]
        # Sites are the nodes to which an edit can be anchored.
        self.sites = [node for node in self.nodes if node.type not in _PUNCTUATION]
        self.by_text: dict[int, list[Node]] = {}
        for number, node in enumerate(self.sites):
            node.number = number
            self.by_text.setdefault(node.text_id, []).append(node)
        self.body = next((node.first for node in self.sites if node.field == "body"), len(self.ids))
        # The name of a function is the last one before its parameters.
        head = next((node.first for node in self.sites if node.field == "parameters"), self.body)
        self.name = next((self.texts[at] for at in reversed(range(head)) if self.is_name[at]), "")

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
