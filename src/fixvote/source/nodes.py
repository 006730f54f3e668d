"""The node of a function's syntax tree, with one set of kinds and roles for every grammar."""

import re
from collections.abc import Iterator
from functools import lru_cache
from zlib import crc32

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
KINDS = {type_: kind for kind, types in _TYPES.items() for type_ in types.split()}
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


@lru_cache(maxsize=1 << 16)
def token_id(text: str) -> int:
    """A hash that is the same in every process, unlike Python's hash of a string."""
    return hash((crc32(text.encode(errors="replace")), len(text)))


class Node:
    __slots__ = (
        "children", "end", "field", "first", "index", "is_value", "kind", "line", "named", "number",
        "parent", "parts_id", "past", "place_id", "shape_id", "start", "text", "text_id", "type", "type_id",
    )  # fmt: skip

    # Only a tree of expressions sets these six, which would slow the learning from a large pool.
    start: int  # in characters of the function
    end: int
    line: int  # from 1
    text: str
    kind: str  # a key of _TYPES, "label" for a name that is no variable, "token", or ""
    is_value: bool  # an expression that is read, so that another could stand there

    def __init__(self, type_: str, named: bool, field: str, first: int) -> None:
        self.type, self.named = type_, named  # as the grammar has them
        self.field = field  # of its parent, that holds it
        self.parent, self.index = self, 0  # the root is its own parent
        self.children: list[Node] = []
        self.first = self.past = first  # its first token, and the one after its last
        self.number = -1  # among the tree's sites
        # Hashes: of its type, its children's types, its code with names and literals blanked, and its code.
        self.type_id = self.parts_id = self.shape_id = self.text_id = token_id(type_)
        self.place_id = 0  # of its parent's type and its field

    def adopt(self, children: list["Node"]) -> None:
        self.children, self.first, self.past = children, children[0].first, children[-1].past
        for index, child in enumerate(children):
            child.parent, child.index, child.place_id = self, index, self.type_id ^ token_id(child.field)
        self.parts_id = hash(tuple([child.type_id for child in children]))
        self.shape_id = hash((self.type_id, *[child.shape_id for child in children]))
        self.text_id = hash((self.type_id, *[child.text_id for child in children]))

    def classify(self) -> None:
        """Corrects the kind that its type gave it, by what stands around it."""
        if self.kind == "string" and self.parent.type == "expression_statement":  # a docstring
            self.kind = self.parent.kind = "token"
        elif self.kind == "name" and self._is_label():
            self.kind = "label"
        self.is_value = self.kind in _VALUES and not (self.is_callee or self.is_written or self._is_header())

    @property
    def is_written(self) -> bool:
        """Whether it is declared or assigned to here."""
        node = self
        while node.parent.kind == "sequence" or _HOLDS_TARGETS.search(node.parent.type):
            node = node.parent
        parent = node.parent
        if "parameter" in parent.type or parent.type == "assignment_pattern":
            return node.field not in ("value", "default_value", "right")
        if parent.type == "foreach_statement" and not node.field:
            return parent.parts[0] is not node
        return node.field in _BINDING_FIELDS and parent.kind != "binary"

    def _is_header(self) -> bool:
        """The brackets of `if (a)` are part of the statement, and a lone item is no list."""
        is_required = self.kind == "group" and self.field == "condition"
        return is_required or (self.kind == "sequence" and len(self.children) == 1)

    def _is_label(self) -> bool:
        is_title = self.field in ("name", "declarator") and self.parent.part("parameters") is not None
        is_keyword = self.field == "name" and self.parent.type.endswith("argument")
        return is_title or is_keyword or self.field in ("type", "macro") or self.receiver is not None

    @property
    def parts(self) -> list["Node"]:
        """The children, without punctuation and keywords."""
        return [child for child in self.children if child.kind != "token"]

    def part(self, field: str) -> "Node | None":
        return next((child for child in self.children if child.field == field), None)

    def sibling(self, offset: int) -> "Node | None":
        siblings = self.parent.children if self.parent is not self else []
        return siblings[self.index + offset] if 0 <= self.index + offset < len(siblings) else None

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
        follows_if = parent.type == "if_clause" or (
            parent.kind == "ternary" and (before := node.sibling(-1)) and before.text == "if"
        )
        if node.field == "condition" or follows_if:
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
        return "assigned" if node.field in ("right", "value") else "item"
