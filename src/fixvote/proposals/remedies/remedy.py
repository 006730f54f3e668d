"""What a remedy is, and what it is made from."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from fixvote.runners.compiler import Compiler
from fixvote.runners.diagnostics import Diagnostic
from fixvote.source.edits import Edit
from fixvote.source.files import SourceFile
from fixvote.source.languages import language_named
from fixvote.source.snapshot import Snapshot
from fixvote.source.tokens import Token, lex


@dataclass(frozen=True)
class Remedy:
    message: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Site:
    error: Diagnostic
    file: SourceFile  # that holds the error
    project: Snapshot
    earlier: Mapping[str, SourceFile]  # the last working version of each file that has changed since
    compiler: Compiler | None = None


def uses_of(name: str, file: SourceFile) -> Iterator[tuple[Token, str, str]]:
    """Each use of a name as code, also inside an interpolated string, with the tokens on either side."""
    tokens = lex(file.text, file.language, comments=False)
    texts = ["", *(token.text for token in tokens), ""]
    for number, token in enumerate(tokens):
        if token.text == name:
            yield token, texts[number], texts[number + 2]
        elif token.kind == "string" and name in token.text and re.match(r"(?i:r?fr?)['\"]|`|\$", token.text):
            for field in re.finditer(r"\{[^{}]*\}", token.text):
                for use in re.finditer(rf"(?<![\w'\"]){re.escape(name)}(?![\w'\"])", field[0]):
                    start = token.start + field.start() + use.start()
                    yield Token(name, "name", start, start + len(name)), field[0][use.start() - 1], ""


def is_related(file: SourceFile, other: SourceFile) -> bool:
    """Whether code in one of the files can use names from the other."""
    return other.language in (file.language, *language_named(file.language).sees.split())
