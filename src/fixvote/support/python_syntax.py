"""Python's own parser, for any thread."""

import ast
import threading
import warnings
from typing import Any

from fixvote.support.newer_python import restated

# CPython 3.11 shares the parser's depth counter between threads, and raises SystemError if two use it.
_LOCK = threading.RLock()


def python_tree(code: str, *, exact: bool = False) -> ast.Module | None:
    """None for broken code. Syntax that is newer than this interpreter is restated, unless `exact`."""
    tree = _parsed(code) if exact else _parsed_in_any_version(code)
    return tree if isinstance(tree, ast.Module) else None


def first_error(code: str) -> int | None:
    """The line at which the code is broken for every version of Python, if it is."""
    tree = _parsed_in_any_version(code)
    return None if isinstance(tree, ast.Module) else tree


def first_newer_line(code: str) -> int | None:
    """Where sound code first needs a later Python than this one."""
    tree = _parsed(code)
    return None if isinstance(tree, ast.Module) else tree


def read_literal(text: str) -> Any:
    with _LOCK:
        return ast.literal_eval(text)


def _parsed_in_any_version(code: str) -> ast.Module | int:
    tree = _parsed(code)
    if isinstance(tree, ast.Module):
        return tree
    # An expression in an f-string is shorter than the code, so this recursion ends.
    older = restated(code, lambda expression: first_error(expression) is None)
    return tree if older == code else _parsed(older)


def _parsed(code: str) -> ast.Module | int:
    # A bad escape in a model's code would be printed. `catch_warnings` is not safe across threads.
    warnings.filterwarnings("ignore", module="<fixvote>")
    try:
        with _LOCK:
            return ast.parse(code, "<fixvote>")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return getattr(error, "lineno", None) or 1
