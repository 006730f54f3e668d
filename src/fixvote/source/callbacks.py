"""Finding the code that runs on demand without being a named function, such as a route's handler.

The target is the statement around an anonymous function, because that statement parses on its own and
tells a model what the function is for.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from fixvote.source.components import is_component
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function, captures, functions_of, parse_file
from fixvote.source.parsing import Syntax
from fixvote.source.statements import statements_of

# A longer statement that holds named functions wraps a whole module, and is too large to repair as one.
_MOST_WRAPPER_LINES = 100


def functions_and_callbacks(file: SourceFile) -> list[Function]:
    """The named functions, and the statements that hold an anonymous function outside them, in source order.

    A component's script runs whenever the component is used, so its other statements count too.
    """
    syntax = parse_file(file)
    functions = functions_of(syntax)
    anonymous = sorted(_anonymous_starts(syntax, functions))
    if not anonymous and not is_component(file.path):
        return functions
    named = [function.start for function in functions]
    found = list(functions)
    for statement in statements_of(syntax):
        if _holds(statement, named):
            is_short = statement.end_line - statement.start_line < _MOST_WRAPPER_LINES
            is_callback = is_short and _holds(statement, anonymous)
        else:
            is_callback = is_component(file.path) or _holds(statement, anonymous)
        if is_callback:
            found.append(statement)
    return sorted(found, key=lambda function: (function.start, -function.end))


def _anonymous_starts(syntax: Syntax, functions: Sequence[Function]) -> Iterator[int]:
    """Where each function expression begins that is not part of a named function."""
    if not syntax.language.anonymous:
        return
    starts = [function.start for function in functions]
    ends = [0, *accumulate((function.end for function in functions), max)]
    for node in captures(syntax, f"[{syntax.language.anonymous}] @anonymous").get("anonymous", ()):
        start = syntax.offset(node.start_byte)
        # `on(function f() {})` counts as anonymous, because nothing calls `f` by its name.
        if ends[bisect_left(starts, start)] <= start:
            yield start


def _holds(statement: Function, positions: Sequence[int]) -> bool:
    return bisect_left(positions, statement.start) < bisect_left(positions, statement.end)
