"""Finding the fixed statement in a reply. Unlike a function it may have no name, and may become several."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fixvote.source.functions import Function
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.statements import find_statements
from fixvote.source.tokens import code_tokens, lex, parses

# Only the last versions in a text are considered, since each costs a pass over the text.
_MAX_VERSIONS = 32
_EXAMPLE = re.compile(r"(?:print|println|puts|p|echo|assert|console|System|Console|var_dump)\b")


def versions_of(original: Function, text: str, language: str) -> list[Function]:
    """The statements that may replace the original, each joined with related ones on adjacent lines."""
    statements = find_statements(text, language)
    found = [s for s in statements if _is_version(s, original, language)][-_MAX_VERSIONS:]
    if not parses(text, language):
        # Code left over on a statement's last line means that a syntax error ended the statement early.
        found = [s for s in found if not code_tokens(text[s.end :].partition("\n")[0].lstrip(","), language)]
    return [_with_neighbours(s, statements, original, text, language) for s in found]


def unfenced_span(original: Function, text: str, language: str) -> tuple[int, int] | None:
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
