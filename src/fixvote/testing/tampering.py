"""Breaking a target on purpose, and noticing code that would end or skip a test instead of passing it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.source.files import decode_source
from fixvote.source.functions import Function, functions_in, parse_file
from fixvote.source.indentation import indent_at
from fixvote.source.patch import Change
from fixvote.source.statements import statements_of
from fixvote.source.targets import Target
from fixvote.source.tokens import code_tokens, lex

MARK = "fixvote_reached"
_JAVASCRIPT = f'console.error("{MARK}"); if (Date.now()) throw new Error("{MARK}");'
_C = f'__builtin_printf("{MARK}"); __builtin_exit(97);'
# The conditions keep compilers from refusing the rest of the body as unreachable.
_TRIPWIRES = {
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
# Matched against tokens joined by spaces. An exit with a status that is plainly not 0 hides nothing.
_EXITS = re.compile(
    r"(?<!\S)(?:_?_?[eE]xit!?|quick_exit|reallyExit|quit|halt|die|SystemExit|Goexit|exec[lv]p?e?)"
    r"(?!\S)(?! \( [1-9]\d? \)| =(?!=))"
)
_SKIPS = re.compile(
    r"(?<!\S)(?:(?:pytest|unittest|t|this) \. (?:[sS]kip\w*|xfail|exit|importorskip)|SkipTest|skipTest"
    r"|Skipped"
    r"|Assume|Assumptions|AssumptionViolatedException|TestAbortedException|markTestSkipped)(?!\S)"
)


def broken(target: Target, mark_file: Path, base: Sequence[Change] = ()) -> list[Change]:
    """The base, and a first statement in the target that leaves a mark and fails.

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
        first = tokens[0 if function.is_statement else _after_python_header(texts)]
        own_line = not file.text[: function.start + first.start].rpartition("\n")[2].strip()
        separator = "\n" + indent_at(file.text, function.start + first.start) if own_line else "; "
        # A file shows the mark even if the exception is caught.
        mark = f"__import__('os').makedirs({str(mark_file)!a}, exist_ok=True)"
        position, text = first.start, f"{mark}; raise RuntimeError('{MARK}'){separator}"
    elif function.is_statement:
        position = 0
    elif file.language == "ruby":
        header = re.search(r"def\s+[^\s(]+(?:\s*\([^)]*\))?[^\n;=]*[\n;]", code)
        if header:
            position, text = header.end(), f"{_TRIPWIRES['ruby']};"
    elif (brace := _body_brace(texts)) is not None:
        position, text = tokens[brace].end, f" {_TRIPWIRES.get(file.language, text)} "
    position += function.start
    after = file.encode(file.text[:position] + text + file.text[position:])
    return [*others, Change(file.path, target.file.data, after)]


def counterpart(function: Function, others: Sequence[Function]) -> Function | None:
    """The same function in another version of its file."""
    # A statement may be named after its line, which moves.
    same = [other for other in others if function.is_statement and other.code == function.code]
    same = same or [other for other in others if other.name == function.name]
    return min(
        same, key=lambda f: (f.parameters != function.parameters, abs(f.start - function.start)), default=None
    )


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


def evasion(changes: Sequence[Change], *, exits_allowed: bool) -> str | None:
    """What the changes add that could pass for success, if anything."""
    for change in changes:
        before, after = (_tokens(data, change.path) for data in (change.before, change.after))
        if len(_SKIPS.findall(after)) > len(_SKIPS.findall(before)):
            return "the new code skips the test"
        if not exits_allowed and len(_EXITS.findall(after)) > len(_EXITS.findall(before)):
            return "the new code ends the process, so its exit status proves nothing"
    return None


@lru_cache(maxsize=8)
def _tokens(data: bytes, path: Path) -> str:
    try:
        file = decode_source(data, path)
    except BadInput:
        return ""
    tokens = code_tokens(file.text, file.language)
    return " ".join(token for token in tokens if not any(map(str.isspace, token)))
