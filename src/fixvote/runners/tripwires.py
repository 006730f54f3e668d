"""Breaking a target on purpose, to learn whether the tests run it."""

import re
from collections.abc import Sequence
from pathlib import Path

from fixvote.runners.workbench import Run
from fixvote.source.files import decode_source
from fixvote.source.functions import functions_in, parse_file
from fixvote.source.indentation import indent_at
from fixvote.source.patch import Change
from fixvote.source.revision import counterpart
from fixvote.source.statements import statements_of
from fixvote.source.targets import Target
from fixvote.source.tokens import lex

MARK = "fixvote_reached"
_JAVASCRIPT = f'console.error("{MARK}"); if (Date.now()) throw new Error("{MARK}");'
_C = f'__builtin_printf("{MARK}"); __builtin_exit(97);'
# The conditions keep compilers from refusing the rest of the body as unreachable.
TRIPWIRES = {
    "java": f'System.err.println("{MARK}"); if (true) throw new Error("{MARK}");',
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "go": f'if println("{MARK}"); true {{ panic("{MARK}") }};',
    "rust": f'if true {{ panic!("{MARK}"); }}',
    "c": _C,
    "cpp": _C,
    "csharp": f'if (System.Environment.TickCount64 != 0) throw new System.Exception("{MARK}");',
    "php": f'throw new \\Error("{MARK}");',
    "ruby": f'raise Exception, "{MARK}"',
}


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
    code = file.text[function.start : function.end]
    tokens = [token for token in lex(code, file.language) if token.kind != "comment"]
    texts = [token.text for token in tokens]
    position, text = len(code), f" ) {MARK} ("  # with no block to enter, only the file is shown to be used
    if file.language == "python":
        # A folder shows the mark even if the exception is caught. Tests mock `os`, and not `posix` below it.
        tripwire = f"__import__('posix').mkdir({str(mark)!a}); raise RuntimeError('{MARK}')"
        number = 0 if function.is_statement else _after_python_header(texts)
        first = tokens[number]
        if number and _is_docstring(code, first.end, first.text):  # it may hold the failing doctest
            position, text = first.end, f"; {tripwire}"
        elif file.text[: function.start + first.start].rpartition("\n")[2].strip():
            position, text = first.start, f"{tripwire}; "
        else:
            position, text = first.start, f"{tripwire}\n{indent_at(file.text, function.start + first.start)}"
    elif function.is_statement:
        position = 0
    elif file.language == "ruby":
        header = re.search(r"def\s+[^\s(]+(?:\s*\([^)]*\))?[^\n;=]*[\n;]", code)
        if header:
            position, text = header.end(), f"{TRIPWIRES['ruby']};"
    elif (brace := _body_brace(texts)) is not None:
        position, text = tokens[brace].end, f" {TRIPWIRES.get(file.language, text)} "
    position += function.start
    after = file.encode(file.text[:position] + text + file.text[position:])
    return [*others, Change(file.path, target.file.data, after)]


def _is_docstring(code: str, end: int, token: str) -> bool:
    return token.endswith(("'", '"')) and code[end:].lstrip(" \t")[:1] in ("", "\r", "\n", "#")


def _after_python_header(texts: Sequence[str]) -> int:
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
    """Whether a run with a tripwire shows it, apart from the mark that Python leaves on disk."""

    def told(run: Run) -> str:
        return "\n".join([run.exit.output, *(problem.message for problem in run.report.problems.values())])

    is_python = target.file.language == "python"
    # A statement is broken by a syntax error, and a complaint about one may not quote the line.
    is_unparsable = target.function.is_statement and not is_python
    signs = (MARK, target.file.path.name, "SyntaxError") if is_unparsable else (MARK,)
    # A JIT compiler never runs Python's tripwire, but quotes it as code that it cannot compile.
    if any(sign in told(after) and sign not in told(before) for sign in signs):
        return True
    return not is_python and _ending(after) != _ending(before)


def _ending(run: Run) -> tuple[str | int, tuple[str, ...]]:
    """The status of a run that was stopped only tells which signal ended it."""
    return run.exit.stopped or run.exit.status, run.failing
