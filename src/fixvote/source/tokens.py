"""A function's code as tokens."""

from typing import Literal, NamedTuple

import tree_sitter

from fixvote.source.languages import grammar


class Token(NamedTuple):
    text: str
    kind: Literal["name", "keyword", "string", "number", "symbol", "comment"]
    start: int  # in characters
    end: int


def lex(code: str, language: str) -> list[Token]:
    """The tokens of one function, comments included. A string literal is one token."""
    data = code.encode()
    tokens = []
    stack = [tree_sitter.Parser(grammar(language)).parse(data).root_node]
    while stack:
        node = stack.pop()
        if node.child_count and node.type not in ("string", "string_literal"):
            stack.extend(reversed(node.children))
        elif text := data[node.start_byte : node.end_byte].decode():
            start = len(data[: node.start_byte].decode())
            tokens.append(Token(text, _kind(node, text), start, start + len(text)))
    return tokens


def code_tokens(code: str, language: str) -> tuple[str, ...]:
    """What BM25 searches and exact match compares: the code without spacing and comments."""
    return tuple(token.text for token in lex(code, language) if token.kind != "comment")


def _kind(
    node: tree_sitter.Node, text: str
) -> Literal["name", "keyword", "string", "number", "symbol", "comment"]:
    if "comment" in node.type:
        return "comment"
    if "identifier" in node.type:
        return "name"
    if text[-1] in "\"'":
        return "string"
    if text[0].isdigit():
        return "number"
    return "keyword" if text[0].isalpha() else "symbol"
