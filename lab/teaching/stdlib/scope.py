"""One function's syntax tree, with its text and the names that it might use."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

_UNTOUCHED = (ast.JoinedStr, ast.Assert, ast.arguments, ast.pattern)


class Scope:
    def __init__(self, code: str, peers: defaultdict[tuple[str, bool], set[str]]) -> None:
        """The code must be ASCII, as `ast` counts bytes. The functions of a class share and fill `peers`."""
        self.code, self.tree, self._peers = code, ast.parse(code).body[0], peers
        assert isinstance(self.tree, ast.FunctionDef | ast.AsyncFunctionDef)
        self._line_starts = [0, 0, *accumulate(len(line) + 1 for line in code.split("\n"))]
        self._parents: dict[ast.AST, ast.AST] = {}
        self.nodes = [node for statement in self.tree.body for node in self._walk(statement, self.tree)]
        self.constants = {self.text(node) for node in self.nodes if isinstance(node, ast.Constant)}
        self._bound = [(0, node.arg) for node in ast.walk(self.tree.args) if isinstance(node, ast.arg)]
        for node in self.nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._bound.append((node.lineno, node.id))
            elif isinstance(node, ast.Name | ast.Attribute):
                self.peers(node).add(self.text(node).rpartition(".")[2])

    def _walk(self, node: ast.AST, parent: ast.AST) -> Iterator[ast.AST]:
        if not isinstance(node, _UNTOUCHED):
            self._parents[node] = parent
            if hasattr(node, "lineno"):
                yield node
            for child in ast.iter_child_nodes(node):
                yield from self._walk(child, node)

    def parent(self, node: ast.AST) -> ast.AST:
        return self._parents[node]

    def span(self, node: ast.AST) -> tuple[int, int]:
        starts = self._line_starts
        return starts[node.lineno] + node.col_offset, starts[node.end_lineno] + node.end_col_offset

    def text(self, node: ast.AST) -> str:
        return self.code[slice(*self.span(node))]

    def operand(self, node: ast.AST) -> str:
        """A node's text, fit to stand beside `and` or `or`."""
        is_loose = isinstance(node, ast.BoolOp | ast.IfExp | ast.NamedExpr)
        return f"({self.text(node)})" if is_loose else self.text(node)

    def without(self, node: ast.AST, before: ast.AST, part: ast.AST) -> str:
        """A node's text without a part, and without what joins it to the part before."""
        start, end = self.span(node)
        return self.code[start : self.span(before)[1]] + self.code[self.span(part)[1] : end]

    def is_called(self, node: ast.AST) -> bool:
        return getattr(self.parent(node), "func", None) is node

    def is_condition(self, node: ast.AST) -> bool:
        parent = self.parent(node)
        if isinstance(parent, ast.BoolOp | ast.UnaryOp):
            return self.is_condition(parent)
        return getattr(parent, "test", None) is node or node in getattr(parent, "ifs", ())

    def variables_before(self, node: ast.AST) -> set[str]:
        return {name for line, name in self._bound if line < node.lineno}

    def peers(self, node: ast.Name | ast.Attribute) -> set[str]:
        """The names that are used as this one is: on the same owner, and called or not."""
        return self._peers[self.text(node).rpartition(".")[0], self.is_called(node)]
