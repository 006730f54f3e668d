"""Finding the statements outside functions: constants, fields, and the code that runs as a file loads."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tree_sitter import Node

from fixvote.source.files import SourceFile
from fixvote.source.functions import (
    Function,
    definitions_of,
    find_functions,
    function_of,
    outermost,
    parse_file,
)
from fixvote.source.imports import is_import
from fixvote.source.languages import language_named
from fixvote.source.outline import names_of
from fixvote.source.parsing import Syntax, TooTangled, parse_snippet

# The children of these are statements.
_LISTS = re.compile(r"body|block$|declaration_list$|^compound_statement$|^preproc_(?:if|el)|^file_scoped")
# Like classes, these only group statements and are not targets themselves.
_GROUPS = re.compile(
    r"^(?:file_scoped_)?namespace_d|^preproc_(?:if|el)|^linkage_spec|^singleton_class$|^ERROR$"
    r"|^enum_body_declarations$|^body_statement$|^block_body$"
)
_NOT_CODE = re.compile(r"^(?:package_|php_|text|access_specifier|empty_|hash_bang|shebang)")
_CONDITIONAL = re.compile(r"^(?:if|try)_statement$|^(?:else|elif|except|finally)_clause$|^block$")


def statements_in(file: SourceFile) -> list[Function]:
    """A file's named definitions that are not functions, at its top and in its classes, in source order."""
    return [statement for statement in statements_of(parse_file(file)) if statement.defines]


def innermost(functions: Sequence[Function], line: int) -> Function | None:
    """The innermost function that holds a line. If several begin on the same line, the first wins."""
    holding = [f for f in functions if f.start_line <= line <= f.end_line]
    return max(holding, key=lambda f: f.start_line, default=None)


def find_statements(text: str, language: str) -> list[Function]:
    """The statements of any text: a whole file, or a field without its class."""
    return statements_of(parse_snippet(text, language_named(language)))


@lru_cache(maxsize=64)
def as_statement(code: str, language: str) -> Function | None:
    """The code as one statement, or None if it is a function or a fragment."""
    try:
        if any(f.start == 0 and f.end >= len(code.rstrip(";")) for f in find_functions(code, language)):
            return None
        return next((s for s in find_statements(code, language) if s.code == code), None)
    except TooTangled:
        return None


def statements_of(syntax: Syntax) -> list[Function]:
    """Every statement outside functions. If one holds functions, its inner statements are listed too."""
    language, definitions = syntax.language, list(definitions_of(syntax))
    scopes = {node: name for node, name, _ in definitions}
    functions = {outermost(node, language) for node, _, is_function in definitions if is_function}
    starts = [node.start_byte for node, _, is_function in definitions if is_function]

    def holds_functions(node: Node) -> bool:
        return bisect_left(starts, node.start_byte) < bisect_left(starts, node.end_byte)

    classes = {
        outermost(node, language)
        for node in scopes
        if node.child_by_field_name("body") and (node.type != "enum_declaration" or holds_functions(node))
    }
    found, stack = [], [(syntax.root, "")]
    while stack:
        holder, owner = stack.pop()
        is_list = holder == syntax.root or _LISTS.search(holder.type)
        heads = [holder.child_by_field_name(field) for field in ("name", "condition", "parameters")]
        for node in holder.named_children:
            if node in functions or node in heads or (node.is_extra and not node.is_error):
                continue
            is_frame = node.start_byte < syntax.shift
            if is_list and not is_frame and node not in classes and not _GROUPS.search(node.type):
                if _is_code(node, syntax):
                    found.append(_statement(node, owner, syntax, whole=not holds_functions(node)))
                if not holds_functions(node):
                    continue
            stack.append((node, scopes.get(node, owner)))
    return sorted(found, key=lambda statement: (statement.start, -statement.end))


def _is_code(node: Node, syntax: Syntax) -> bool:
    is_docstring = node.named_child_count == 1 and node.named_children[0].type == "string"
    return not (
        _NOT_CODE.search(node.type)
        or node.type in syntax.language.leaders.split()
        or (node.type == "expression_statement" and is_docstring)
        or (node.type != "block" and is_import(syntax.text_of(node), syntax.language))
    )


def _statement(node: Node, owner: str, syntax: Syntax, *, whole: bool) -> Function:
    found = function_of(node, "", syntax)
    # Some grammars put the semicolon of a field or a type outside the statement's node.
    after = node.next_sibling if syntax.language.dialect.end else None
    if after and after.type == ";" and syntax.text.startswith(";", found.end):
        found = replace(found, code=found.code + ";", end=found.end + 1)
    is_named = whole or not _CONDITIONAL.search(node.type)
    defines = tuple(dict.fromkeys(_defined(node, syntax))) if is_named else ()
    name = defines[0] if defines else f"<line {found.start_line}>"
    return replace(
        found, name=f"{owner}.{name}" if owner else name, parameters="", is_statement=True, defines=defines
    )


def _defined(node: Node, syntax: Syntax) -> list[str]:
    """The names that a statement defines. An `if` or `try` counts if all its branches are definitions."""
    if _CONDITIONAL.search(node.type):
        parts = [p for p in node.named_children if p.type.endswith(("statement", "clause", "block"))]
        names = [_defined(part, syntax) for part in parts if _is_code(part, syntax)]
        return [name for some in names for name in some] if all(names) else []
    declarator = node.child_by_field_name("declarator")
    while declarator and declarator.type == "pointer_declarator":
        declarator = declarator.child_by_field_name("declarator")
    if "signature" in node.type or (declarator and declarator.type == "function_declarator"):
        return []
    return [name for name in names_of(node, syntax) if name != ","]
