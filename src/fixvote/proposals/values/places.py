"""The expressions of a Python function that another might replace, and making the function visit them."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from fixvote.support.python_syntax import python_tree

_MOST_SITES, _MOST_PLACES = 16, 8  # of a function, and of a site
_HOLE = "fixvote_value"
_PURE = re.compile(r"is\w+|hasattr|len|min|max|abs|int|float|str|bool|.*\.(get|\w+swith|lower|upper|strip)")
_OPERANDS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)
# Their parts run only sometimes, or in a scope of their own.
_BRANCHING = (ast.BoolOp, ast.IfExp, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# These have no meaning outside their function's own code.
_BOUND = re.compile(r"\b(await|yield|super)\b|:=|\b__\w*[^_\W]\b")
_NO_VALUES = ("annotation", "returns", "decorator_list", "type_params", "pattern", "defaults", "kw_defaults")
# To read an iterator would leave it empty for the other expressions.
_ITEMS = "(lambda v: v if hasattr(v, '__next__') else [*__import__('itertools').islice(v, 30)])"


@dataclass(frozen=True)
class Place:
    start: int
    end: int
    rank: int  # of its line, from 1
    operand: str  # its text
    may_go: bool  # a call is the user's work, and is only built on
    may_grow: bool  # a literal is only replaced
    owner: str  # the text of the object whose attribute it is, if it is one
    context: str  # a function of its value, which gives all that the code around it makes of that value


@dataclass(frozen=True)
class Site:
    """An expression whose places all run when it does."""

    start: int
    end: int
    places: Sequence[Place]


def sites_of(code: str, lines: Sequence[int]) -> list[Site]:
    """Those on these lines, which count from 1 within the function and are likeliest first."""
    if not (tree := python_tree(code, exact=True)):
        return []
    reader, sites = _Reader(code, tree, lines), []
    for root in _roots(tree):
        if places := sorted(reader.places(root), key=lambda place: (place.rank, place.end - place.start)):
            sites.append(Site(*reader.span(root), places[:_MOST_PLACES]))
    return sorted(sites, key=lambda site: site.places[0].rank)[:_MOST_SITES]


def visiting(code: str, sites: Sequence[Site]) -> str:
    """The function, behaving as before. Each visit names its site by its index."""
    insertions = []  # where two meet, brackets nest
    for index, site in enumerate(sites):
        call = f"(__import__('fixvote_alternatives').visit({index}) or ("
        insertions += [(site.start, -site.end, call), (site.end, 0, "))")]
    for position, _, text in sorted(insertions, reverse=True):
        code = code[:position] + text + code[position:]
    return code


class _Reader:
    def __init__(self, code: str, tree: ast.AST, likeliest: Sequence[int]) -> None:
        self._code, self._lines, self._likeliest = code, code.split("\n"), likeliest
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def span(self, node: ast.expr) -> tuple[int, int]:
        def position(line: int, size: int | None) -> int:  # Python counts columns in bytes
            return self._starts[line - 1] + len(self._lines[line - 1].encode()[:size].decode(errors="ignore"))

        return position(node.lineno, node.col_offset), position(node.end_lineno or 0, node.end_col_offset)

    def places(self, node: ast.AST) -> Iterator[Place]:
        parent = self._parents[node]
        is_used = not isinstance(parent, ast.Expr | ast.JoinedStr) and getattr(parent, "func", 0) is not node
        if isinstance(node, (*_OPERANDS, ast.Constant)) and is_used and node.lineno in self._likeliest:
            text, rank = ast.unparse(node), self._likeliest.index(node.lineno) + 1
            is_member = isinstance(node, ast.Attribute) and isinstance(node.value, _OPERANDS)
            if text not in ("self", "cls") and not _BOUND.search(text):
                owner = text.rpartition(".")[0] if is_member else ""
                may_go, may_grow = (
                    "(" not in text or isinstance(node, ast.Constant),
                    isinstance(node, _OPERANDS),
                )
                yield Place(*self.span(node), rank, text, may_go, may_grow, owner, self._context(node))
        for child in _children(node) if not isinstance(node, _BRANCHING) else ():
            yield from self.places(child)

    def _context(self, node: ast.expr) -> str:
        """The largest expression around the node that is safe to evaluate again and again."""
        outer, reading = node, ""
        while isinstance(parent := self._parents[outer], ast.expr) and _is_value(parent):
            if not _is_pure(parent, node):
                break
            outer = parent
        (start, end), (first, last) = self.span(node), self.span(outer)
        while isinstance(parent, ast.BoolOp):
            outer, parent = parent, self._parents[parent]
        if outer in (getattr(parent, "test", None), *getattr(parent, "ifs", ())):
            reading = "bool"
        elif outer is getattr(parent, "iter", None):
            reading = _ITEMS
        elif isinstance(getattr(parent, "ctx", None), ast.Store) and outer is getattr(parent, "value", None):
            reading = "id"  # two containers that are equal still differ as targets of an assignment
        return f"lambda {_HOLE}: {reading}(({self._code[first:start]} {_HOLE} {self._code[end:last]}))"


def _roots(node: ast.AST, is_inside: bool = False) -> Iterator[ast.expr]:
    """A call in an f-string could clash with its quotes, so no site begins in one."""
    is_inside = is_inside and not isinstance(node, _BRANCHING)
    for child in _children(node) if not isinstance(node, ast.JoinedStr) else ():
        if not is_inside and isinstance(child, ast.expr) and _is_value(child):
            yield child
        yield from _roots(child, is_inside or _is_value(child))


def _children(node: ast.AST) -> Iterator[ast.AST]:
    fields = (value for field, value in ast.iter_fields(node) if field not in _NO_VALUES)
    parts = (part for value in fields for part in (value if isinstance(value, list) else [value]))
    return (part for part in parts if isinstance(part, ast.AST))


def _is_value(node: ast.AST) -> bool:
    """Whether it can stand in brackets of its own."""
    is_read = isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    is_slice = any(isinstance(each, ast.Slice) for each in (node, *getattr(node, "elts", ())))
    return is_read and not is_slice and not isinstance(node, ast.Starred)


def _is_pure(node: ast.AST, hole: ast.AST) -> bool:
    is_impure = isinstance(node, (*_BRANCHING, ast.Await, ast.Yield, ast.YieldFrom, ast.NamedExpr))
    is_impure |= isinstance(node, ast.Call) and not _PURE.fullmatch(ast.unparse(node.func))
    is_impure |= isinstance(node, ast.FormattedValue)  # its text cannot stand alone
    return node is hole or (not is_impure and all(_is_pure(child, hole) for child in _children(node)))
