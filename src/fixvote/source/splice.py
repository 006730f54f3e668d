"""Putting a fixed function into its file, with the imports and helpers that it needs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from fixvote.source.files import SourceFile
from fixvote.source.functions import find_functions, parse_file
from fixvote.source.imports import insertions, is_import, preamble_end
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.languages import Language, language_named
from fixvote.source.matching import common_ends
from fixvote.source.merge import Layout, merge, refit, step_of
from fixvote.source.outline import outline
from fixvote.source.targets import Target
from fixvote.source.tokens import lex


@dataclass(frozen=True)
class Edit:
    file: SourceFile
    start: int  # in characters of `file.text`
    end: int
    text: str


def splice(target: Target, code: str, imports: Sequence[str] = ()) -> tuple[Edit, ...]:
    """The least edits that make the target the same code as `code`; none if it is that already.

    `imports` is `Sample.imports`: import statements and new helper functions. What the file has is not added.
    """
    file, function = target.file, target.function
    language = language_named(file.language)
    layout = _layout(target, language)
    code = dedent(code.strip(), indent_at(code, len(code) - len(code.lstrip())), file.language)
    code = _without_unsavable_comments(code, file)
    original = file.text[function.start : function.end]
    merged = merge(original, code, language, layout)
    edits = []
    if merged != original:
        head, tail = common_ends(original, merged)
        edits.append(
            Edit(file, function.start + head, function.end - tail, merged[head : len(merged) - tail])
        )
    if imports:
        edits += _additions(target, code, imports, layout)
    return tuple(edits)


def _without_unsavable_comments(code: str, file: SourceFile) -> str:
    """An arrow in a model's comment must not cost the fix of a Latin-1 file."""
    for token in reversed(lex(code, file.language)):
        if (
            token.kind == "comment"
            and token.text.encode(file.encoding, "ignore").decode(file.encoding) != token.text
        ):
            code = code[: token.start] + code[token.end :]
    return code


def _layout(target: Target, language: Language) -> Layout:
    text, function = target.file.text, target.function
    nearby = text[max(function.start - 2, 0) : function.end + 2]
    sample = nearby if "\n" in nearby else text
    newline = "\r\n" if sample.count("\r\n") * 2 > sample.count("\n") else "\n"
    step = step_of(function.code, language)
    if not step:  # a function on one line: the first levels elsewhere in the file tell
        steps = Counter(re.findall(r"(?m)^\S.*\n([ \t]+)[^\s*]", text))
        step = steps.most_common(1)[0][0] if steps else "    "
    return Layout(indent_at(text, function.start), step, newline)


def _additions(target: Target, code: str, needed: Sequence[str], layout: Layout) -> Iterator[Edit]:
    file, function = target.file, target.function
    syntax = parse_file(file)
    language = syntax.language
    defined = {name for item in outline(syntax, function.start) for name in item.names}
    statements = [text for text in needed if is_import(text, language)]
    for position, text in insertions(syntax, statements, defined, function.start):
        yield Edit(file, position, position, text.replace("\n", layout.newline))
    tokens = [token.text for token in lex(code, file.language)]
    members = {name for before, name in pairwise(tokens) if before in (".", "->", "::")}
    gap = layout.newline * (3 if language.name == "python" and not layout.indent else 2)
    for helper in dict.fromkeys(text for text in needed if text not in statements):
        names = [found.bare_name for found in find_functions(helper, file.language)]
        if not names or names[0] in defined:
            continue
        if layout.indent and not (names[0] in members or language.implicit_self):
            position = preamble_end(syntax, function.start)
            text = refit(helper, language, Layout("", layout.step, layout.newline))
            yield Edit(file, position, position, layout.newline * bool(position) + text + layout.newline * 2)
        elif language.name in ("c", "cpp"):  # it must be declared before its use
            position = _comments_start(file.text, function.start)
            yield Edit(file, position, position, layout.indent + refit(helper, language, layout) + gap)
        else:
            rest = re.compile(r"[^\r\n]*").match(file.text, function.end)
            position, comma = (
                rest.end() if rest else function.end,
                "," * file.text.startswith(",", function.end),
            )
            yield Edit(
                file, position, position, gap + layout.indent + refit(helper, language, layout) + comma
            )


def _comments_start(text: str, position: int) -> int:
    """The start of the comment lines just above a position, or else of its own line."""
    start = text.rfind("\n", 0, position) + 1
    while start:
        above = text.rfind("\n", 0, start - 1) + 1
        line = text[above:start].strip()
        if line.endswith("*/"):
            above = text.rfind("\n", 0, max(text.rfind("/*", 0, start), 0)) + 1
        if not text[above:start].lstrip().startswith(("//", "/*")):
            break
        start = above
    return start
