"""A function's syntax tree, with one set of kinds for the nodes of every grammar."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from fixvote.source.languages import Language
from fixvote.source.parsing import parse_snippet

DOTS = (".", "->", "?.", "?->", "&.", "::")

_TYPES = {
    "name": "identifier variable_name instance_variable constant name shorthand_property_identifier",
    "number": "integer float number int_literal float_literal integer_literal real_literal number_literal "
    "decimal_integer_literal decimal_floating_point_literal",
    "string": "string string_literal interpreted_string_literal raw_string_literal encapsed_string "
    "template_string character_literal char_literal rune_literal",
    "boolean": "true false boolean boolean_literal",
    "null": "none null nil null_literal undefined",
    "binary": "binary binary_expression binary_operator boolean_operator comparison_operator",
    "unary": "unary unary_expression unary_operator not_operator prefix_unary_expression unary_op_expression",
    "ternary": "conditional conditional_expression ternary_expression",
    "call": "call call_expression method_invocation invocation_expression function_call_expression "
    "member_call_expression scoped_call_expression new_expression object_creation_expression",
    "member": "attribute member_expression field_access field_expression selector_expression "
    "member_access_expression",
    "index": "subscript subscript_expression array_access index_expression slice_expression "
    "element_access_expression element_reference",
    "group": "parenthesized_expression parenthesized_statements condition_clause",
    "sequence": "list tuple set array array_expression tuple_expression expression_list pattern_list "
    "tuple_pattern array_pattern initializer_list array_initializer literal_value array_creation_expression",
    "collection": "dictionary object hash list_comprehension set_comprehension dictionary_comprehension",
    "arguments": "argument_list arguments",
    "range": "slice range range_expression",
    "assignment": "assignment augmented_assignment assignment_expression augmented_assignment_expression "
    "assignment_statement compound_assignment_expr operator_assignment",
    "block": "block statement_block compound_statement statement_list body_statement then constructor_body",
}
_KINDS = {type_: kind for kind, types in _TYPES.items() for type_ in types.split()}
BLOCK_TYPES = tuple(_TYPES["block"].split())
LITERALS = ("number", "string", "boolean", "null")
_ATOMS = (*LITERALS, "name", "call", "member", "index", "group", "sequence", "collection")
_VALUES = (*_ATOMS, "binary", "unary", "ternary")
_LOGICAL = ("and", "or", "&&", "||")
_COMPARING = re.compile(r"[<>]=?|[=!]==?|is(?: not)?|(?:not )?in")
_BINDING_FIELDS = ("left", "name", "pattern", "declarator", "alias", "parameter", "parameters")
_HOLDS_TARGETS = re.compile(r"(?<!^as_)(?<!assignment_)pattern|(?:pointer|array|reference)_declarator")
_LOOP = re.compile(
    r"(?:enhanced_)?(?:for|foreach|while|until|loop|do)(?:_(?:in_|range_)?(?:statement|expression|loop|block))?"
)


@dataclass(eq=False, slots=True)
class Node:
    type: str  # the grammar's own
    kind: str  # a key of _TYPES, "label" for a name that is no variable, "token", or ""
    place: str  # the field of its parent that holds it
    start: int
    end: int
    line: int  # from 1
    text: str
    parent: "Node" = field(init=False, repr=False)  # the root is its own parent
    children: list["Node"] = field(default_factory=list, repr=False)
    is_value: bool = False  # an expression that is read, so that another could stand there

    @property
    def parts(self) -> list["Node"]:
        """The children, without punctuation and keywords."""
        return [child for child in self.children if child.kind != "token"]

    def part(self, *places: str) -> "Node | None":
        return next((child for child in self.children if child.place in places), None)

    def sibling(self, offset: int) -> "Node | None":
        siblings = self.parent.children
        place = siblings.index(self) + offset if self.parent is not self else -1
        return siblings[place] if 0 <= place < len(siblings) else None

    def ancestors(self) -> Iterator["Node"]:
        node = self
        while node.parent is not node:
            node = node.parent
            yield node

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    @property
    def operator(self) -> str:
        return " ".join(child.text for child in self.children if child.kind == "token")

    @property
    def is_logical(self) -> bool:
        return self.kind == "binary" and self.operator in _LOGICAL

    @property
    def is_comparison(self) -> bool:
        return self.kind == "binary" and bool(_COMPARING.match(self.operator))

    @property
    def is_negation(self) -> bool:
        return self.kind == "unary" and self.operator in ("not", "!")

    @property
    def is_statement(self) -> bool:
        return self.parent.kind == "block" and self.kind not in ("token", "block")

    @property
    def statement(self) -> "Node":
        return next((node for node in (self, *self.ancestors()) if node.is_statement), self)

    @property
    def is_in_loop(self) -> bool:
        return any(_LOOP.fullmatch(node.type) for node in self.ancestors())

    @property
    def is_callee(self) -> bool:
        """Whether this is what a call calls, or the last name of that."""
        if self.kind == "label" and self.parent.kind != "call" and not self.sibling(1):
            return self.parent.is_callee
        after = self.sibling(1) if self.parent.kind == "call" else None
        return bool(after and after.kind == "arguments")

    @property
    def receiver(self) -> "Node | None":
        """For the `b` of `a.b`, the `a`."""
        dot = self.sibling(-1)
        return self.sibling(-2) if dot and dot.text in DOTS else None

    @property
    def arguments(self) -> "Node | None":
        return next((child for child in self.children if child.kind == "arguments"), None)

    @property
    def callee(self) -> "Node | None":
        """For a call, the last name before its arguments."""
        node = (arguments := self.arguments) and arguments.sibling(-1)
        while node and node.children:
            node = node.children[-1]
        return node

    @property
    def operand(self) -> str:
        """The text, in brackets if an operator next to it could split it."""
        return self.text if self.kind in _ATOMS else f"({self.text})"

    @property
    def role(self) -> str:
        """What the code around a value does with it."""
        node, parent = self, self.parent
        while parent.kind == "group" or (parent.kind == "sequence" and len(parent.children) == 1):
            node, parent = parent, parent.parent
        is_python_test = parent.type == "if_clause" or (
            parent.kind == "ternary" and (before := node.sibling(-1)) and before.text == "if"
        )
        if node.place == "condition" or is_python_test:
            return "condition"
        if parent.is_logical or parent.is_negation:
            return "clause"
        if parent.kind == "binary":
            return "compared" if parent.is_comparison else "operand"
        if (after := node.sibling(1)) and (
            after.text in DOTS or (parent.kind == "index" and not node.sibling(-1))
        ):
            return "receiver"
        if parent.kind in ("index", "range") or parent.type.endswith("_argument_list"):
            return "index"
        if parent.type.startswith("return") or parent.parent.type == "return":
            return "result"
        if parent.kind == "arguments" or parent.type.endswith("argument"):
            return "argument"
        if node.is_statement and parent.parts[-1] is node:  # Rust and Ruby return a block's last value
            return "result"
        if node.is_statement or parent.type == "expression_statement":
            return "statement"
        if "parameter" in parent.type:
            return "default"
        if parent.type.startswith(("for", "enhanced_for", "range_clause")):
            return "iterated"
        return "assigned" if node.place in ("right", "value") else "item"


def nodes_of(code: str, language: Language) -> list[Node]:
    """Every node in source order, without comments, docstrings and type annotations."""
    syntax = parse_snippet(code, language)
    first_row = syntax.data.count(b"\n", 0, syntax.shift)
    root = Node("", "", "", 0, len(code), 1, code)
    root.parent = root
    nodes, stack = [], [(syntax.root, "", root)]
    while stack:
        raw, place, parent = stack.pop()
        start, end = syntax.offset(raw.start_byte), syntax.offset(raw.end_byte)
        if raw.is_extra or start == end or raw.type in ("type", "type_annotation"):
            continue
        text = code[start:end].rstrip()
        kind = _KINDS.get(
            raw.type, "label" if raw.type.endswith("identifier") and not raw.child_count else ""
        )
        line = max(1, raw.start_point.row - first_row + 1)
        node = Node(raw.type, kind if raw.is_named else "token", place, start, start + len(text), line, text)
        node.parent = parent
        parent.children.append(node)
        nodes.append(node)
        if kind == "string":  # only the code inside a string is of use
            inner = [c for c in raw.children if c.type in ("interpolation", "template_substitution")]
            stack += [(child, "", node) for child in reversed(inner)]
        elif kind not in ("name", *LITERALS) and raw.is_named:
            children = [(c, raw.field_name_for_child(n) or "", node) for n, c in enumerate(raw.children)]
            stack += reversed(children)
    for node in nodes:
        if node.kind == "string" and node.parent.type == "expression_statement":
            node.kind = node.parent.kind = "token"
        elif node.kind == "name" and _is_label(node):
            node.kind = "label"
        node.is_value = (
            node.kind in _VALUES and not node.is_callee and not is_written(node) and not _is_header(node)
        )
    return nodes


def is_written(node: Node) -> bool:
    """Whether the node is declared or assigned to here."""
    while node.parent.kind == "sequence" or _HOLDS_TARGETS.search(node.parent.type):
        node = node.parent
    parent = node.parent
    if "parameter" in parent.type or parent.type == "assignment_pattern":
        return node.place not in ("value", "default_value", "right")
    if parent.type == "foreach_statement" and not node.place:
        return parent.parts[0] is not node
    return node.place in _BINDING_FIELDS and parent.kind != "binary"


def _is_label(node: Node) -> bool:
    parent = node.parent
    is_title = node.place in ("name", "declarator") and parent.part("parameters") is not None
    is_keyword = node.place == "name" and parent.type.endswith("argument")
    return is_title or is_keyword or node.place in ("type", "macro") or node.receiver is not None


def _is_header(node: Node) -> bool:
    """The brackets of `if (a)` are part of the statement, and a lone item is no list."""
    is_required = node.kind == "group" and node.place == "condition"
    return is_required or (node.kind == "sequence" and len(node.children) == 1)
