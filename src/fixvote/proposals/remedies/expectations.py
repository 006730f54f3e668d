"""What a failing test expects, and the edits that would have it expect what the code now does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fixvote.runners.rejections import Rejection
from fixvote.source.edits import Edit, line_at
from fixvote.source.files import SourceFile
from fixvote.source.nodes import Node
from fixvote.source.reworking import nodes_of
from fixvote.source.snapshot import Snapshot
from fixvote.source.statements import innermost
from fixvote.source.swaps import Swap
from fixvote.source.tokens import Token, lex
from fixvote.support.secrets import mask_secrets


@dataclass(frozen=True)
class Expectation:
    rejection: Rejection
    file: SourceFile
    assertion: Node
    tokens: Sequence[Token]  # of the test, or of the whole file if it fails outside any test
    expected: Node | None  # the value, where the test spells it out
    seen: str  # in its place

    def update(self, swaps: Sequence[Swap]) -> list[Edit]:
        """The value that was seen, or else the same swap that the user made in the code."""
        if self.expected and is_plain_value(self.seen, self.file.language):
            keeps_quotes = "'" in self.expected.text or '"' in self.seen or "\\'" in self.seen
            text = self.seen if keeps_quotes else self.seen.replace("'", '"')
            return [Edit(self.file, self.expected.start, self.expected.end, text)]
        pairs = [(swap.was[0], swap.now[0]) for swap in swaps if len(swap.was) == len(swap.now) == 1]
        return [
            Edit(self.file, token.start, token.end, text)
            for was, now in pairs
            for token in self.tokens
            if token.kind == was.kind and (text := _swapped(token, was, now)) != token.text
            if was.kind == "name" or self.assertion.start <= token.start < self.assertion.end
        ]


def expectation_of(rejection: Rejection, project: Snapshot) -> Expectation | None:
    if not (rejection.place and (file := project.read(rejection.place.path))):
        return None
    nodes, line = nodes_of(file.text, file.language), rejection.place.line
    statements = (node for node in nodes if node.is_statement or node.parent is nodes[0])
    holding = [node for node in statements if node.line <= line <= node.line + node.text.count("\n")]
    if not holding:
        return None
    assertion, test = holding[-1], innermost(project.functions(file), line)
    start, end = (test.start, test.end) if test else (0, len(file.text))
    tokens = [token for token in lex(file.text, file.language, comments=False) if start <= token.start < end]
    other = {plain(a): b for a, b in zip(rejection.sides, reversed(rejection.sides), strict=True)}
    values = [n for n in nodes if n.is_value and start <= n.start < end and plain(n.text) in other]
    # An argument may equal a side by chance, and lies deeper. A table of cases lies outside the assertion.
    own = sorted((n for n in values if assertion in n.ancestors()), key=lambda n: len([*n.ancestors()]))
    listed = [node for node in values if line_at(file, node.start) < assertion.line]
    expected = own[0] if own else listed[0] if len(listed) == 1 else None
    return Expectation(
        rejection, file, assertion, tokens, expected, other[plain(expected.text)] if expected else ""
    )


def plain(code: str) -> str:
    """Without what differs between a value as it is written and as it is printed."""
    return re.sub(r",(?=[)\]}])", "", "".join(code.split())).replace('"', "'")


def is_plain_value(text: str, language: str) -> bool:
    """Not an object's description, nor a value that was cut short, nor one that holds a secret."""
    tokens = lex(re.sub(r"\w+(?=: )|\b(?:True|False|None|true|false|null|nil)\b", "0", text), language)
    has_code = any(token.kind in ("name", "keyword") or token.text == "<" for token in tokens)
    return not has_code and not re.search(r"\.\.\.|…|\[\d+ chars\]", text) and mask_secrets(text) == text


def _swapped(token: Token, was: Token, now: Token) -> str:
    if token.kind != "string":
        return now.text if token.text == was.text else token.text
    old, new = was.text[1:-1], now.text[1:-1]
    return token.text.replace(old, new) if old else token.text
