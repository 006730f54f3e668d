"""Syntax trees, from tree-sitter."""

import bisect
import importlib
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import tree_sitter
from tree_sitter import Node

from fixvote.errors import BadInput
from fixvote.source.languages import Language

# Recovering from errors can take quadratic time. Real code needs a tenth of this for each megabyte.
PARSE_SECONDS = 2.0
_UNTIMED_BYTES = 8_000
_CHUNK = 1024

_THREAD = threading.local()  # a parser holds state, so each thread has its own

_MACRO = rb"[A-Z][A-Z0-9]*_[A-Z0-9_]*[A-Z0-9]"
_ATTRIBUTE_MACRO = b"(?m)" + b"|".join(
    (
        rb"(?:(?<=\bclass )|(?<=\bstruct ))[A-Z][A-Z0-9_]+(?= \w+\s*(?:final\s*)?[{:])",  # class API Name {
        rb"(?:(?<=[a-z*] )|(?<=\n))%s(?= \w+[ *]+\w+\()" % _MACRO,  # API int f(
        rb"(?<=[a-z*] )(?<!static )(?<!const )(?<!inline )(?<!virtual )%s(?= \w+\()" % _MACRO,  # int CDECL f(
        rb"(?:(?<=\) )|(?<=const )|(?<=_ )|(?<=\)\n) *)%s\([^()\n]*\)(?=\s*\{|;)"
        % _MACRO,  # f() REQUIRES(lock) {
        rb"(?<=[;{}\n]\n)[ \t]*%s[ \t]*$" % _MACRO,  # a statement without its semicolon
    )
)
# `#if` around indented lines, which may be part of an expression.
_INNER_CONDITIONAL = rb"(?m)^# *if.*\n(?:(?:[ \t].*|# *el.*|\r)?\n)++# *endif"


class TooTangled(BadInput):
    """The parser ran out of time, which happens on text that is not code."""


@dataclass(frozen=True)
class Syntax:
    """The tree of a text, which may have been parsed inside a frame such as a class."""

    language: Language
    grammar: str
    text: str
    data: bytes  # what was parsed
    root: Node
    shift: int  # the number of bytes that the frame puts before the text
    top: int = 0  # where the code begins in the text; in a component, that is after the `<script>` tag

    def offset(self, byte: int) -> int:
        """Converts a byte offset in the tree to a character offset in the text."""
        position = byte - self.shift
        if self._continuation_bytes:
            position -= bisect.bisect_left(self._continuation_bytes, byte)
        return 0 if position < 0 else min(position, len(self.text))

    @cached_property
    def _continuation_bytes(self) -> list[int]:
        return [] if self.data.isascii() else [m.start() for m in re.finditer(rb"[\x80-\xbf]", self.data)]

    def line_of(self, node: Node) -> int:
        """The line of the text on which a node starts, from 1."""
        return node.start_point.row + 1 - self.data.count(b"\n", 0, self.shift)

    def text_of(self, node: Node | None) -> str:
        return self.data[node.start_byte : node.end_byte].decode(errors="replace") if node else ""


@cache
def load_grammar(grammar: str) -> tree_sitter.Language:
    module, function = grammar.split(":")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


def parse(text: str, language: Language, grammar: str, frame: str = "%s") -> Syntax:
    # Some grammars need a final line end.
    data = (frame % text + "\n").encode(errors="surrogatepass")
    root = _tree(data, grammar)
    if root.has_error and language.has_macros and (plain := _without_macros(data)) != data:
        root = min(_tree(plain, grammar), root, key=_error_score)
    return Syntax(language, grammar, text, data, root, frame.index("%s"))


def _tree(data: bytes, grammar: str) -> Node:
    parsers: dict[str, tree_sitter.Parser] = vars(_THREAD)
    # The parser is put back only after success, because one that was cut short would resume that parse.
    parser = parsers.pop(grammar, None) or tree_sitter.Parser(load_grammar(grammar))
    if len(data) < _UNTIMED_BYTES:
        tree = parser.parse(data)
    else:
        deadline = time.thread_time() + PARSE_SECONDS * (1 + len(data) / 1_000_000)

        def read(offset: int, _: object) -> bytes:
            # After the deadline this reports the end of the text, which stops the parser.
            return data[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

        tree = parser.parse(read)
        if time.thread_time() >= deadline:
            raise TooTangled("it takes too long to parse; is it source code in this language?")
    parsers[grammar] = parser
    return tree.root_node


def _without_macros(data: bytes) -> bytes:
    """Blank out the macros that most often derail the C grammars. Every byte keeps its place."""

    def blank(match: re.Match[bytes]) -> bytes:
        return re.sub(rb"[^\n]", b" ", match[0])

    data = re.sub(_INNER_CONDITIONAL, lambda match: re.sub(rb"(?m)^#.*", blank, match[0]), data)
    return re.sub(_ATTRIBUTE_MACRO, blank, data)


def _error_score(root: Node) -> tuple[bool, int]:
    return root.is_error, count_errors(root)


def readings(code: str, language: Language) -> Iterator[Syntax]:
    """Each way to parse a snippet, the likeliest first."""
    for grammar in language.grammars:
        for frame in language.frames:
            yield parse(code, language, grammar, frame)


def parse_snippet(code: str, language: Language) -> Syntax:
    """The first reading without errors, or else the least damaged."""
    broken = []
    for syntax in readings(code, language):
        if not syntax.root.has_error:
            return syntax
        broken.append(syntax)
    return min(broken, key=lambda syntax: count_errors(syntax.root))


def count_errors(root: Node) -> int:
    count, stack = 0, [root] if root.has_error else []
    while stack:
        node = stack.pop()
        faulty = [child for child in node.children if child.has_error]
        count += node.is_error or not faulty
        stack += faulty
    return count
