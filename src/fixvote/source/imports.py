"""Import statements: what each one binds, whether a file has it, and where a new one goes."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from fixvote.source.indentation import indent_at
from fixvote.source.languages import Language
from fixvote.source.matching import common_ends
from fixvote.source.outline import Item, outline
from fixvote.source.parsing import Syntax
from fixvote.source.tokens import code_tokens, comments_in, without_comments

# What must stay above the imports, besides comments.
_HEADER = re.compile(
    r"""<\?php|package\s|declare\s*\(|namespace\s+[\w\\]+\s*;|[ru]?["']|#!|#\s*pragma\s+once|extern crate"""
)


@dataclass(frozen=True)
class Import:
    """One imported thing, as a statement of its own."""

    text: str
    name: str | None  # None if it binds names without listing them, as `#include` does


def is_import(statement: str, language: Language) -> bool:
    return re.match(language.imports, statement) is not None


def split_import(statement: str, language: Language) -> list[Import]:
    return [Import(*one) for one in language.split_import(without_comments(statement, language.name))]


def file_imports(syntax: Syntax, position: int) -> list[tuple[Item, list[Import]]]:
    """Each import statement that the code at `position` can see."""
    return [
        (item, split_import(syntax.text[item.start : item.end], syntax.language))
        for item in outline(syntax, position)
        if is_import(syntax.text[item.start : item.end], syntax.language) and not _is_trait_use(item, syntax)
    ]


def _is_trait_use(item: Item, syntax: Syntax) -> bool:
    return syntax.language.imports_mix_in and bool(indent_at(syntax.text, item.start))


def insertions(
    syntax: Syntax, statements: Sequence[str], defined: Collection[str], position: int
) -> Iterator[tuple[int, str]]:
    """Where to insert what, so that the code at `position` has these imports."""
    present = file_imports(syntax, position)
    have = [one for item, parts in present if not _is_for_typing(item, syntax) for one in parts]
    anchors = _leading_imports(syntax, position)
    missing = []
    for wanted in sorted(
        (one for s in statements for one in split_import(s, syntax.language)),
        key=lambda one: one.text.lower(),
    ):
        if wanted.name not in defined and not any(_covers(one, wanted, syntax.language) for one in have):
            have.append(wanted)
            missing.append(wanted.text)
    for text in missing:
        if anchors:
            yield _beside(anchors, text, syntax)
    if missing and not anchors:
        start = preamble_end(syntax, position)
        rest = syntax.text[start:]
        above = "\n" * (start > syntax.top and not syntax.text[:start].replace("\r", "").endswith("\n\n"))
        blank_lines = syntax.language.blank_lines if rest.startswith(("def ", "class ")) else 1
        below = "" if rest.startswith(("\n", "\r\n")) else "\n" * blank_lines
        # Svelte's style is to indent the whole script.
        indent = indent_at(rest, len(rest) - len(rest.lstrip())) if syntax.top else ""
        yield start, above + "".join(f"{indent}{text}\n" for text in missing) + below


def preamble_end(syntax: Syntax, position: int) -> int:
    """The start of the line after a file's header and first imports."""
    text, end = syntax.text, 0
    if anchors := _leading_imports(syntax, position):
        return next_line(text, anchors[-1].end)
    for item in outline(syntax, position):
        if not _HEADER.match(text, item.start):
            # A comment right above the first statement belongs to it. A blank line ends the file's header.
            top = text.rfind("\n", 0, item.start) + 1
            gaps = [
                gap.end()
                for gap in re.finditer(r"\A(?:#!.*\n)?(?:#.*coding[:=].*\n)?|(?<=\n)\r?\n", text[:top])
            ]
            comments = comments_in(text[:top], syntax.language.name)
            free = [gap for gap in gaps if not any(t.start < gap < t.end for t in comments)]
            return end or max([syntax.top, *free])
        end = next_line(text, item.end)
    return max(end, syntax.top)


def _leading_imports(syntax: Syntax, position: int) -> list[Item]:
    """The unconditional imports above `position`, up to the first definition after them."""
    found: list[Item] = []
    for item in outline(syntax, position):
        text = syntax.text[item.start : item.end]
        if item.start >= position or item.conditional:
            continue
        if is_import(text, syntax.language):
            if not _is_trait_use(item, syntax):
                found.append(item)
        elif found and item.encloses and text.startswith(("mod ", "pub mod ")):
            found = []  # a Rust module does not see the imports around it
        elif found and item.names and "\n" in text.strip() and not syntax.language.imports_anywhere:
            break
    return found


def _beside(anchors: Sequence[Item], new: str, syntax: Syntax) -> tuple[int, str]:
    """The position and text of a new import: among the most similar imports, in alphabetical order."""
    text = syntax.text
    spans = [(item.start, item.end) for item in anchors]
    groups = [span for span in spans if re.match(r"import\s*\(\s*\n", text[span[0] : span[1]])]
    if pattern := syntax.language.grouped_import:
        inner = [one.span() for group in groups for one in re.compile(pattern).finditer(text, *group)]
        spans, new = (inner, new.removeprefix("import ")) if inner else (spans, new)
    likeness = {span: _likeness(text[span[0] : span[1]], new, syntax.language) for span in spans}
    alike = [span for span in spans if likeness[span] == max(likeness.values())]
    earlier = [(start, end) for start, end in alike if text[start:end].lower() <= new.lower()]
    start, end = earlier[-1] if earlier else alike[0]
    line = indent_at(text, start) + new + "\n"
    # The first `#include` may have to be first, and `__future__` must be.
    stays_first = "__future__" in text[start:end] or (start == spans[0][0] and text[start] == "#")
    if earlier or stays_first:
        futures = [stop for begin, stop in spans if "__future__" in text[begin:stop]]
        return next_line(text, max([end, *futures])), line
    return text.rfind("\n", 0, start) + 1, line


def _likeness(statement: str, new: str, language: Language) -> tuple[bool, bool, int]:
    a, b = (re.findall(r"\w+|\S", text) for text in (statement, new))
    is_standard = language.is_standard_import
    same_group = not is_standard or is_standard(statement) == is_standard(new)
    return "__future__" not in statement, same_group, common_ends(a, b)[0]


def next_line(text: str, end: int) -> int:
    return text.find("\n", max(end - 1, 0)) + 1 or len(text)


def _is_for_typing(item: Item, syntax: Syntax) -> bool:
    guard = re.compile(r"if (?:\w+\.)?TYPE_CHECKING:.*\n(?:[ \t].*\n|\r?\n)*")
    return item.conditional and any(m.start() < item.start < m.end() for m in guard.finditer(syntax.text))


def _covers(have: Import, wanted: Import, language: Language) -> bool:
    a, b = (
        [text.strip("'\"") for text in code_tokens(one.text, language.name) if text != ";"]
        for one in (have, wanted)
    )
    if a == b or (a[-1:] == ["*"] and a[:-1] == b[:-1]):
        return True
    # `import xml.dom` binds `xml`, but does not load `xml.sax`.
    is_submodule = b[:3] == ["import", wanted.name, "."] and "as" not in b
    return wanted.name is not None and have.name == wanted.name and not is_submodule
