"""A Python file as checksums: of each function's body, and of all the rest, which runs on import."""

import ast
import builtins
import hashlib
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import decode_source

from fixvote.support.python_syntax import python_tree

Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Outline:
    statements: Sequence[str]  # those at the top, less the bodies of functions
    idle: Sequence[str]  # those of them that only bind a name which the file would otherwise lack
    bodies: dict[str, str]  # by name; an inner function is a part of the outer one
    spans: Sequence[tuple[int, int, str]]

    @staticmethod
    def of(data: bytes) -> "Outline | None":
        try:
            text = decode_source(data)
        except (SyntaxError, ValueError):
            return None
        if not (tree := python_tree(text, exact=True)):
            return None
        lines, spans = text.split("\n"), []
        bodies: dict[str, str] = {}
        for name, function in _functions(tree, ""):
            first = min(part.lineno for part in (function, *function.decorator_list))
            last = function.end_lineno or first
            spans.append((first, last, name))
            bodies[name] = checksum("\n".join([bodies.get(name, ""), *lines[first - 1 : last]]).encode())
            function.body = []
        for owner in (node for node in tree.body if isinstance(node, ast.ClassDef)):
            owner.body = [each for each in owner.body if not _is_plain_test(each)]
        statements = [checksum(ast.dump(statement).encode()) for statement in tree.body]
        bound = Counter(name for statement in tree.body for name in _names_bound(statement))
        is_idle = (
            _does_nothing(each) and "*" not in bound and all(_is_new(n, bound) for n in _names_bound(each))
            for each in tree.body
        )
        return Outline(
            statements, [s for s, idle in zip(statements, is_idle, strict=True) if idle], bodies, spans
        )

    def function_at(self, line: int) -> str | None:
        return next((name for first, last, name in self.spans if first <= line <= last), None)

    def loads_like(self, earlier: "Outline") -> bool:
        """Whether importing this version does what importing the earlier one did, for the earlier callers."""
        added = set(self.idle) - set(earlier.statements)
        return [each for each in self.statements if each not in added] == list(earlier.statements)


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _functions(parent: ast.AST, owner: str) -> Iterator[tuple[str, Definition]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Definition):
            yield owner + node.name, node
        elif not isinstance(node, ast.expr):
            yield from _functions(node, f"{owner}{node.name}." if isinstance(node, ast.ClassDef) else owner)


def _names_bound(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, Definition | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0]
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _is_new(name: str, bound: Counter[str]) -> bool:
    # Python looks for some functions by name, and so do the test tools.
    is_looked_for = re.match(r"(?i)__|pytest_|set_?up|tear_?down|load_tests", name)
    return bound[name] == 1 and not hasattr(builtins, name) and not is_looked_for


def _is_plain_test(statement: ast.stmt) -> bool:
    """Adding one to a class changes nothing for the other tests."""
    return (
        isinstance(statement, Definition) and statement.name.startswith("test_") and _does_nothing(statement)
    )


def _does_nothing(statement: ast.stmt) -> bool:
    if isinstance(statement, Definition):
        return not statement.decorator_list and not any(isinstance(n, ast.Call) for n in ast.walk(statement))
    if isinstance(statement, ast.Import):
        return all(alias.name in sys.stdlib_module_names for alias in statement.names)
    is_absolute = isinstance(statement, ast.ImportFrom) and not statement.level
    return is_absolute and getattr(statement, "module", "") in sys.stdlib_module_names - {"__future__"}
