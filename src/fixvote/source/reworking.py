"""What a change does to a file's functions: which are new, and what the others now take."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from fixvote.source.files import SourceFile
from fixvote.source.functions import Function
from fixvote.source.matching import shared
from fixvote.source.nodes import Node
from fixvote.source.recovery import all_functions
from fixvote.source.revision import counterpart
from fixvote.source.syntax_tree import SyntaxTree
from fixvote.source.tokens import lex

_RECEIVERS = ("self", "cls", "this", "&self", "&mut self")
_SHARE_MOVED = 0.6  # of the tokens; extracting a helper renames some, and adds a `return`


@dataclass(frozen=True)
class Parameter:
    name: str
    default: str = ""
    is_keyword_only: bool = False
    is_plain: bool = True  # it takes one argument, under one name


@lru_cache(maxsize=64)
def reworked(old: SourceFile, new: SourceFile) -> list[tuple[Function | None, Function]]:
    """Each function that differs, as it was and as it is. One that is new was None."""
    before = all_functions(old)
    known = {(function.name, function.code) for function in before}
    return [(counterpart(f, before), f) for f in all_functions(new) if (f.name, f.code) not in known]


@lru_cache(maxsize=64)
def nodes_of(code: str, language: str) -> list[Node]:
    return SyntaxTree(code, language, expressions=True).nodes


def parameters_of(function: Function, language: str) -> list[Parameter]:
    """Without the receiver of a method."""
    listed = _first(function, language, "parameters")
    return [each for each in (_parameters(listed) if listed else ()) if each.name not in _RECEIVERS]


def body_of(function: Function, language: str) -> list[str]:
    """Its tokens, without a docstring."""
    body = _first(function, language, "body")
    return tokens_of("\n".join(part.text for part in body.parts), language) if body else []


def tokens_of(code: str, language: str) -> list[str]:
    return [token.text for token in lex(code, language, comments=False)]


def has_moved_into(helper: Function, code: str, language: str) -> bool:
    """Whether the helper's body is much the same as this code."""
    body, tokens = body_of(helper, language), tokens_of(code, language)
    return shared(body, tokens) > _SHARE_MOVED * max(len(body), len(tokens))


def _first(function: Function, language: str, field: str) -> Node | None:
    return next((node for node in nodes_of(function.code, language) if node.field == field), None)


def _parameters(listed: Node) -> Iterator[Parameter]:
    is_keyword_only = False
    for part in (part for part in listed.parts if part.text != "/"):
        head, _, default = part.text.partition("=")
        default = value.text if (value := part.part("value")) else default.strip()
        if names := [node.text for node in part.walk() if node.kind == "name" and node.is_written]:
            is_plain = len(names) == 1 and not head.startswith(("*", "{", "[")) and "..." not in head
            yield Parameter(names[0], default, is_keyword_only, is_plain)
        is_keyword_only |= head.startswith("*")
