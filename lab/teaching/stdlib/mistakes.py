"""The ways to get a piece of code wrong. Each is the reverse of something that real one-line fixes do."""

import ast
import random
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from itertools import pairwise

from lab.teaching.stdlib.scope import Scope

_CONFUSED = (
    "min max, any all, list tuple set, int float, str repr, sorted reversed, TypeError ValueError, "
    "KeyError IndexError, append extend, strip lstrip rstrip, startswith endswith, lower upper, find rfind, "
    "find index, split rsplit, partition rpartition, match search fullmatch, keys values items, get pop, "
    "get setdefault, encode decode, isinstance issubclass, add update, remove discard, isalpha isalnum"
)
_OPERATORS = {" < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", " == ": " != ", " != ": " == "}
_OPERATORS |= {" and ": " or ", " or ": " and ", " + ": " - ", " - ": " + ", " // ": " / ", " += ": " = "}
_OPERATORS |= {" not in ": " in ", " is not ": " is ", " |= ": " = "}

# Each function gives the texts that might stand in a node's place. An empty one removes a statement.
Mistake = Callable[[ast.AST, Scope, random.Random], Iterator[str]]


def _missing_condition(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    match node:
        case ast.BoolOp(op, values) if scope.is_condition(node) or isinstance(op, ast.And):
            word = " and " if isinstance(op, ast.And) else " or "
            for gone in values:
                kept = [value for value in values if value is not gone]
                yield word.join(map(scope.operand if len(kept) > 1 else scope.text, kept))
        case ast.Compare(
            left, [ast.In() | ast.NotIn() as op], [ast.Tuple([first, _]) | ast.List([first, _])]
        ):
            yield f"{scope.text(left)} {'==' if isinstance(op, ast.In) else '!='} {scope.text(first)}"
        case ast.Tuple([_, _, *_, before, last] | [_, before, last]) | ast.Set([*_, before, last]):
            if isinstance(scope.parent(node), ast.Compare):
                yield scope.without(node, before, last)
        case ast.Compare(_, [_, _], [middle, last]):
            yield scope.without(node, middle, last)


def _missing_argument(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    if isinstance(node, ast.Call) and not isinstance(scope.parent(node), ast.Raise):
        arguments = [*node.args, *node.keywords]
        for before, argument in pairwise(arguments):
            if isinstance(argument, ast.keyword) or argument is arguments[-1]:
                yield scope.without(node, before, argument)
        if len(arguments) == 1 and (node.keywords or isinstance(arguments[0], ast.Constant)):
            yield f"{scope.text(node.func)}()"


def _missing_call(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    if not isinstance(node, ast.Call) or scope.is_condition(node):
        return
    if isinstance(scope.parent(node), ast.Expr | ast.Raise | ast.withitem):
        return
    if isinstance(node.func, ast.Attribute) and node.func.attr in (*dir(str), "copy"):
        if not isinstance(node.func.value, ast.Constant):
            yield scope.text(node.func.value)
    elif len(node.args) == 1 and not isinstance(node.args[0], ast.Constant | ast.GeneratorExp | ast.Starred):
        yield scope.text(node.args[0])
    elif isinstance(node.func, ast.Attribute) and not node.args and not node.keywords:
        yield scope.text(node.func.value if scope.text(node.func.value) != "self" else node.func)
    elif scope.text(node.func) in ("min", "max") and len(node.args) == 2:
        yield from (scope.text(each) for each in node.args if not isinstance(each, ast.Constant))


def _missing_default(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    match node:
        case ast.BoolOp(ast.Or(), [value, _]) if not scope.is_condition(node):
            yield scope.text(value)
        case ast.Call(ast.Attribute(owner, "get"), [key] | [key, _], []) if scope.text(owner) != "self":
            yield f"{scope.text(owner)}[{scope.text(key)}]"
        case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), _]):
            yield f"{scope.text(owner)}.{name}"
        case ast.IfExp(_, body, orelse):
            yield scope.text(orelse if isinstance(body, ast.Constant) else body)


def _missing_guard(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    if isinstance(node, ast.If) and not node.orelse:
        yield ""


def _missing_statement(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    match node:
        case ast.Assign([ast.Name(name)]) if name not in scope.variables_before(node):
            pass  # nobody forgets to define a variable and goes on to use it
        case ast.Return() if scope.parent(node) is scope.tree:
            pass  # nor a function's whole result
        case ast.Expr(ast.Call() | ast.Yield()) | ast.Assign(
            [ast.Name() | ast.Attribute() | ast.Subscript()]
        ):
            yield ""
        case (
            ast.AugAssign() | ast.Break() | ast.Continue() | ast.Delete() | ast.Return() | ast.ExceptHandler()
        ):
            yield ""


def _wrong_variable(node: ast.AST, scope: Scope, dice: random.Random) -> Iterator[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and not scope.is_called(node):
        variables = scope.variables_before(node) - {"self", "cls"}
        if node.id in variables:
            yield from _alike(node.id, variables, dice)
        elif node.id.isupper():
            yield from _alike(node.id, filter(str.isupper, scope.peers(node)), dice)


def _wrong_attribute(node: ast.AST, scope: Scope, dice: random.Random) -> Iterator[str]:
    if isinstance(node, ast.Attribute) and not scope.is_called(node):
        owner = scope.text(node.value)
        yield from (f"{owner}.{name}" for name in _alike(node.attr, scope.peers(node), dice))
        if node.attr.strip("_") in scope.variables_before(node) and isinstance(node.ctx, ast.Load):
            yield node.attr.strip("_")
        elif owner in scope.variables_before(node) - {"self", "cls"} and isinstance(node.ctx, ast.Load):
            yield owner


def _wrong_function(node: ast.AST, scope: Scope, dice: random.Random) -> Iterator[str]:
    if isinstance(node, ast.Name | ast.Attribute) and scope.is_called(node):
        owner, dot, name = scope.text(node).rpartition(".")
        confused = [
            other for group in _CONFUSED.split(", ") if name in group.split() for other in group.split()
        ]
        near = [other for other in scope.peers(node) if _likeness(name, other) > 0.6]
        yield from (owner + dot + other for other in _alike(name, confused or near, dice))


def _wrong_constant(node: ast.AST, scope: Scope, dice: random.Random) -> Iterator[str]:
    text = scope.text(node) if isinstance(node, ast.Constant) else ""
    if not text or isinstance(scope.parent(node), ast.Expr) or re.search(r"\w \w|\n", text):
        return
    if text in ("True", "False"):
        yield str(text == "False")
    elif text.isdigit():
        numbers = {"0", "1", *filter(str.isdigit, scope.constants)}
        yield from _alike(
            text, numbers - {"0", "1"} if isinstance(scope.parent(node), ast.BinOp) else numbers, dice
        )
    elif text[-1] in "'\"":
        yield from _alike(
            text, [each for each in scope.constants if each[0] == text[0] and " " not in each], dice
        )
        marks = list(re.finditer(r"\\[nrtsb]|%r|!r|[ ?*+^$,.:;/_-]", text))
        if marks and len(text) > 3:
            mark = dice.choice(marks)
            yield text[: mark.start()] + "%s" * (mark[0] == "%r") + text[mark.end() :]


def _narrower(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    match scope.parent(node):
        case ast.ExceptHandler(kinds) | ast.Call(ast.Name("isinstance" | "issubclass"), [_, kinds]):
            if node is kinds and isinstance(node, ast.Tuple):
                for gone in node.elts:
                    kept = [scope.text(each) for each in node.elts if each is not gone]
                    yield kept[0] if len(kept) == 1 else f"({', '.join(kept)})"
            elif node is kinds and scope.text(node) in ("Exception", "LookupError"):
                yield "ValueError" if scope.text(node) == "Exception" else "KeyError"
    match node:
        case ast.Call(ast.Name("isinstance"), [value, ast.Name(kind)]) if scope.is_condition(node):
            if not isinstance(scope.parent(node), ast.UnaryOp):
                yield f"type({scope.text(value)}) is {kind}"


def _off_by_one(node: ast.AST, scope: Scope, dice: random.Random) -> Iterator[str]:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant(1)):
            yield scope.text(left)
        case ast.Constant(int(number)) if scope.text(node).isdigit() and number:
            if not isinstance(scope.parent(node), ast.BinOp):
                yield str(number + dice.choice((-1, 1)))
        case ast.Name() | ast.Call(ast.Name("len")) if isinstance(scope.parent(node), ast.Slice):
            yield f"{scope.text(node)} {dice.choice('+-')} 1"


def _swapped(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    match node:
        case ast.Call(ast.Name("isinstance" | "getattr" | "hasattr" | "setattr")):
            pass
        case ast.Call(_, parts) | ast.Tuple(parts):
            for first, second in pairwise(parts):
                if type(first) is type(second):
                    (start, end), (a, b), (c, d) = map(scope.span, (node, first, second))
                    code = scope.code
                    yield code[start:a] + code[c:d] + code[b:c] + code[a:b] + code[d:end]


def _too_simple(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    match node:
        case ast.BinOp(left, op, right) if not isinstance(op, ast.Mod):
            sides = (left, right) if isinstance(op, ast.Add | ast.Mult | ast.BitOr) else (left,)
            yield from (scope.text(side) for side in sides if not isinstance(side, ast.Constant))
        case ast.Compare(value, [ast.IsNot()], [ast.Constant(None)]) | ast.Subscript(value, ast.Slice()):
            yield scope.text(value)
        case ast.Compare(value, [ast.Is()], [ast.Constant(None)]):
            yield f"not {scope.text(value)}"
        case ast.ListComp(_, [loop]) | ast.GeneratorExp(_, [loop]) | ast.DictComp(_, _, [loop]) if loop.ifs:
            yield scope.without(node, loop.iter, loop.ifs[-1])
        case ast.Return(ast.Call() as call) if scope.parent(node) is scope.tree:
            if scope.text(call).startswith(("self.", "super(")):
                yield scope.text(call)


def _needless_part(node: ast.AST, scope: Scope, dice: random.Random) -> Iterator[str]:
    parent = scope.parent(node)
    if isinstance(parent, ast.If | ast.While) and node is parent.test:
        if variables := sorted(scope.variables_before(node) - {"self", "cls"}):
            extra = dice.choice(("and {}", "and not {}", "or not {}", "and {} is not None", "or {} is None"))
            yield f"{scope.operand(node)} {extra.format(dice.choice(variables))}"
    elif isinstance(parent, ast.For) and node is parent.iter and isinstance(node, ast.Name | ast.Attribute):
        yield dice.choice(("sorted({})", "set({})", "reversed({})", "{}[1:]")).format(scope.text(node))
    elif isinstance(node, ast.Name) and isinstance(parent, ast.Return | ast.Assign | ast.Call):
        is_text = re.search(rf"\b{node.id}\.(\w*strip|\w*split|\w+with|replace|find|encode)\(", scope.code)
        if is_text and isinstance(node.ctx, ast.Load):
            yield f"{node.id}.{dice.choice(('strip', 'lower', 'rstrip'))}()"
        elif node.id in ("value", "val", "key", "obj", "item", "result") and isinstance(node.ctx, ast.Load):
            yield f"{dice.choice(('str', 'str', 'int', 'bool'))}({node.id})"


def _wrong_operator(node: ast.AST, scope: Scope, _: random.Random) -> Iterator[str]:
    match node:
        case ast.UnaryOp(ast.Not() | ast.USub(), operand):
            yield scope.text(operand)
        case ast.Compare(a, _, [b]) | ast.BoolOp(_, [a, b]) | ast.BinOp(a, _, b) | ast.AugAssign(a, _, b):
            if other := _OPERATORS.get(scope.code[scope.span(a)[1] : scope.span(b)[0]]):
                (start, end), code = scope.span(node), scope.code
                yield code[start : scope.span(a)[1]] + other + code[scope.span(b)[0] : end]


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).quick_ratio()


def _alike(name: str, names: Iterable[str], dice: random.Random) -> list[str]:
    """One of the other names, if there are any. People confuse those that look alike."""
    others = sorted(set(names) - {name})
    return dice.choices(others, [(0.2 + _likeness(name, other)) ** 6 for other in others]) if others else []


# The weights are estimates of how often real fixes are of each kind, not measurements.
MISTAKES: Mapping[str, tuple[float, Mistake]] = {
    "missing condition": (18, _missing_condition),
    "missing argument": (10, _missing_argument),
    "missing call": (11, _missing_call),
    "missing default": (7, _missing_default),
    "missing guard": (10, _missing_guard),
    "missing statement": (7, _missing_statement),
    "wrong variable": (4.5, _wrong_variable),
    "wrong attribute": (3.5, _wrong_attribute),
    "wrong function": (3.5, _wrong_function),
    "wrong constant": (5, _wrong_constant),
    "narrower type": (5, _narrower),
    "off by one": (2.5, _off_by_one),
    "swapped": (1.5, _swapped),
    "too simple": (8, _too_simple),
    "needless part": (3.5, _needless_part),
    "wrong operator": (2, _wrong_operator),
}
