"""A tripwire after the assertion that failed, to learn whether the test still reaches it with a patch."""

import re
from pathlib import Path

from tree_sitter import Node

from fixvote.runners.checks.tripwires import MARK
from fixvote.source.files import read_source
from fixvote.source.functions import parse_file
from fixvote.source.parsing import Syntax
from fixvote.source.patch import Change

_ASSERTS = re.compile(rb"(?i)(?:await )?(?:[\w$]+\.)?(?:\w*assert|expect|should|require\(.assert|check)")
_ALWAYS_FAILS = re.compile(rb"(?i)assert[\w.]*[ (!]+(?:false|0)\b *(?:[,)]|$)|\bfail\b")
# Under these, an assertion may be meant to run only when something is wrong.
_CONDITIONAL = re.compile(r"^(?:if|elif|else|except|catch|rescue|switch|case|match|try|with)(?:_|$)")
_LOOP = re.compile(r"^(?:for|while|enhanced_for|foreach)(?:_|$)")
_FUNCTION = re.compile(
    r"function_(?:definition|declaration|expression|item)|arrow_function|lambda|closure|func_literal|method_decl"
)


def with_tripwire_after(path: Path, line: int, *, runner_names_tests: bool) -> Change | None:
    """None if there is no assertion on that line, or if a test that passed must have run it."""
    file = read_source(path)
    syntax = parse_file(file)
    if not (node := _assertion_at(syntax, line)):
        return None
    around = [outer.type for outer in _outwards(node)]
    if any(map(_CONDITIONAL.match, around)):
        return None
    # Test frameworks for JavaScript hold a test in one function, and its suites in others.
    callbacks = [
        outer for outer in _outwards(node) if _FUNCTION.search(outer.type) and not _is_suite(outer, syntax)
    ]
    is_nested = len(callbacks) > 1 or any(map(_LOOP.match, around))
    if not is_nested and (runner_names_tests or not callbacks):
        return None
    start, end = syntax.offset(node.start_byte), syntax.offset(node.end_byte)
    code, tripwire = file.text[start:end], syntax.language.tripwire % {"mark": MARK}
    if syntax.language.tests_are_callbacks:
        code = f"[{code}].map(() => {{ {tripwire} }})"
        code = code if node.parent and node.parent.type != "expression_statement" else f"void {code}"
    else:
        code = f"{code.removesuffix(';')}; {tripwire}"
    return Change(file.path, file.data, file.encode(file.text[:start] + code + file.text[end:]))


def _assertion_at(syntax: Syntax, line: int) -> Node | None:
    """The outermost one that lies on this line."""
    is_expression = syntax.language.tests_are_callbacks
    kinds = ("call_expression",) if is_expression else ("assert_statement", "expression_statement")
    stack = [syntax.root]
    while stack:
        node = stack.pop()
        text = syntax.data[node.start_byte : node.end_byte]
        if node.type in kinds and _ASSERTS.match(text):
            return None if _ALWAYS_FAILS.search(text) else node
        stack += [c for c in reversed(node.named_children) if c.start_point.row < line <= c.end_point.row + 1]
    return None


def _outwards(node: Node) -> list[Node]:
    return [node.parent, *_outwards(node.parent)] if node.parent else []


def _is_suite(function: Node, syntax: Syntax) -> bool:
    call = function.parent and function.parent.parent
    return bool(
        call and re.match(r"describe|context|suite", syntax.text_of(call.child_by_field_name("function")))
    )
