"""Python's own parser, for any thread."""

import ast
import threading
from typing import Any

# CPython 3.11 shares the parser's depth counter between threads, and raises SystemError if two use it.
_LOCK = threading.RLock()


def parse_python(code: str, name: str = "<unknown>") -> ast.Module:
    with _LOCK:
        return ast.parse(code, name)


def read_literal(text: str) -> Any:
    with _LOCK:
        return ast.literal_eval(text)
