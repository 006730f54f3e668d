"""Breaking a target on purpose, to learn whether the tests run it."""

import re
from collections.abc import Sequence
from pathlib import Path

from fixvote.runners.workbench import Run
from fixvote.source.files import decode_source
from fixvote.source.functions import functions_in, parse_file
from fixvote.source.indentation import indent_at
from fixvote.source.languages import language_named
from fixvote.source.patch import Change
from fixvote.source.revision import counterpart
from fixvote.source.statements import statements_of
from fixvote.source.targets import Target
from fixvote.source.tokens import lex

MARK = "fixvote_reached"


def with_tripwire(target: Target, mark: Path, base: Sequence[Change] = ()) -> list[Change]:
    """The base changes, plus a first statement in the target that leaves a mark and fails.

    Where no such statement can stand, as before a field, the file is made not to parse.
    """
    file, function = target.file, target.function
    others = [change for change in base if change.path != file.path]
    for change in set(base) - set(others):
        file = decode_source(change.after, file.path)
        if function.is_statement:
            same = [other for other in statements_of(parse_file(file)) if other.code == function.code]
            function = min(same, key=lambda other: abs(other.start - function.start), default=function)
        else:
            function = counterpart(function, functions_in(file)) or function
    code, language = file.text[function.start : function.end], language_named(file.language)
    tripwire = language.tripwire % {"mark": MARK}
    tokens = [token for token in lex(code, file.language) if token.kind != "comment"]
    texts = [token.text for token in tokens]
    position, text = len(code), f" ) {MARK} ("  # with no block to enter, only the file is shown to be used
    if language.blocks == "indentation":
        # A mark on disk shows even if the exception is caught.
        tripwire = f"{language.mark_on_disk % {'path': str(mark)}}; {tripwire}"
        number = 0 if function.is_statement else _after_header(texts)
        first = tokens[number]
        if number and _is_docstring(code, first.end, first.text):  # it may hold the failing doctest
            position, text = first.end, f"; {tripwire}"
        elif file.text[: function.start + first.start].rpartition("\n")[2].strip():
            position, text = first.start, f"{tripwire}; "
        else:
            position, text = first.start, f"{tripwire}\n{indent_at(file.text, function.start + first.start)}"
    elif function.is_statement:
        position = 0
    elif language.blocks == "end":
        header = re.search(r"def\s+[^\s(]+(?:\s*\([^)]*\))?[^\n;=]*[\n;]", code)
        if header:
            position, text = header.end(), f"{tripwire};"
    elif (brace := _body_brace(texts)) is not None:
        position, text = tokens[brace].end, f" {tripwire} "
    position += function.start
    after = file.encode(file.text[:position] + text + file.text[position:])
    return [*others, Change(file.path, target.file.data, after)]


def _is_docstring(code: str, end: int, token: str) -> bool:
    return token.endswith(("'", '"')) and code[end:].lstrip(" \t")[:1] in ("", "\r", "\n", "#")


def _after_header(texts: Sequence[str]) -> int:
    depth = 0
    for number in range(texts.index("def") if "def" in texts else 0, len(texts) - 1):
        depth += (texts[number] in ("(", "[", "{")) - (texts[number] in (")", "]", "}"))
        if texts[number] == ":" and depth == 0:
            return number + 1
    return len(texts) - 1


def _body_brace(texts: Sequence[str]) -> int | None:
    end = len(texts)
    while end and texts[end - 1] in (";", ",", ")"):
        end -= 1
    depth = 0
    for number in reversed(range(end if end and texts[end - 1] == "}" else 0)):
        depth += (texts[number] == "}") - (texts[number] == "{")
        if depth == 0:
            return number
    return None


def was_noticed(target: Target, before: Run, after: Run) -> bool:
    """Whether a run with a tripwire shows it, apart from any mark that it leaves on disk."""
    marks_the_disk = bool(language_named(target.file.language).mark_on_disk)
    # A statement is broken by a syntax error, and a complaint about one may not quote the line.
    is_unparsable = target.function.is_statement and not marks_the_disk
    signs = (MARK, target.file.path.name, "SyntaxError") if is_unparsable else (MARK,)
    # A JIT compiler never runs Python's tripwire, but quotes it as code that it cannot compile.
    if any(sign in after.text and sign not in before.text for sign in signs):
        return True
    return not marks_the_disk and _ending(after) != _ending(before)


def _ending(run: Run) -> tuple[str | int, tuple[str, ...]]:
    """The status of a run that was stopped only tells which signal ended it."""
    return run.exit.stopped or run.exit.status, run.failing
