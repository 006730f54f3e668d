"""Finding the functions in a file or a snippet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from tree_sitter import Node, Query, QueryCursor

from fixvote.errors import BadInput
from fixvote.source.components import is_component, script_suffix, scripts_only
from fixvote.source.files import MAX_DEPTH, SourceFile
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.languages import Language, language_named
from fixvote.source.parsing import Syntax, TooTangled, count_errors, load_grammar, parse, readings

_ANGLE_OR_SQUARE = r"<[^<>]*>|\[[^\[\]]*\]"


@dataclass(frozen=True)
class Function:
    """A part of a file that can be repaired: a function, or a statement outside all functions."""

    name: str  # with its classes and outer functions: "Class.method"
    parameters: str  # as written, on one line, to tell overloads apart
    start_line: int  # from 1, decorators included
    end_line: int
    code: str  # in the form of `Bug.code`
    start: int = 0  # in characters of the text, from its first token to its last
    end: int = 0
    is_statement: bool = False  # a statement takes the first name that it defines, or one like "<line 12>"
    defines: tuple[str, ...] = ()  # every name that a statement defines, without its owner

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def bare_name(self) -> str:
        return self.name.rpartition(".")[2]


def functions_in(file: SourceFile) -> list[Function]:
    """Every named function in a file, nested ones too, in source order."""
    return functions_of(parse_file(file))


def find_functions(text: str, language: str) -> list[Function]:
    """The functions in any text, such as a whole file or a method without its class."""
    best: tuple[tuple[bool, int], list[Function]] | None = None
    for syntax in readings(text, language_named(language)):
        found = functions_of(syntax)
        if found and not syntax.root.has_error:
            return found
        damage = (not found, count_errors(syntax.root))
        if best is None or damage < best[0]:
            best = damage, found
    return best[1] if best else []


def parse_file(file: SourceFile) -> Syntax:
    language = language_named(file.language)
    text, top, suffix = file.text, 0, file.path.suffix.lower()
    if is_component(file.path):
        (text, top), suffix = scripts_only(file.text), script_suffix(file.text)
    grammar = language.file_grammars.get(suffix, language.grammars[0])
    try:
        return replace(parse(text, language, grammar), top=top)
    except TooTangled as error:
        raise BadInput(f"{file.path}: {error}") from None


def functions_of(syntax: Syntax) -> list[Function]:
    found = definitions_of(syntax)
    return [function_of(node, name, syntax) for node, name, is_function in found if is_function]


def definitions_of(syntax: Syntax) -> Iterator[tuple[Node, str, bool]]:
    """Each named function and each scope, with its qualified name and whether it is a function."""
    found = captures(syntax, syntax.language.definitions)
    functions = set(found.get("function", ()))
    nodes = sorted({*functions, *found.get("scope", ())}, key=lambda n: (n.start_byte, -n.end_byte))
    around: list[tuple[Node, str]] = []
    for node in nodes:
        while around and around[-1][0].end_byte <= node.start_byte:
            around.pop()
        # A class that was added around a snippet is skipped. `a = function b() {}` is one function, `a`.
        if node.start_byte < syntax.shift or (around and _value_of(around[-1][0]) == node):
            continue
        name = _name_of(node, syntax)
        qualified = ".".join(filter(None, (around[-1][1] if around else "", name)))
        # In broken code, the parser may take `else if (a) {...}` for a function.
        if syntax.root.has_error and name in ("if", "for", "while", "switch"):
            continue
        if name or node not in functions:
            around.append((node, qualified))
            yield node, qualified, node in functions


def captures(syntax: Syntax, query: str) -> dict[str, list[Node]]:
    """The nodes that a tree-sitter query captures, by the name of the capture."""
    cursor = QueryCursor(_compiled(query, syntax.grammar))
    cursor.set_max_start_depth(8 * MAX_DEPTH)  # `a + b + ...` is as deep as it is long, and slow to search
    return cursor.captures(syntax.root)


@cache
def _compiled(query: str, grammar: str) -> Query:
    return Query(load_grammar(grammar), query)


def function_of(node: Node, name: str, syntax: Syntax) -> Function:
    first, last = _extent(node, syntax.language)
    start, end = syntax.offset(first.start_byte), syntax.offset(last.end_byte)
    code = syntax.text[start:end].rstrip()
    line = syntax.line_of(first)
    return Function(
        name,
        " ".join(syntax.text_of(_parameters_of(node)).split()),
        line,
        line + code.count("\n"),
        dedent(code, indent_at(syntax.text, start), syntax.language.name),
        start,
        start + len(code),
    )


def outermost(node: Node, language: Language) -> Node:
    """A definition with what wraps it, such as `export` or its decorators."""
    wrappers = language.wrappers.split()
    while wrappers and (parent := node.parent) and parent.type in wrappers:
        if sum(child.type == node.type for child in parent.children) > 1:  # `let a = ..., b = ...`
            break
        node = parent
    return node


def _extent(node: Node, language: Language) -> tuple[Node, Node]:
    """The first and last nodes of a function, including its attributes and a trailing heredoc."""
    node, leaders = outermost(node, language), language.leaders.split()
    first, before = node, node.prev_named_sibling if leaders else None
    while before and (before.type in leaders or before.is_extra):
        first = before if before.type in leaders else first
        before = before.prev_named_sibling
    after = node.next_sibling if language.blocks == "end" else None
    return first, after if after and after.type == "heredoc_body" else node


def _first_field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _value_of(node: Node) -> Node | None:
    """The function that a name is bound to, through a call such as `memo(...)`."""
    value = _first_field(node, "value", "right")
    if value and value.type == "call_expression" and (arguments := value.child_by_field_name("arguments")):
        return next(iter(arguments.named_children), None)
    return value


def _declarators(node: Node) -> list[Node]:
    """In C and C++, the chain from the whole declarator down to the name."""
    chain = []
    inner = node.child_by_field_name("declarator")
    while inner:
        chain.append(inner)
        if inner.type in ("reference_declarator", "parenthesized_declarator", "attributed_declarator"):
            inner = next(iter(inner.named_children), None)
        else:
            inner = inner.child_by_field_name("declarator") if inner.type != "operator_cast" else None
    return chain


def _parameters_of(node: Node) -> Node | None:
    holders = (node, *reversed(_declarators(node)), _value_of(node))
    return next(filter(None, (h and _first_field(h, "parameters", "parameter") for h in holders)), None)


def _name_of(node: Node, syntax: Syntax) -> str:
    if node.type == "export_statement":
        return "default"
    if node.type == "indexer_declaration":
        return "this[]"
    if node.type in ("operator_declaration", "conversion_operator_declaration"):
        return _dotted_name("operator " + syntax.text_of(_first_field(node, "operator", "type")))
    if node.type == "impl_item":
        return _last_word(syntax.text_of(node.child_by_field_name("type")))
    if chain := _declarators(node):
        return _dotted_name(syntax.text_of(chain[-1])) if _declares_function(chain, syntax) else ""
    name = syntax.text_of(_first_field(node, "name", "key", "left", "property"))
    if name == "module.exports" and (value := _value_of(node)):
        return syntax.text_of(value.child_by_field_name("name")) or name
    if receiver := node.child_by_field_name("receiver"):
        return f"{_last_word(syntax.text_of(receiver))}.{name}"
    if node.type == "destructor_declaration":
        return f"~{name}"
    return name if name.isidentifier() else _dotted_name(name)


def _declares_function(chain: list[Node], syntax: Syntax) -> bool:
    """Macros make the C grammars take `class API Name {...}` for a function."""
    return "operator" in syntax.text_of(chain[-1]) or any(
        link.type == "function_declarator" for link in chain
    )


def without_type_arguments(text: str, brackets: str = r"<[^<>]*>") -> str:
    while (shorter := re.sub(brackets, "", text)) != text:
        text = shorter
    return text


def _last_word(type_text: str) -> str:
    """`Stack` for `(s *Stack[T])` and for `&'a lib::Stack<T>`."""
    plain = without_type_arguments(type_text, _ANGLE_OR_SQUARE)
    return "".join((re.findall(r"\w+", plain) or re.findall(r"\w+", type_text))[-1:])


def _dotted_name(name: str) -> str:
    """A name with dots between its parts, however the language writes them."""
    owner, operator, symbol = name.strip("'\"").partition("operator")
    if operator and not re.match(r"\w", symbol):
        symbol = re.sub(r"(?<=\w)\s*\(.*", "", symbol, flags=re.DOTALL).replace("::", " ")
        return _dotted_name(owner) + re.sub(
            r"\s+(?=\W)|(?<=\W)\s+", "", " ".join(f"operator{symbol}".split())
        )
    name = name.strip("'\"")
    if "::" in name or "." in name:
        name = re.sub(r"<.*?>(?=::)", "", name).replace("::", ".").replace(".prototype.", ".")
    return "".join(name.split()).removeprefix("this.").removeprefix(".")
