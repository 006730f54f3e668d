"""Giving the functions of a loaded module a candidate's code, where that equals importing the candidate."""

from __future__ import annotations

import ast
import copy
import gc
import sys
import warnings
from importlib.util import decode_source
from types import AsyncGeneratorType, CodeType, CoroutineType, FunctionType, GeneratorType

from fixvote_calls import key_of, project_file
from fixvote_describing import parameters_of
from fixvote_records import read_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from fixvote_calls import Key

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SUSPENDED = {GeneratorType: "gi_code", CoroutineType: "cr_code", AsyncGeneratorType: "ag_code"}
# Flags of code objects.
_IS_FUNCTION, _NO_CELLS, _HAS_DOCSTRING = 0x1, 0x40, 0x4000000


class CannotSwap(Exception):
    """The message says why."""


class Swapper:
    def __init__(self, ran: set[Key], reached: set[Key]) -> None:
        """`ran` is the code that ran before the fork point. `reached` is what tests were seen to run."""
        self._ran, self._reached = ran, reached
        self._sources = {path: _read(path) for path, _, name in ran if name == "<module>"}
        self._modules: dict[str, _Module] = {}
        self._functions: dict[str, list[FunctionType]] = {}
        for thing in gc.get_objects():
            if type(thing) is FunctionType:
                self._functions.setdefault(project_file(thing.__code__.co_filename), []).append(thing)
            elif type(type(thing)) is type and type(thing) in _SUSPENDED:  # it holds on to the old code
                ran.add(key_of(getattr(thing, _SUSPENDED[type(thing)])))

    def swaps(self, path: str) -> list[tuple[FunctionType, CodeType]]:
        """Each function of the file, with its code as the file now has it."""
        functions = self._functions.get(path)
        if not functions:
            raise CannotSwap("the changed file has no functions")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if path not in self._modules:
                    self._modules[path] = _Module(functions[0].__code__.co_filename, self._sources[path])
                old, new, end, shift = self._modules[path].compile_both(_read(path))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise CannotSwap("the candidate does not compile") from None
        pairs: dict[Key, list[tuple[CodeType, CodeType]]] = {}
        for before, after in self._pairs(old, new):
            pairs.setdefault(key_of(before), []).append((before, after))
        swaps = []
        for function in functions:
            code = function.__code__
            if key_of(code) in pairs:
                matches = [after for before, after in pairs[key_of(code)] if before == code]
                if len(matches) != 1:
                    raise CannotSwap("the changed code is rewritten on import")
                swaps.append((function, matches[0]))
            elif shift and code.co_firstlineno > end:
                swaps.append((function, _shifted(code, shift)))
        return swaps

    def _pairs(self, old: CodeType, new: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
        yield old, new
        if _own_part(old) == _own_part(new):
            for before, after in zip(_nested(old), _nested(new)):
                yield from self._pairs(before, after)
        elif not old.co_flags & _IS_FUNCTION or key_of(old) in self._ran:
            raise CannotSwap("the changed code runs on import")
        elif _outside_view(old) != _outside_view(new):
            raise CannotSwap("the candidate changes a signature or docstring")
        elif key_of(old) not in self._reached:  # a compiler such as Numba may have taken a copy
            raise CannotSwap("the tests were not seen to call the changed function")


class _Module:
    """Compiling a long file takes longer than a test, so where possible only one function is compiled."""

    def __init__(self, path: str, source: bytes) -> None:
        self._path, self._lines = path, decode_source(source).split("\n")
        self._imports: list[ast.stmt] = []  # they change how the compiler treats a name
        self._spans: list[tuple[int, int, int, list[ast.ClassDef]]] = []
        self._compiled: dict[int, CodeType | None] = {}
        tree = ast.parse("\n".join(self._lines))
        self._whole = self._compile(tree)
        self._survey(tree, [])

    def compile_both(self, source: bytes) -> tuple[CodeType, CodeType, int, int]:
        """The old and new code of what changed, its last old line, and how far the later lines move."""
        old, new = self._lines, decode_source(source).split("\n")
        head = _common(old, new)
        tail = _common(old[head:][::-1], new[head:][::-1])
        shift = len(new) - len(old)
        for start, end, column, classes in self._spans:
            if start - 1 <= head and len(old) - tail <= end:
                if start not in self._compiled:
                    self._compiled[start] = self._function(old[start - 1 : end], start, column, classes)
                before = self._compiled[start]
                after = self._function(new[start - 1 : end + shift], start, column, classes)
                if before and after:
                    return before, after, end, shift
        return self._whole, self._compile(ast.parse("\n".join(new))), len(old), 0

    def _survey(self, parent: ast.AST, classes: list[ast.ClassDef]) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, _FUNCTIONS):
                start = min(part.lineno for part in (node, *node.decorator_list))
                self._spans.append((start, node.end_lineno or 0, node.col_offset, classes))
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                self._imports += [] if classes else [node]
            elif not isinstance(node, ast.expr):
                self._survey(node, [*classes, node] if isinstance(node, ast.ClassDef) else classes)

    def _function(self, lines: list[str], start: int, column: int, classes: list[Any]) -> CodeType | None:
        """A module of this one function, inside its classes. None if the lines hold anything else."""
        padding = "\n" * (start - 2) + "if 1:\n" if column else "\n" * (start - 1)
        try:
            tree: Any = ast.parse(padding + "\n".join(lines) + "\n")
        except SyntaxError:
            return None
        body = tree.body[0].body if column and len(tree.body) == 1 else tree.body
        if len(body) != 1 or not isinstance(body[0], _FUNCTIONS) or body[0].col_offset != column:
            return None
        for owner in map(copy.copy, reversed(classes)):
            owner.body, body = body, [owner]
        tree.body = [*self._imports, *body]
        return self._compile(tree)

    def _compile(self, tree: ast.Module) -> CodeType:
        return compile(tree, self._path, "exec", dont_inherit=True)


def _read(path: str) -> bytes:
    try:
        return bytes(read_bytes(path))
    except OSError:
        return b""


def _common(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new)) if a != b), min(len(old), len(new)))


def _nested(code: CodeType) -> list[CodeType]:
    return [value for value in code.co_consts if isinstance(value, CodeType)]


def _own_part(code: CodeType) -> object:
    """What the code does, apart from its line numbers and the functions inside it."""
    # By `==`, the constants 1, 1.0 and True are the same.
    constants = [None if isinstance(value, CodeType) else repr(value) for value in code.co_consts]
    names = code.co_names, code.co_varnames, code.co_cellvars
    return code.co_code, getattr(code, "co_exceptiontable", b""), constants, names, _outside_view(code)


def _outside_view(code: CodeType) -> object:
    """What a decorator may have read from the function, and what its closure must fit."""
    flags, counts = code.co_flags, (code.co_argcount, code.co_kwonlyargcount, code.co_posonlyargcount)
    may_have_docstring = flags & _HAS_DOCSTRING if sys.version_info >= (3, 14) else code.co_name[0] != "<"
    docstring = [value for value in code.co_consts[:1] if may_have_docstring and isinstance(value, str)]
    return code.co_name, flags & ~_NO_CELLS, counts, parameters_of(code), code.co_freevars, docstring


def _shifted(code: CodeType, lines: int) -> CodeType:
    constants = tuple(_shifted(c, lines) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_firstlineno=code.co_firstlineno + lines, co_consts=constants)
