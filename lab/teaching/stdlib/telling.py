"""A failure and its test, in the form that fixvote gives them in `Bug.failure` and `Bug.test`."""

import ast
import re
import textwrap
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

from fixvote.runners.output import clean, fit
from fixvote.source.files import read_source
from fixvote.source.functions import Function, functions_in
from fixvote.source.tokens import without_comments

_TEST_CHARACTERS = 500
_SLIPPED = "<slipped>"  # as in `inside.py`

Frame = tuple[str, int]


def tell(
    frames: Sequence[Frame], message: str, buggy: str, path: Path, sources: Collection[Path], library: Path
) -> dict[str, str] | None:
    """None if no test's own code failed. The frames are outermost first, and `path` is the slip's file."""
    tests = [frame for frame in frames if Path(frame[0]).is_relative_to(library / "test")]
    own = next(((frame, test) for frame in tests if (test := _test_around(*frame))), None)
    if not own or _SLIPPED in message:
        return None
    (_, line), test = own
    line -= test.start_line - 1
    lines = [_statement(test.code, line)]
    name, inner = [f for f in frames if f in tests or f[0] == _SLIPPED or Path(f[0]) in sources][-1]
    if (name, inner) not in tests:
        path, code = (path, buggy) if name == _SLIPPED else (Path(name), read_source(name).text)
        lines.append(f"{path.relative_to(library)}: {_statement(code, inner)}")
    told = [line for line in clean(message, [str(library)]).split("\n") if line.strip() and line[:2] != "? "]
    source, failure = _cut_down(test.code, line), fit([*lines, *told[:8]])
    # A path that unittest has shortened cannot be cleaned, and would differ between machines.
    has_path = any(str(Path(*folder.parts[:3])) in failure for folder in (library, Path(__file__)))
    return {"test": source, "failure": failure} if source and not has_path else None


@lru_cache(maxsize=64)
def _tests_in(path: str) -> list[Function]:
    return [each for each in functions_in(read_source(path)) if each.bare_name.startswith("test")]


def _test_around(path: str, line: int) -> Function | None:
    return next((test for test in _tests_in(path) if test.start_line <= line <= test.end_line), None)


def _statement(code: str, line: int) -> str:
    """What begins at a line, up to where its brackets close."""
    text = ""
    for each in code.split("\n")[line - 1 : line + 4]:
        text = f"{text} {each.strip()}".strip()
        if sum(map(text.count, "([")) <= sum(map(text.count, ")]")):
            break
    return text


def _cut_down(code: str, line: int) -> str:
    """A long test keeps its failing statement and what that uses. Empty if that is still too long."""
    if len(code) <= _TEST_CHARACTERS:
        return code
    try:
        test = ast.parse(code).body[0]
    except SyntaxError:  # the library may be newer than this Python
        return ""
    lines, statements = code.split("\n"), [node for node in ast.walk(test) if isinstance(node, ast.stmt)]
    around = [node for node in statements if node.lineno <= line <= node.end_lineno]
    kept = {number for node in around for number in _own_lines(node, whole=node is around[-1])}
    earlier = [node for outer in around for node in ast.iter_child_nodes(outer) if node in statements]
    for node in sorted(earlier, key=lambda node: -node.lineno):
        used = set(re.findall(r"\w+", _shown(lines, kept - {test.lineno}))) - {"self"}
        if node.end_lineno < line and used & _names_set_by(node):
            more = kept | set(_own_lines(node, whole=True))
            kept = more if len(_shown(lines, more)) <= _TEST_CHARACTERS else kept
    return shown if len(shown := _shown(lines, kept)) <= _TEST_CHARACTERS else ""


def _own_lines(node: ast.stmt, *, whole: bool) -> range:
    last = (
        node.end_lineno if whole or not hasattr(node, "body") else max(node.lineno, node.body[0].lineno - 1)
    )
    return range(node.lineno, last + 1)


def _names_set_by(node: ast.stmt) -> set[str]:
    """What a statement defines, assigns to or calls a method of."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.AsyncFunctionDef(name):
            return {name}
        case ast.Assign(targets):
            return {name for target in targets for name in re.findall(r"\w+", ast.unparse(target))}
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            return {name}
    return {
        each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }


def _shown(lines: Sequence[str], numbers: Collection[int]) -> str:
    text = without_comments("\n".join(lines[number - 1] for number in sorted(numbers)), "python")
    return textwrap.dedent("\n".join(line.rstrip() for line in text.split("\n") if line.strip()))
