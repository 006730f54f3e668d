"""Putting a fixed function into its file, with the imports and definitions that it needs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from fixvote.source.context import nearby_definitions, shown_constant
from fixvote.source.edits import Edit, replacing
from fixvote.source.files import SourceFile, newline_of
from fixvote.source.functions import find_functions, functions_of, parse_file
from fixvote.source.imports import file_imports, insertions, is_import, next_line, preamble_end
from fixvote.source.indentation import at_column_0, dedent, indent_at
from fixvote.source.languages import Language, language_named
from fixvote.source.merge import Layout, merge, refit, step_of
from fixvote.source.outline import Item, outline
from fixvote.source.parsing import Syntax, parse_snippet
from fixvote.source.targets import Target, parameter_types
from fixvote.source.tokens import code_tokens, comments_in, without_tokens

_FIELD = re.compile(r"field|const(?!r)|^expression_statement$|^assignment$|^property_declaration$")


def splice(target: Target, code: str, imports: Sequence[str] = ()) -> tuple[Edit, ...]:
    """The smallest edits that turn the target into `code`. There are none if the code is the same.

    `imports` holds the import statements and definitions that `code` needs. Those that the file lacks are
    added. A constant that the file has and the target uses gets the new value.
    """
    file, function = target.file, target.function
    language = language_named(file.language)
    layout = _layout(target, language)
    code = _without_unsavable_comments(at_column_0(code, file.language), file)
    original = file.text[function.start : function.end]
    merged = merge(original, code, language, layout)
    edits = [replacing(file, function.start, function.end, merged)] if merged != original else []
    if imports:
        edits += _additions(target, code, imports, layout)
    return tuple(edits)


def insert_below(target: Target, code: str, imports: Sequence[str] = ()) -> tuple[Edit, ...]:
    """The edits that add a new definition next to the target, with what it needs."""
    layout = _layout(target, language_named(target.file.language))
    return (*_additions(target, code, imports, layout), _beside(target, code, layout))


def _without_unsavable_comments(code: str, file: SourceFile) -> str:
    """Drops the comments that the file's encoding cannot hold, so that the fix itself can be saved."""
    if code.isascii():
        return code
    encoding, comments = file.format.encoding, comments_in(code, file.language)
    unsavable = [c for c in comments if c.text.encode(encoding, "ignore").decode(encoding) != c.text]
    return without_tokens(code, unsavable)


def _layout(target: Target, language: Language) -> Layout:
    text, function = target.file.text, target.function
    nearby = text[function.start : next_line(text, function.end)]
    newline = newline_of(nearby if "\n" in nearby else text)
    step = step_of(function.code, language)
    if not step:  # a one-line function shows no indentation, so the rest of the file decides
        steps = Counter(re.findall(r"(?m)^\S.*\n([ \t]+)[^\s*]", text))
        step = steps.most_common(1)[0][0] if steps else "    "
    return Layout(indent_at(text, function.start), step, newline)


def _additions(target: Target, code: str, needed: Sequence[str], layout: Layout) -> Iterator[Edit]:
    file, function = target.file, target.function
    syntax = parse_file(file)
    language, items = syntax.language, outline(syntax, function.start)
    statements = [text for text in needed if is_import(text, language)]
    defined = {name for item in items for name in item.names}
    for position, text in insertions(syntax, statements, defined, function.start):
        yield Edit(file, position, position, text.replace("\n", layout.newline))
    imported = {one.name for _, parts in file_imports(syntax, function.start) for one in parts}
    definitions = [text for text in dict.fromkeys(needed) if text not in statements]
    tokens = code_tokens("\n".join([code, *definitions]).replace(".#", "."), file.language)
    members = {name.lstrip("$") for before, name in pairwise(tokens) if before in (".", "->", "::")}
    at_top: dict[bool, list[str]] = {False: [], True: []}  # by `in_class`
    helpers = []
    for text in reversed(definitions):
        helper = next((f.bare_name for f in find_functions(text, file.language) if f.start == 0), None)
        names = {helper.lstrip("#")} if helper else _defined_by(text, language)
        is_constant = not helper and language.file_constants and re.match(language.file_constants, text)
        is_bare = language.implicit_self and not is_constant
        in_class = bool(layout.indent and (names & members or is_bare))
        sees_all = language.implicit_self or function.is_statement
        seen = [item for item in items if sees_all or (item.scope == "class") == in_class]
        taken = {name for item in seen for name in item.names} | (set() if in_class else imported)
        if not names or (names & taken and not (helper and _is_new_overload(text, target, syntax))):
            yield from _redefinition(target, text, [item for item in seen if names == set(item.names)])
            continue
        # A constant is evaluated when the file loads, so a helper that it calls must be above it.
        is_called_on_load = any(helper in code_tokens(other, file.language) for other in at_top[in_class])
        if helper and not is_called_on_load and not function.is_statement and (in_class or not layout.indent):
            helpers.append(text)
        else:
            at_top[in_class].insert(0, text)
    for in_class, texts in at_top.items():
        if texts:
            yield _at_top(target, syntax, texts, in_class, layout)
    yield from (_beside(target, text, layout) for text in reversed(helpers))


