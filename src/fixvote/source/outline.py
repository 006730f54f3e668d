"""The statements of a file that a function can see: those at the top, and those of the classes around it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tree_sitter import Node

from fixvote.source.parsing import Syntax

# These hold statements of the scope around them.
_TRANSPARENT = re.compile(
    r"preproc_(?:if|el)|^linkage_spec|^file_scoped|^(?:if|try)_statement$|^(?:else|except)_clause$|^ERROR$"
)
_BODIES = re.compile(r"body|^block$|declaration_list$|^compound_statement$")
# These nodes lie between a declaration and its name.
_DECLARES = re.compile(
    r"declarator$|_spec(?:_list)?$|_element$|^variable_declaration$|^assignment$|^expression_statement$"
    r"|^(?:decorated|function|class)_definition$|_specifier$|^(?:pattern|expression)_list$"
)
_NAME_FIELDS = ("name", "left", "declarator", "definition", "declaration", "property")
_NAMESPACES = re.compile(r"^namespace|^mod_item$|^internal_module$")
_CLASSES = re.compile(
    r"^(?:class|struct|union|interface|enum|record|impl|trait)(?!.*constant)|class|^module$"
)

Scope = Literal["file", "class", "function"]  # a namespace counts as a file


@dataclass(frozen=True)
class Item:
    start: int
    end: int
    names: tuple[str, ...]  # what it defines
    encloses: bool  # the function is inside it
    conditional: bool  # under an `if`, a `try` or the like
    kind: str  # the type of its node
    scope: Scope
    depth: int  # the number of definitions around it


def outline(syntax: Syntax, position: int) -> list[Item]:
    """What the code at `position` can see, in source order."""
    items = []
    stack: list[tuple[Node, bool, Scope, int]] = [(syntax.root, False, "file", 0)]
    while stack:
        holder, conditional, scope, depth = stack.pop()
        for node in holder.named_children:
            start, end = syntax.offset(node.start_byte), syntax.offset(node.end_byte)
            encloses = start <= position < end
            if "comment" in node.type:
                continue
            if _BODIES.search(node.type) or node.start_byte < syntax.shift:  # or the frame of a snippet
                stack.append((node, conditional, scope, depth))
            elif _TRANSPARENT.search(node.type):
                stack.append((node, conditional or not encloses, scope, depth))
            else:
                names = tuple(names_of(node, syntax))
                items.append(Item(start, end, names, encloses, conditional, node.type, scope, depth))
                if encloses and start < position and (body := _body(node)):
                    stack.append((body, conditional, _scope(body), depth + 1))
    return sorted(items, key=lambda item: item.start)


def _scope(body: Node) -> Scope:
    kind = body.parent.type if body.parent else ""
    return "file" if _NAMESPACES.search(kind) else "class" if _CLASSES.search(kind) else "function"


def _body(node: Node) -> Node | None:
    inner = node.child_by_field_name("definition") or node.child_by_field_name("declaration") or node
    if node.type == "template_declaration":
        inner = node.named_children[-1]
    return inner.child_by_field_name("body")


def names_of(statement: Node, syntax: Syntax) -> Iterator[str]:
    """What a statement defines."""
    if statement.type.startswith(("import", "using", "package", "call", "for")):
        return
    stack = [statement]
    while stack:
        node = stack.pop()
        inner = [child for field in _NAME_FIELDS for child in node.children_by_field_name(field)]
        if node != statement and node.named_child_count == 0:
            yield syntax.text_of(node).lstrip("$#")
        elif inner:
            stack += reversed(inner)
        elif node.type.endswith(("_list", "_element", "variable_name", "reference_declarator")):
            stack += node.named_children[:1] if node.type.endswith("_element") else node.named_children[::-1]
        else:
            stack += [child for child in reversed(node.named_children) if _DECLARES.search(child.type)]
