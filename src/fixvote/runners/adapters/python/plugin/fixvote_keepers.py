"""Which code may keep what it computes, so that a later test uses the result and never makes the call."""

from __future__ import annotations

import ast
import re
import warnings

from fixvote_records import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

_CACHING = re.compile("cache|memo|lazy|once|singleton|reify", re.IGNORECASE)
_ADDING = {"setdefault", "update", "append", "appendleft", "add", "extend", "insert", "put", "set"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_FRESH = (ast.Dict, ast.List, ast.Set, ast.DictComp, ast.ListComp, ast.SetComp)
_files: dict[str, tuple[dict[int, Any], set[str]] | None] = {}


def is_keeper(code: CodeType) -> bool:
    """A module's body is one, since it runs only for the first test that imports it."""
    if code.co_filename not in _files:
        _files[code.co_filename] = _survey(code.co_filename)
    if code.co_name == "<module>" or not (survey := _files[code.co_filename]):
        return True
    functions, wrapped = survey
    if not (function := functions.get(code.co_firstlineno)):
        return False
    is_cached = any(_CACHING.search(ast.dump(each)) for each in function.decorator_list)
    return is_cached or code.co_name in wrapped or _stores(function, code)


def _survey(path: str) -> tuple[dict[int, Any], set[str]] | None:
    """The functions by their first line, and the names that are passed to something that caches."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(read_bytes(path))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None
    functions: dict[int, Any] = {}
    wrapped: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, _FUNCTIONS):
            functions[min(part.lineno for part in (node, *node.decorator_list))] = node
        elif isinstance(node, ast.Call) and any(map(_CACHING.search, _path(node.func))):
            wrapped.update(_path(argument)[-1] for argument in node.args)
    return functions, wrapped


def _stores(function: Any, code: CodeType) -> bool:
    """Whether it stores in a place that outlives any object, or in one that it first looks in."""
    nodes = list(ast.walk(function))
    if any(isinstance(node, (ast.Global, ast.Nonlocal)) for node in nodes):
        return True
    own = {*code.co_varnames, *code.co_cellvars} - {"cls"}
    if any(isinstance(each, _FRESH) for each in (*function.args.defaults, *function.args.kw_defaults)):
        own = set()
    fresh = {
        _path(target)[0]
        for node in nodes
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and isinstance(node.value, _FRESH)
        for target in getattr(node, "targets", None) or [node.target]  # type: ignore[union-attr]
        if isinstance(target, ast.Name)
    }
    looked_in = set(_looked_in(nodes))
    return any(
        place[0] not in own or "__class__" in place or (place[0] not in fresh and place in looked_in)
        for place in _stored_in(nodes)
    )


def _stored_in(nodes: list[Any]) -> Iterator[tuple[str, ...]]:
    for node in nodes:
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            yield _path(node)
        elif isinstance(node, ast.Call) and (called := _path(node.func))[-1] in _ADDING and called[1:]:
            yield called[:-1]
        elif isinstance(node, ast.Call) and _path(node.func)[-1] in ("setattr", "__setattr__") and node.args:
            yield _path(node.args[0])


def _looked_in(nodes: list[Any]) -> Iterator[tuple[str, ...]]:
    for node in nodes:
        if isinstance(node, (ast.If, ast.IfExp)):
            yield from map(_path, ast.walk(node.test))
        elif isinstance(node, ast.BoolOp):
            yield from map(_path, node.values)
        elif isinstance(node, ast.Try):
            yield from (_path(getattr(statement, "value", None)) for statement in node.body)
        elif isinstance(node, ast.Call) and (called := _path(node.func))[-1] in ("get", "setdefault"):
            yield called[:-1]
        elif isinstance(node, ast.Call) and called[-1] in ("getattr", "hasattr") and node.args[1:]:
            yield _path(node.args[0])
            yield (*_path(node.args[0]), str(getattr(node.args[1], "value", "")))
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Attribute):
            yield _path(node.value)


def _path(node: Any) -> tuple[str, ...]:
    """The names in `a.b[0].c()`."""
    if isinstance(node, ast.Attribute):
        return (*_path(node.value), node.attr)
    if isinstance(node, (ast.Subscript, ast.Call)):
        return _path(node.value if isinstance(node, ast.Subscript) else node.func)
    return (node.id if isinstance(node, ast.Name) else "",)