def _is_new_overload(text: str, target: Target, syntax: Syntax) -> bool:
    """Only the number of parameters counts, since a reply may have guessed at a method that it cannot see."""
    if not syntax.language.has_overloads:
        return False
    language = target.file.language
    helper = find_functions(text, language)[0]
    return not any(
        "..." in other.parameters
        or len(parameter_types(other.parameters, language))
        == len(parameter_types(helper.parameters, language))
        for other in functions_of(syntax)
        if other.bare_name == helper.bare_name
    )


def _redefinition(target: Target, text: str, namesakes: Sequence[Item]) -> tuple[Edit, ...]:
    """The edits that give an existing constant a new value, if the prompt showed its definition."""
    file = target.file
    if not namesakes or not shown_constant(text, nearby_definitions(target), file.language):
        return ()
    start, end = namesakes[-1].start, namesakes[-1].end
    old = file.text[start:end].rstrip() + ";" * (text.endswith(";") and file.text.startswith(";", end))
    code = dedent(old, indent_at(file.text, start), file.language)
    return splice(Target(file, replace(target.function, code=code, start=start, end=start + len(old))), text)


def _defined_by(text: str, language: Language) -> set[str]:
    return {name for item in outline(parse_snippet(text, language), -1) for name in item.names}


def _beside(target: Target, helper: str, layout: Layout) -> Edit:
    file, function, language = target.file, target.function, language_named(target.file.language)
    gap = layout.newline * (2 if layout.indent else 1 + language.blank_lines)
    if function.is_statement and "\n" not in helper:  # one more constant or field
        gap = layout.newline
    text = layout.indent + refit(helper, language, layout)
    if language.declares_before_use:
        position = _comments_start(file.text, function.start, language)
        return Edit(file, position, position, text + gap)
    rest = re.compile(r"[^\r\n]*").match(file.text, function.end)
    position = rest.end() if rest else function.end
    return Edit(file, position, position, gap + text + "," * file.text.startswith(",", function.end))


def _at_top(target: Target, syntax: Syntax, texts: Sequence[str], in_class: bool, layout: Layout) -> Edit:
    """Inserts definitions below the file's imports or the class's fields, and below what they use."""
    file, language, newline = target.file, syntax.language, layout.newline
    items = outline(syntax, target.function.start)
    around = [item for item in items if item.encloses]
    holders = [item for item in around if item.scope == "class" and in_class]
    holders = holders or [item for item in around if item.scope == "file"]
    if not holders or (holders[-1].depth and not _starts_line(file.text, holders[-1].start)):
        position = holders[-1].start if holders else target.function.start
        return Edit(file, position, position, "".join(text + newline for text in texts))
    holder = holders[-1]
    peers = [item for item in items if item.depth == holder.depth]
    # A statement that runs when the file loads needs its definitions above it, in any language.
    stays_above = language.declares_before_use or target.function.is_statement
    position = _top_of(syntax, peers, holder, texts, stays_above)
    inner = Layout(indent_at(file.text, holder.start), layout.step, newline)
    gap = newline * (1 if holder.depth else language.blank_lines)
    is_long = any("\n" in text for text in texts)
    block = (gap * is_long).join(inner.indent + refit(text, language, inner) + newline for text in texts)
    above = file.text[:position].removesuffix("\n").rpartition("\n")[2].strip()
    is_last = position > 0 and file.text[position - 1] != "\n"
    is_apart = bool(above) and (not holder.depth or is_import(above, language))
    below = gap * bool(file.text[position:].partition("\n")[0].strip())
    return Edit(file, position, position, newline * (is_last + is_apart) + block + below)


def _top_of(
    syntax: Syntax, peers: Sequence[Item], holder: Item, texts: Sequence[str], stays_above: bool
) -> int:
    """Where new definitions go among `peers`. `holder` is the peer that contains the function."""
    text, language = syntax.text, syntax.language
    used = set(code_tokens("\n".join(texts), language.name))
    imported = {item: [one.name for one in parts] for item, parts in file_imports(syntax, holder.start)}
    anchors = []
    for item in peers:
        names = used.intersection([*item.names, *imported.get(item, ())])
        is_heading = (
            _FIELD.search(item.kind) if holder.scope == "class" else holder.depth and item in imported
        )
        is_above = item.start < holder.start
        if (is_above and (names or is_heading)) or (names and not stays_above):
            anchors.append(item)
            used -= names
    start = 0 if holder.depth else preamble_end(syntax, holder.start)
    if not anchors:
        return _comments_start(text, peers[0].start, language) if holder.depth else start
    if not anchors[-1].conditional:
        return max(start, next_line(text, anchors[-1].end))
    after = next((item for item in peers if item.start > anchors[-1].start and not item.conditional), None)
    return max(start, _comments_start(text, after.start, language) if after else len(text))


def _starts_line(text: str, position: int) -> bool:
    return not text[text.rfind("\n", 0, position) + 1 : position].strip()


def _comments_start(text: str, position: int, language: Language) -> int:
    """The start of the comment lines just above a position, or else of its own line."""
    start = text.rfind("\n", 0, position) + 1
    while start:
        above = text.rfind("\n", 0, start - 1) + 1
        line = text[above:start].strip()
        if line.endswith("*/"):
            above = text.rfind("\n", 0, max(text.rfind("/*", 0, start), 0)) + 1
        if not re.match(language.comments, text[above:start].lstrip()):
            break
        start = above
    return start
