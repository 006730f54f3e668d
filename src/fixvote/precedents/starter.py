"""A small set of fixes, written for this project, for repositories with few past fixes.

Each language has one file in `starter_set/`. A fix is a line "=== kind: message", then the function
as a diff: lines that start with "-" are only in the buggy form, those with "+" only in the fixed one.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from fixvote.precedents.precedent import Precedent


@cache
def starter_precedents(language: str) -> Sequence[Precedent]:
    file = files("fixvote.precedents") / "starter_set" / f"{language}.diff"
    entries = ("\n" + file.read_text("utf-8")).split("\n=== ")[1:] if file.is_file() else []
    return tuple(_precedent(entry, language) for entry in entries)


def _precedent(entry: str, language: str) -> Precedent:
    title, *lines = entry.rstrip().split("\n")
    kind, _, message = title.partition(": ")
    buggy, fixed = ("\n".join(line[1:] for line in lines if not line.startswith(mark)) for mark in "+-")
    return Precedent(f"starter:{language}:{kind}", language, buggy, fixed, message, origin="starter")
