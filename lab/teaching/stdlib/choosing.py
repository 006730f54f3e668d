"""Choosing the slips to try in some functions, and writing each so that nothing gives it away."""

import ast
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from fixvote.source.functions import Function
from lab.teaching.stdlib.mistakes import MISTAKES
from lab.teaching.stdlib.scope import Scope

_MOST_TRIED = 10  # in one function
_MOST_LINES = 3
_WIDTH = 80


@dataclass(frozen=True)
class Slip:
    function: int  # its index among those given
    line: int  # in the function as it was, from 1
    kind: str
    buggy: str
    fixed: str


def choose_slips(functions: Sequence[Function], dice: random.Random) -> list[Slip]:
    """In a random order, in which each kind comes by its weight, however many places it has."""
    scopes, peers = {}, defaultdict(lambda: defaultdict(set))
    for index, function in enumerate(functions):
        if function.code.isascii():
            with suppress(SyntaxError):  # the library may be newer than this Python
                scopes[index] = Scope(function.code, peers[function.owner])
    found = [
        (index, kind, node, text)
        for index, scope in scopes.items()
        for node in scope.nodes
        for kind, (_, mistake) in MISTAKES.items()
        for text in mistake(node, scope, dice)
    ]
    places = Counter(kind for _, kind, _, _ in found)
    found.sort(key=lambda each: dice.expovariate(MISTAKES[each[1]][0] / places[each[1]]))
    slips, tried = [], Counter[int]()
    for index, kind, node, text in found:
        if tried[index] < _MOST_TRIED:
            scope = scopes[index]
            buggy, fixed = (_replaced(scope, node, text), scope.code) if text else _removed(scope, node)
            if _is_one_line_fix(buggy, fixed):
                slips.append(Slip(index, node.lineno, kind, buggy, fixed))
                tried[index] += 1
    return slips


def _replaced(scope: Scope, node: ast.AST, text: str) -> str:
    """Brackets that only the right code needed go too."""
    start, end = scope.span(node)
    before, after = scope.code[:start], scope.code[end:]
    if before.endswith("(") and after.startswith(")"):
        bare = before[:-1] + text + after[1:]
        with suppress(SyntaxError):
            if ast.dump(ast.parse(bare)) == ast.dump(ast.parse(before + text + after)):
                return bare
    return before + text + after


def _removed(scope: Scope, node: ast.AST) -> tuple[str, str]:
    """The code without and with a statement. Both lose its comments, and the gap that it would leave."""
    lines = scope.code.split("\n")
    above, own, below = (
        lines[: node.lineno - 1],
        lines[node.lineno - 1 : node.end_lineno],
        lines[node.end_lineno :],
    )
    if own[0][: node.col_offset].strip() or ";" in own[-1][node.end_col_offset :]:
        return scope.code, scope.code
    while above[-1].lstrip().startswith("#"):
        above.pop()
    own = [re.sub(r"\s+# [^'\"]*$", "", line) for line in own if line.strip()[:1] not in "#"]
    if not above[-1].strip() and not "".join(below[:1]).strip():
        above.pop()
    elif above[-1].endswith(":") and not "".join(below[:1]).strip():
        below = below[1:]
    return "\n".join([*above, *below]), "\n".join([*above, *own, *below])


def _is_one_line_fix(buggy: str, fixed: str) -> bool:
    old, new = buggy.split("\n"), fixed.split("\n")
    for end in (0, -1):
        while old and new and old[end] == new[end]:
            del old[end], new[end]
    if len(old) > 1 or not 1 <= len(new) <= _MOST_LINES:
        return False
    return all(len(line) <= max(_WIDTH, *map(len, new)) for line in old)
