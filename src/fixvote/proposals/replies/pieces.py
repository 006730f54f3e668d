"""The definitions and imports in a reply's blocks, and which of them are versions of the bug's code."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from fixvote.proposals.replies.markdown import Block
from fixvote.source.bug import Bug
from fixvote.source.context import HAS_VALUE
from fixvote.source.definitions import Class, definitions_in
from fixvote.source.functions import Function, find_functions
from fixvote.source.imports import Import, is_import, split_import
from fixvote.source.indentation import at_column_0, dedent, indent_at
from fixvote.source.languages import language_named, language_of
from fixvote.source.parsing import parse_snippet
from fixvote.source.recovery import functions_by_layout
from fixvote.source.statements import as_statement, find_statements, statements_of
from fixvote.source.tokens import CLOSERS, OPENERS, code_tokens, lex, parses

_LONGEST_IMPORT = 2000  # characters
# Only the last versions in a text are considered, since each costs a pass over the text.
_MAX_VERSIONS = 32
_EXAMPLE = re.compile(r"(?:print|println|puts|p|echo|assert|console|System|Console|var_dump)\b")


@dataclass(frozen=True, eq=False)
class Piece:
    """A function, a class or a statement in a reply."""

    function: Function
    block: Block
    is_version: bool = False  # it may be meant to replace the bug's code
    is_broken: bool = False  # a syntax error hides where it ends

    @property
    def is_function(self) -> bool:
        return _is_function(self.function)

    @property
    def owner(self) -> str:
        """The class that the code or its label puts it in, without any outer ones."""
        *owners, last = re.split(r"::|\.", self.block.name)
        by_label = owners[-1] if owners and last == self.function.bare_name else ""
        return self.function.owner.rpartition(".")[2] or by_label

    def holds(self, other: "Piece") -> bool:
        return self.block is other.block and self.function.start <= other.function.start < self.function.end


@dataclass(frozen=True)
class Contents:
    """All the code in a reply."""

    blocks: Sequence[Block]
    pieces: Sequence[Piece]
    imports: Sequence[Import]

    def has_version(self, block: Block) -> bool:
        return any(piece.is_version and piece.block is block for piece in self.pieces)


def contents_of(blocks: Sequence[Block], bug: Bug) -> Contents:
    blocks = [replace(block, code=_without_tags(block.code, bug.language)) for block in blocks]
    pieces = [piece for block in blocks for piece in _pieces_in(block, bug)]
    return Contents(blocks, pieces, _imports("\n".join(block.code for block in blocks), bug.language))


def whole_block(block: Block) -> Piece:
    """A block as one piece without a name."""
    return Piece(Function("", "", 1, 1, block.code, end=len(block.code)), block)


@lru_cache(maxsize=64)
def original_of(code: str, language: str) -> Function | None:
    """A bug's code as a statement or a function. A dataset's may be a fragment, which is neither."""
    return as_statement(code, language) or next(iter(find_functions(code, language)), None)


def unfenced_block(text: str, bug: Bug) -> Block:
    """The code in a reply that has no fences, which is empty if there is none."""
    original, language = original_of(bug.code, bug.language), bug.language
    if original and original.is_statement:
        start, end = _unfenced_span(original, text, language) or (len(text), len(text))
        return Block(text[:start], text[start:end])
    starts = [function.start for function in functions_by_layout(text, language)]
    # Code that does not parse cannot be found by layout, so look for a header with the function's name.
    if original:
        head = re.search(rf"(?m)^(?>.*?\b{re.escape(original.bare_name)} ?\().*[{{:;}}]$", text)
        starts += [head.start()] if head else []
    if not starts:
        return Block(text, "")
    start = text.rfind("\n", 0, starts[0]) + 1
    # Imports and constants may stand between the prose and the function.
    for paragraph in reversed(re.split(r"(?<=\n\n)", text[:start])):
        if paragraph.strip() and not (HAS_VALUE.search(paragraph) and parses(paragraph, language)):
            break
        start -= len(paragraph)
    if imports := re.search(rf"(?m)^(?:{language_named(language).imports})", text[: starts[0]]):
        start = imports.start()
    return Block(text[:start], text[start:])


def _without_tags(code: str, language: str) -> str:
    if tags := language_named(language).tags:
        code = re.sub(rf"\A\s*{re.escape(tags[0])}|{re.escape(tags[1])}\s*\Z", "", code)
    return at_column_0(code, language)


def _pieces_in(block: Block, bug: Bug) -> Iterator[Piece]:
    """In source order. What lies inside a function is no piece of its own, unless it is a version."""
    text, language = block.code, language_of(block.path) or bug.language
    found, broken = _definitions(text, language, trusts_errors=parses(bug.code, bug.language))
    original, versions = original_of(bug.code, bug.language), set()
    if not original:
        yield replace(whole_block(block), is_version=True)
    elif original.is_statement:
        versions = set(joined := _statement_versions(original, text, language))
        found = [*joined, *(each for each in found if each not in versions)]
    else:
        versions = {each for each in found if _is_function(each) and each.bare_name == original.bare_name}
    function_end = version_end = 0
    for function in sorted(found, key=lambda function: (function.start, -function.end)):
        is_version = function in versions and function.start >= version_end
        if is_version or function.start >= max(function_end, version_end):
            yield Piece(function, block, is_version, function in broken)
            if function not in broken:
                version_end = function.end if is_version else version_end
                function_end = max(function_end, function.end) if _is_function(function) else function_end


def _definitions(text: str, language: str, *, trusts_errors: bool) -> tuple[list[Function], set[Function]]:
    """The functions, classes and statements of a text, and the functions among them whose end is unknown."""
    functions, broken = find_functions(text, language), set[Function]()
    if any(function.code == text for function in functions):
        return functions, broken
    if trusts_errors and not parses(text, language):
        # After a syntax error the parser's boundaries are unreliable, so indentation decides.
        parsed = {function.start: function for function in functions}
        laid_out = functions_by_layout(text, language)
        functions = [replace(each, name=parsed.pop(each.start, each).name) for each in laid_out]
        functions, broken = [*functions, *parsed.values()], set(parsed.values())
    syntax = parse_snippet(text, language_named(language))
    classes = [each for each in definitions_in(syntax) if isinstance(each, Class)]
    return [*functions, *classes, *statements_of(syntax)], broken


def _is_function(piece: Function) -> bool:
    return bool(piece.name) and not piece.is_statement and not isinstance(piece, Class)


def _imports(text: str, language: str) -> list[Import]:
    """The import statements at column 0, found by tokens, since the text around them may be prose."""
    table, found = language_named(language), []
    for start in re.finditer(rf"(?m)^(?={table.imports})", text):
        rest, depth, end = text[start.start() : start.start() + _LONGEST_IMPORT], 0, 0
        for token in lex(rest, language):
            if depth <= 0 and "\n" in rest[end : token.start].replace("\\\n", ""):
                break
            depth += (token.text in OPENERS) - (token.text in CLOSERS)
            end = token.end
        if is_import(rest[:end], table):
            found += split_import(rest[:end], table)
    if table.has_unnamed_uses:
        # A trait is used without being named, so its import is like one that lists no names.
        counts = Counter(code_tokens(text, language))
        return [replace(one, name=None) if counts[one.name or ""] == 1 else one for one in found]
    return found


def _statement_versions(original: Function, text: str, language: str) -> list[Function]:
    """The statements that may replace the original, each joined with related ones on adjacent lines.

    Unlike a function, a statement may have no name, and may become several.
    """
    statements = find_statements(text, language)
    found = [s for s in statements if _is_version(s, original, language)][-_MAX_VERSIONS:]
    if not parses(text, language):
        # Code left over on a statement's last line means that a syntax error ended the statement early.
        found = [s for s in found if not code_tokens(text[s.end :].partition("\n")[0].lstrip(","), language)]
    return [_with_neighbours(s, statements, original, text, language) for s in found]


def _unfenced_span(original: Function, text: str, language: str) -> tuple[int, int] | None:
    """The last span that begins a line as the original does, ends its paragraph, and parses."""
    heads = "|".join(map(re.escape, (*code_tokens(original.code, language)[:1], *original.defines)))
    starts = [match.start() for match in re.finditer(rf"(?m)^(?:{heads})", text)]
    spans = [(start, (text + "\n\n").index("\n\n", start)) for start in starts[-_MAX_VERSIONS:]]
    return next((span for span in reversed(spans) if parses(text[span[0] : span[1]], language)), None)


def _is_version(statement: Function, original: Function, language: str) -> bool:
    if original.defines:
        return not set(original.defines).isdisjoint(statement.defines)
    old, new = (
        {token.text for token in lex(each.code, language) if token.kind in ("name", "keyword")}
        for each in (original, statement)
    )
    return not _is_example(statement, original) and 2 * len(old & new) >= len(old)


def _is_example(statement: Function, original: Function) -> bool:
    return bool(_EXAMPLE.match(statement.code)) and not _EXAMPLE.match(original.code)


def _with_neighbours(
    chosen: Function, statements: Sequence[Function], original: Function, text: str, language: str
) -> Function:
    def belongs(other: Function) -> bool:
        if not original.defines:
            return not other.defines and not _is_example(other, original)
        # `NAMES.sort()` belongs, as does an `if` that sets NAMES. A second plain definition is a quote.
        head, own = (code_tokens(each.code, language)[0] for each in (other, chosen))
        return head != own and _is_version(other, original, language) if other.defines else head in names

    names, indent = original.defines, indent_at(text, chosen.start)
    peers = [s for s in statements if s.owner == chosen.owner and indent_at(text, s.start) == indent]
    above, below = ({s.end_line + 1: s for s in peers}, {s.start_line - 1: s for s in peers})
    first = last = chosen
    while (other := above.get(first.start_line)) and belongs(other):
        first = other
    while (other := below.get(last.end_line)) and belongs(other):
        last = other
    code = dedent(text[first.start : last.end], indent, language)
    return replace(chosen, code=code, start=first.start, end=last.end)
