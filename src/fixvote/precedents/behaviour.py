"""Whether a change to a function may change what it does."""

import ast
from collections.abc import Sequence

from fixvote.source.keys import plain_tokens, vote_key
from fixvote.source.parsing import python_tree

# Adding or removing one of these pleases a compiler or a linter.
_QUALIFIERS = frozenset({"final", "const", "let", "var", "public", "protected", "private", "override", "pub"})
_MARKERS = frozenset(
    {"Override", "SuppressWarnings", "Deprecated", "Nullable", "NonNull", "Nonnull", "SafeVarargs"}
)


def changes_behaviour(buggy: str, fixed: str, language: str) -> bool:
    """False if only layout, comments, type hints, qualifiers or the names of local variables differ."""
    old, new = _essence(buggy, language), _essence(fixed, language)
    if old == new:
        return False
    return len(old) != len(new) or vote_key(buggy, language, "") != vote_key(fixed, language, "")


def _essence(code: str, language: str) -> Sequence[object]:
    if language == "python" and (tree := python_tree(code)):
        return _python_nodes(tree)
    tokens = [token for token in plain_tokens(code, language) if token not in _QUALIFIERS]
    return _without_markers(tokens)


def _without_markers(tokens: list[str]) -> list[str]:
    while tokens[:1] == ["@"] and tokens[1:2] and tokens[1] in _MARKERS:
        tokens = tokens[tokens.index(")") + 1 :] if tokens[2:3] == ["("] and ")" in tokens else tokens[2:]
    return tokens


def _python_nodes(tree: ast.AST) -> list[object]:
    """The tree, flattened, without docstrings and type hints."""
    flat: list[object] = []
    stack: list[object] = [tree]
    while stack:
        match node := stack.pop():
            case ast.AnnAssign(target=target, value=value):
                stack.append(ast.Assign([target], value) if value else [])
            case ast.Call(func=ast.Name(id="cast") | ast.Attribute(attr="cast"), args=[_, value]):
                stack.append(value)
            case ast.Expr(value=ast.Constant(value=str())) | ast.Pass():
                pass
            case ast.Constant(value=value):
                flat.append(repr(value))  # 1 == 1.0 == True
            case ast.AST():
                flat.append(type(node))
                fields = (
                    name for name in node._fields if name not in ("annotation", "returns", "type_comment")
                )
                stack += (part for name in fields for part in (name, getattr(node, name, None)))
            case list():
                stack += node
            case _:
                flat.append(node)
    return flat
