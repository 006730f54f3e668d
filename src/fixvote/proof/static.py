"""The first rung of the ladder: the errors that a change brings, which show without running it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.runners.verdict import Verdict
from fixvote.source.files import SourceFile
from fixvote.source.functions import Function, functions_in
from fixvote.source.languages import language_named
from fixvote.source.matching import common_ends
from fixvote.source.patch import Change
from fixvote.source.revision import Revision, revisions_of
from fixvote.support.text import read_text


def new_error(changes: Sequence[Change]) -> str | None:
    """The first, with its file's name. An error that was there before the change does not count."""
    revisions = revisions_of(changes)
    patched = {revision.after.path: revision.after.text for revision in revisions}
    for revision in revisions:
        before, after = revision.before, revision.after
        if not (errors_in := language_named(before.language).errors_in):
            continue
        old, new = _in_one_function(revision) or (before.text, after.text)
        module = after.text if new is after.text else before.text
        # Most changes have no error at all, and then the old code need not be read.
        if errors := errors_in(new, module, after.path, lambda path: patched.get(path) or _saved(path)):
            known = errors_in(old, before.text, before.path, _saved)
            if known is not None and errors - known:
                return f"{after.path.name}: {next(iter(errors - known))}"
    return None


def refused_for(error: str) -> Verdict:
    return Verdict("failed").refused(f"it brings a new error in {error}")


def _in_one_function(revision: Revision) -> tuple[str, str] | None:
    """Its code before and after, if only its body changes. That is checked far sooner than a whole file."""
    old, new = revision.before.text, revision.after.text
    head, tail = common_ends(old, new)
    for function in _functions(revision.before):
        if function.start <= head and len(old) - tail <= function.end:
            start = old.rfind("\n", 0, function.start) + 1
            was, now = old[start : function.end], new[start : function.end + len(new) - len(old)]
            if "".join(function.parameters.split()) not in "".join(was[: head - start].split()):
                return None
            # An indented function parses only inside a block.
            owner = function.owner if function.owner.isidentifier() else "_"
            block = f"class {owner}:\n" * (start < function.start)
            return block + was, block + now
    return None


@lru_cache(maxsize=16)
def _functions(file: SourceFile) -> list[Function]:
    """An outer function comes before those inside it."""
    with suppress(BadInput):
        return sorted(functions_in(file), key=lambda function: function.start)
    return []


def _saved(path: Path) -> str:
    with suppress(OSError):
        return read_text(path)
    return ""
