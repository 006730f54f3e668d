"""Python. This interpreter's own parser and library tell what tree-sitter cannot."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import takewhile
from typing import Any

from fixvote.source.languages.common import DOUBLE, HASH_COMMENT, SINGLE, TRIPLE
from fixvote.source.languages.language import Dialect, File, Language
from fixvote.support.newer_python import F_STRING
from fixvote.support.python_errors import errors_in
from fixvote.support.python_syntax import first_error, first_newer_line, python_tree

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_QUOTED = "|".join((TRIPLE, TRIPLE.replace('"', "'"), DOUBLE, SINGLE))
_COMMON_TYPES = (str, list, dict, set, bytes, int, float)
_COMMON_MODULES = (
    "collections.abc collections typing dataclasses pathlib functools itertools datetime decimal enum math"
)


def _split_import(statement: str) -> Iterator[tuple[str, str | None]]:
    tree = python_tree(statement, exact=True)
    for node in tree.body if tree else ():
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_from = isinstance(node, ast.ImportFrom)
            source = ast.unparse(node).partition(" import ")[0] + " " if is_from else ""
            for alias in node.names:
                yield f"{source}import {ast.unparse(alias)}", None if alias.name == "*" else _bound_by(alias)


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _library_imports(name: str, has_members: bool) -> Iterator[str]:
    if has_members and name in sys.stdlib_module_names:
        yield f"import {name}"
    for module in map(import_module, _COMMON_MODULES.split()):
        if name in getattr(module, "__all__", dir(module)):
            yield f"from {module.__name__} import {name}"


def _import_from(name: str, home: File, _: File) -> str | None:
    if not re.search(rf"(?m)^(?:(?:async )?def |class )?{re.escape(name)} *[(:=]", home.text):
        return None
    packages = list(takewhile(lambda folder: (folder / "__init__.py").exists(), home.path.parents))
    parts = [*(package.name for package in reversed(packages)), home.path.stem]
    return f"from {'.'.join(parts).removesuffix('.__init__')} import {name}"


def _normal_form(code: str) -> str | None:
    if not (tree := python_tree(code, exact=True)):
        return None
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS) and ast.get_docstring(node, clean=False) is not None:
            node.body = node.body[1:] or [ast.Pass()]
        elif isinstance(node, ast.Constant):
            node.kind = None
    try:
        return ast.unparse(tree)
    except (RecursionError, ValueError):
        return None


def _meaning(code: str) -> list[object] | None:
    """The tree, flattened, without docstrings and type hints."""
    if not (tree := python_tree(code, exact=True)):
        return None
    flat: list[object] = []
    stack: list[Any] = [tree]
    while stack:
        node = stack.pop()
        kind = type(node)
        if kind is ast.Name:
            flat.append(node.id)
        elif kind is list:
            flat.append(kind)
            stack += node
        elif kind is ast.Constant:
            flat.append(repr(node.value))  # `repr` tells 1, 1.0 and True apart
        elif kind is ast.AnnAssign:
            stack += [ast.Assign([node.target], node.value)] if node.value else []
        elif kind is ast.Call and len(node.args) == 2 and "cast" in vars(node.func).values():
            stack.append(node.args[1])
        elif kind is not ast.Pass and not (kind is ast.Expr and type(node.value) is ast.Constant):
            flat.append(kind if isinstance(node, ast.AST) else node)
            stack += [getattr(node, name) for name in _meaningful_fields(getattr(node, "_fields", ()))]
    return flat


@cache
def _meaningful_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name not in ("annotation", "returns", "type_comment", "ctx")]


def _names_in_scope(text: str, line: int) -> set[str] | None:
    """The names that a module uses or defines, apart from those inside definitions that lack this line."""
    if not (tree := python_tree(text)):
        return None
    found = set(dir(builtins))
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        found.update(_names(node))
        if isinstance(node, _DEFINITIONS):
            first = min(part.lineno for part in (node, *node.decorator_list))
            if not first <= line <= (node.end_lineno or line):
                continue
        waiting.extend(ast.iter_child_nodes(node))
    return found


def _free_names(code: str) -> set[str] | None:
    if not (tree := python_tree(code)):
        return None
    binding = (node for node in ast.walk(tree) if not isinstance(getattr(node, "ctx", None), ast.Load))
    defined = {name for node in binding for name in _names(node)}
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - defined


def _names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.alias):
        yield _bound_by(node)
    elif not isinstance(node, ast.keyword):
        yield from filter(None, (getattr(node, field, None) for field in ("id", "arg", "name")))


LANGUAGE = Language(
    "python",
    ".py .pyi .pyw",
    ("tree_sitter_python:language",),
    "(function_definition) @function (class_definition) @scope",
    strings=f"{F_STRING}|(?:[rRbBuUfFtT]{{1,2}})?(?:{_QUOTED})",
    keywords="False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while with yield",
    imports=r"import\s|from\s+\S+\s+import\b",
    binders="assignment.left for_statement.left for_in_clause.left named_expression.name as_pattern.alias "
    "lambda_parameters",
    dialect=Dialect(
        *("None", "True", "False", "not ", "and", "or", "{} is None", "{} is not None"),
        if_="if {}:",
        elif_="elif",
        end_if="",
        end="",
        own="self.",
        fallback="or",
        lookup="{}.get({})",
        keyword="=",
        await_="await {}",
        throw="raise {}({})",
        catch_both="({}, {})",
        is_type="isinstance({}, {})",
        choice="{0} if {1} else {2}",
        at_least_zero="max(0, {})",
        format_prefix="f",
        among={"==": "{} in {}", "!=": "{} not in {}"},
        member_or_null='getattr({}, "{}", None)',
        rare_operators=("is", "is not", "//", "**"),
        options={
            "sorted": "reverse=True",
            "sort": "reverse=True",
            "enumerate": "start=1",
            "max": "default=0",
            "min": "default=0",
        },
        pattern_flags="re.IGNORECASE re.MULTILINE re.DOTALL re.ASCII",
        method_decorators="@property @classmethod @staticmethod",
        handler="except",
        empties='"" 0 [] {} ()',
        calls="str({}) int({}) float({}) bool({}) list({}) tuple({}) set({}) dict({}) len({}) abs({}) "
        "sorted({}) reversed({}) round({}) sum({}) repr({}) enumerate({}) {}.strip() {}.rstrip() {}.lower() "
        "{}.upper() {}.copy() {}.items() {}.values() {}.split() {}.encode() {}.decode() {}[0] {}[1:] {}[:-1] "
        "{}[::-1] ({},) [{}] {}.encode('utf-8') {}.decode('utf-8')",
        errors="ValueError TypeError KeyError IndexError AttributeError OverflowError OSError RuntimeError",
    ),
    tripwire="raise AssertionError('%(mark)s')",
    aliases="py python3",
    declares_encoding=True,
    comments=HASH_COMMENT,
    operators="** **= // //= << <<= >> >>= -> := @= ...",
    blocks="indentation",
    either_quote=True,
    has_docstrings=True,
    comma_makes_tuple=True,
    anonymous="(lambda)",
    labels="attribute.attribute keyword_argument.name",
    wrappers="decorated_definition",
    has_static_types=False,
    blank_lines=2,
    builtins=tuple(dir(builtins)),
    builtin_members=tuple(name for kind in _COMMON_TYPES for name in dir(kind)),
    standard_modules=sys.stdlib_module_names,
    outer_variables=r"(?m)^[ \t]*(?:global|nonlocal) ([\w, ]*)",
    explicit_scopes=True,
    split_import=_split_import,
    is_standard_import=lambda statement: statement.split()[1].partition(".")[0] in sys.stdlib_module_names,
    library_imports=_library_imports,
    import_from=_import_from,
    first_error=first_error,
    first_newer_line=first_newer_line,
    normal_form=_normal_form,
    meaning=_meaning,
    names_in_scope=_names_in_scope,
    free_names=_free_names,
    errors_in=errors_in,
    build="none",
    is_traced=True,
    mark_on_disk="__import__('posix').mkdir(%(path)a)",  # tests mock `os`, and not `posix` below it
)
