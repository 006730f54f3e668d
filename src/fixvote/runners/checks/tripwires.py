"""Breaking a target on purpose, to learn whether the tests run it."""

from collections.abc import Sequence
from pathlib import Path

from tree_sitter import Node

from fixvote.runners.workbench import Run
from fixvote.source.files import decode_source
from fixvote.source.functions import Function, functions_in, parse_file
from fixvote.source.indentation import indent_at
from fixvote.source.languages import language_named
from fixvote.source.parsing import Syntax
from fixvote.source.patch import Change
from fixvote.source.revision import counterpart
from fixvote.source.statements import statements_of
from fixvote.source.targets import Target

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
    position, text = _insertion(function, parse_file(file), mark)
    after = file.encode(file.text[:position] + text + file.text[position:])
    return [*others, Change(file.path, target.file.data, after)]


def _insertion(function: Function, syntax: Syntax, mark: Path) -> tuple[int, str]:
    language, body = syntax.language, None if function.is_statement else _body_of(function, syntax)
    tripwire = language.tripwire % {"mark": MARK}
    start = syntax.offset(body.start_byte) if body else function.start
    if language.blocks == "indentation":
        # A mark on disk shows even if the exception is caught.
        tripwire = f"{language.mark_on_disk % {'path': str(mark)}}; {tripwire}"
        first = body.named_child(0) if body else None
        if first and [part.type for part in first.children] == ["string"]:  # it may hold the failing doctest
            return syntax.offset(first.end_byte), f"; {tripwire}"
        is_after_code = syntax.text[:start].rpartition("\n")[2].strip()
        return start, tripwire + ("; " if is_after_code else f"\n{indent_at(syntax.text, start)}")
    if body and language.blocks == "end":
        return start, f"{tripwire};"
    if body and syntax.text[start] == "{":
        return start + 1, f" {tripwire} "
    # With no block to enter, only the file is shown to be used.
    return function.start if function.is_statement else function.end, f" ) {MARK} ("


def _body_of(function: Function, syntax: Syntax) -> Node | None:
    nodes = [syntax.root]
    for node in nodes:  # outer ones first
        start, end = syntax.offset(node.start_byte), syntax.offset(node.end_byte)
        if function.start <= start and end <= function.end and (body := node.child_by_field_name("body")):
            return body
        nodes += node.named_children if start < function.end and function.start < end else ()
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
