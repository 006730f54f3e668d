"""The errors that Python code shows without running: those of pyflakes, and calls that cannot bind."""

import ast
import builtins
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from inspect import Parameter, Signature
from pathlib import Path

from pyflakes import messages

from fixvote.support.python_syntax import python_tree

Read = Callable[[Path], str]  # a file's text, or nothing

# Code with these is untidy, and works.
_HARMLESS = (
    *(messages.UnusedImport, messages.UnusedVariable, messages.UnusedAnnotation),
    *(messages.UnusedIndirectAssignment, messages.RedefinedWhileUnused, messages.ImportShadowedByLoopVar),
    *(messages.ImportStarUsed, messages.ImportStarUsage, messages.FStringMissingPlaceholders),
)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_UNARY = ("len", "abs", "repr", "any", "all", "ord", "chr", "hash", "id", "callable", "reversed")


def errors_in(code: str, module: str, path: Path, read: Read) -> Counter[str] | None:
    """`code` is the module, or one of its functions. None if this interpreter cannot parse it."""
    from pyflakes.checker import Checker  # slow to import, and many commands check nothing

    tree, whole = python_tree(code, exact=True), _tree(module)
    if not (tree and whole):
        return None
    outer = _globals(module)
    try:
        found = Checker(tree, path.name, builtins=() if code is module else outer).messages
    except RecursionError:
        return None
    ignored = (*_HARMLESS, messages.UndefinedName) if "*" in outer else _HARMLESS
    # Some messages end in a line number, which moves with any edit above it.
    errors = [
        (each.message % each.message_args).partition(" defined in ")[0]
        for each in found
        if not isinstance(each, ignored)
    ]
    return Counter([*errors, *_bad_calls(tree, lambda name: _signature(name, module, path, read))])


@lru_cache(maxsize=32)
def _tree(module: str) -> ast.AST | None:
    return python_tree(module, exact=True)


@lru_cache(maxsize=32)
def _globals(module: str) -> Mapping[str, list[ast.AST]]:
    """What binds each name of the module. A member stands as "Class.name"."""
    found: dict[str, list[ast.AST]] = {}
    if not (tree := _tree(module)):
        return found
    # Not by recursion, since a long sum or chain of `elif` is a very deep tree.
    waiting = [(tree, "")]
    for node, prefix in waiting:
        for child in ast.iter_child_nodes(node):
            for name in _bound_by(child):
                found.setdefault(prefix + name, []).append(child)
            if not isinstance(child, _FUNCTIONS):
                waiting.append((child, f"{child.name}." if isinstance(child, ast.ClassDef) else prefix))
    stored: dict[str, ast.AST] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Global):
            found |= {name: [node] for name in node.names}
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            stored[node.attr] = node
    members = ((name, name.partition(".")[2]) for name in found)
    return found | {name: [stored[member]] for name, member in members if member in stored}


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return [name]
    return []


def _bad_calls(tree: ast.AST, signature_of: Callable[[str], Signature | None]) -> Iterator[str]:
    classes = [node for node in ast.iter_child_nodes(tree) if isinstance(node, ast.ClassDef)]
    members = ((outer, node) for outer in (tree, *classes) for node in ast.iter_child_nodes(outer))
    for owner, scope in (pair for pair in members if isinstance(pair[1], _FUNCTIONS)):
        nodes = list(ast.walk(scope))
        is_method = isinstance(owner, ast.ClassDef) and not any(isinstance(n, ast.ClassDef) for n in nodes)
        local = {name for node in nodes[1:] for name in _bound_by(node)}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            keywords = {keyword.arg or "**": None for keyword in call.keywords}
            if "**" in keywords or any(isinstance(argument, ast.Starred) for argument in call.args):
                continue
            match call.func:
                case ast.Name(id=name) if name not in local:
                    arguments = call.args
                case ast.Attribute(value=ast.Name(id="self") as own, attr=method) if is_method:
                    name, arguments = f"{getattr(owner, 'name', '')}.{method}", [own, *call.args]
                case _:
                    continue
            try:
                if signature := signature_of(name):
                    signature.bind(*arguments, **keywords)
            except TypeError as error:
                yield f"{name}(): {error}"


def _signature(name: str, module: str, path: Path, read: Read, *, imported: bool = False) -> Signature | None:
    """None unless just one plain function can be meant."""
    match _globals(module).get(name):
        case [ast.FunctionDef(decorator_list=[]) | ast.AsyncFunctionDef(decorator_list=[]) as function]:
            return _signature_from(function.args)
        case [ast.ImportFrom(module=str(source), level=level, names=aliases)] if not imported:
            original = next(alias.name for alias in aliases if (alias.asname or alias.name) == name)
            packages = [folder for folder in path.parents if (folder / "__init__.py").exists()]
            folder = path.parents[level - 1] if level else (packages[-1] if packages else path).parent
            home = folder / f"{source.replace('.', '/')}.py"
            return _signature(original, read(home), home, read, imported=True)
        case None if not imported and "*" not in _globals(module):
            return _builtin_signature(name)
    return None


@lru_cache(maxsize=256)
def _builtin_signature(name: str) -> Signature | None:
    """Later Pythons let some take more, so only those that take one value are checked."""
    return Signature.from_callable(getattr(builtins, name)) if name in _UNARY else None


def _signature_from(arguments: ast.arguments) -> Signature | None:
    positional = [(each, Parameter.POSITIONAL_ONLY) for each in arguments.posonlyargs]
    plain = [*positional, *((each, Parameter.POSITIONAL_OR_KEYWORD) for each in arguments.args)]
    defaults = [*[None] * (len(plain) - len(arguments.defaults)), *arguments.defaults]
    rows = [
        *((each, kind, default) for (each, kind), default in zip(plain, defaults, strict=True)),
        (arguments.vararg, Parameter.VAR_POSITIONAL, None),
        *(
            (each, Parameter.KEYWORD_ONLY, default)
            for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        ),
        (arguments.kwarg, Parameter.VAR_KEYWORD, None),
    ]
    try:
        return Signature(
            [
                Parameter(each.arg, kind, default=default or Parameter.empty)
                for each, kind, default in rows
                if each
            ]
        )
    except ValueError:  # a name that stands twice, which pyflakes reports
        return None
