"""Putting a fixed function into its file."""

from collections.abc import Sequence
from dataclasses import dataclass

from fixvote.source.files import SourceFile
from fixvote.source.indentation import indent_at, indent_by
from fixvote.source.targets import Target


@dataclass(frozen=True)
class Edit:
    file: SourceFile
    start: int  # in characters of `file.text`
    end: int
    text: str


def splice(target: Target, code: str, imports: Sequence[str] = ()) -> tuple[Edit, ...]:
    file, function = target.file, target.function
    text = indent_by(code, indent_at(file.text, function.start), file.language)
    return (Edit(file, function.start, function.end, text),)
