"""Finding the functions in a file."""

import textwrap
from dataclasses import dataclass

import tree_sitter

from fixvote.source.languages import grammar, language_named


@dataclass(frozen=True)
class Function:
    name: str  # with its classes and outer functions: "Class.method"
    parameters: str  # as written, on one line; tells overloads apart
    start_line: int  # from 1, decorators included
    end_line: int
    code: str  # in the form of `Bug.code`


def find_functions(text: str, language: str) -> list[Function]:
    """Every named function in a file's text, nested ones too, in source order."""
    table, data = language_named(language), text.encode()
    found = []
    stack: list[tuple[tree_sitter.Node, tuple[str, ...]]] = [
        (tree_sitter.Parser(grammar(language)).parse(data).root_node, ())
    ]
    while stack:
        node, scope = stack.pop()
        if node.type in table.functions | table.scopes:
            scope = (*scope, _field(node, "name"))
        if node.type in table.functions:
            whole = node.parent if node.parent and node.parent.type in table.wrappers else node
            code = data[whole.start_byte - whole.start_point.column : whole.end_byte].decode()
            found.append(
                Function(
                    ".".join(scope),
                    " ".join(_field(node, "parameters").split()),
                    whole.start_point.row + 1,
                    whole.end_point.row + 1,
                    textwrap.dedent(code.replace("\r\n", "\n")),
                )
            )
        stack.extend((child, scope) for child in reversed(node.named_children))
    return found


def _field(node: tree_sitter.Node, name: str) -> str:
    child = node.child_by_field_name(name)
    return (child.text or b"").decode() if child else ""
