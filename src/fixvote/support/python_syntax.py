"""Python's own parser, for any thread."""

import ast
import threading
import warnings
from typing import Any

# CPython 3.11 shares the parser's depth counter between threads, and raises SystemError if two use it.
_LOCK = threading.RLock()


def python_tree(code: str) -> ast.Module | None:
    """None if this interpreter rejects the code."""
    tree = _parsed(code)
    return tree if isinstance(tree, ast.Module) else None


def first_error(code: str) -> int | None:
    """The line at which this interpreter rejects the code, if it does."""
    tree = _parsed(code)
    return None if isinstance(tree, ast.Module) else tree


def read_literal(text: str) -> Any:
    with _LOCK:
        return ast.literal_eval(text)


def _parsed(code: str) -> ast.Module | int:
    # A bad escape in a model's code would be printed. `catch_warnings` is not safe across threads.
    warnings.filterwarnings("ignore", module="<fixvote>")
    try:
        with _LOCK:
            return ast.parse(code, "<fixvote>")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return getattr(error, "lineno", None) or 1
