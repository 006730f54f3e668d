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
_files: dict[str, tuple[dict[int, tuple[Any, str, str]], set[str]] | None] = {}
FOR_GOOD = ""


def holders_of(code: CodeType) -> set[str]:
    """What holds the results that this code keeps: the objects of a class, or a call of an outer function.

    A module's body keeps them `FOR_GOOD`, since it runs only for the first test that imports it.
    """
    if code.co_filename not in _files:
        _files[code.co_filename] = _survey(code.co_filename)
    if code.co_name == "<module>" or not (survey := _files[code.co_filename]):
        return {FOR_GOOD}
    functions, wrapped = survey
    if code.co_firstlineno not in functions:
        return set()
    function, in_class, in_function = functions[code.co_firstlineno]
    holders = set(_holders(function, code, in_class, in_function))
    for decorator in filter(_CACHING.search, map(ast.dump, function.decorator_list)):
        holders.add(in_class if "'cached_property'" in decorator else FOR_GOOD)
    return holders | {FOR_GOOD} if code.co_name in wrapped else holders


def _survey(path: str) -> tuple[dict[int, tuple[Any, str, str]], set[str]] | None:
    """The functions by their first line, and the names that are passed to something that caches."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(read_bytes(path))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return None
    functions = {}
    wrapped: set[str] = set()
    waiting: list[tuple[Any, str, str]] = [(tree, "", "")]  # each with the class and the function around it
    while waiting:
        node, in_class, in_function = entry = waiting.pop()
        if isinstance(node, _FUNCTIONS):
            functions[min(part.lineno for part in (node, *node.decorator_list))] = entry
            in_function = in_function or node.name
        elif isinstance(node, ast.ClassDef):
            in_class = node.name
        elif isinstance(node, ast.Call) and any(map(_CACHING.search, _path(node.func))):
            wrapped.update(_path(argument)[-1] for argument in node.args)
        waiting += [(child, in_class, in_function) for child in ast.iter_child_nodes(node)]
    return functions, wrapped


def _holders(function: Any, code: CodeType, in_class: str, in_function: str) -> Iterator[str]:
    """For each store in a place that outlives the call, or in one that the function first looks in."""
    nodes = list(function.body)
    for node in nodes:
        nodes += () if isinstance(node, _FUNCTIONS) else ast.iter_child_nodes(node)
    yield from (FOR_GOOD for node in nodes if isinstance(node, ast.Global))
    yield from (in_function for node in nodes if isinstance(node, ast.Nonlocal))
    own = {*code.co_varnames, *code.co_cellvars} - {"cls"}
    if any(isinstance(each, _FRESH) for each in (*function.args.defaults, *function.args.kw_defaults)):
        own = set()
    values = {
        target.id: node.value
        for node in nodes
        if isinstance(node, (ast.Assign, ast.AnnAssign))
        for target in getattr(node, "targets", None) or [node.target]  # type: ignore[union-attr]
        if isinstance(target, ast.Name)
    }
    looked_in = set(_looked_in(nodes))
    for place in _stored_in(nodes):
        value = values.get(place[0])
        if place[0] in code.co_freevars:
            yield in_function
        elif place[0] not in own or "__class__" in place:
            yield FOR_GOOD
        elif place in looked_in and not isinstance(value, _FRESH) and code.co_name != "__init__":
            is_alias = isinstance(value, (ast.Name, ast.Attribute)) and _path(value)[0] not in own
            if is_alias or (not in_class and any(map(_CACHING.search, place))):
                yield FOR_GOOD
            elif in_class:
                yield in_class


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
