"""Reading a model's reply as a sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, islice

from fixvote.errors import BadInput
from fixvote.models.protocol import Reply
from fixvote.proposals.markdown import (
    Block,
    announces_message,
    code_blocks,
    is_warning,
    message_of,
    without_thinking,
)
from fixvote.proposals.needs import newly_needed
from fixvote.proposals.omissions import is_elided, restored
from fixvote.proposals.statements import unfenced_span, versions_of
from fixvote.source.bug import Bug
from fixvote.source.context import shown_constant
from fixvote.source.files import past_limits
from fixvote.source.functions import Function, find_functions
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.keys import vote_key
from fixvote.source.languages import language_named
from fixvote.source.matching import Matcher
from fixvote.source.parsing import TooTangled, count_errors, parse_snippet
from fixvote.source.recovery import functions_by_layout
from fixvote.source.statements import as_statement, find_statements
from fixvote.source.tokens import code_tokens, parses
from fixvote.voting.sample import Rejection, Sample

# A reply with more blocks is refused. Each block is read together with all the others, so this keeps the
# work linear in the reply's length.
MAX_BLOCKS = 32
# A reply is also refused if, without its reasoning, it is this much longer than twice the bug. The parser
# can take quadratic time on text that is not code.
MAX_EXTRA_CHARACTERS = 50_000
# Of several blocks, a valid fix is chosen first, and else the one whose rejection comes first here.
_PREFERENCE = (None, "elided", "unparsable", "unchanged", "other_function", "no_code")
_DEFINES = re.compile(r"=|#\s*define\b")


@dataclass(frozen=True)
class _Original:
    """What every sample of a bug is compared with."""

    function: Function | None  # may be a statement
    key: str
    parses: bool  # a macro, or syntax newer than the parser, can make good code look broken


def read_reply(reply: Reply, bug: Bug, *, filters: bool) -> Sample:
    """The fixed function and the commit message in a reply. See `read_code` for `filters`."""
    if reply.finish != "stop":
        return Sample(reply.index, "", rejection="refused" if reply.finish == "refused" else "cut_off")
    text = without_thinking(reply.text.replace("\r\n", "\n"), bug.code)
    if (blocks := blocks_of(text, bug)) is None:
        return Sample(reply.index, "", rejection="no_code")
    if not blocks:
        return _read_unfenced(reply.index, text, bug, filters)
    codes = [block.code for block in blocks]
    samples = [
        _read(reply.index, code, bug, filters, elsewhere=[*codes[:row], *codes[row + 1 :]])
        for row, code in enumerate(codes)
    ]
    edges = [0, *(edge for block in blocks for edge in (block.start, block.end)), len(text)]
    prose = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    row = _answer_row(samples, codes, prose, bug) if len(blocks) > 1 else 0
    best = samples[row]
    if best.rejection in ("no_code", "other_function", "unchanged"):
        best = _with_constants_alone(best, codes, bug)
    return replace(best, message=message_of(_passages(best, row, codes, prose, bug)))


def blocks_of(text: str, bug: Bug) -> list[Block] | None:
    """None if the reply is past a limit."""
    if _is_past_limits(text, bug):
        return None
    blocks = list(islice(code_blocks(text, bug.language), MAX_BLOCKS + 1))
    return blocks if len(blocks) <= MAX_BLOCKS else None


def _is_past_limits(text: str, bug: Bug) -> bool:
    return len(text) > 2 * len(bug.code) + MAX_EXTRA_CHARACTERS or bool(past_limits(text, bug.language))


def _with_constants_alone(rejected: Sample, codes: Sequence[str], bug: Bug) -> Sample:
    """Accept a reply that changes only a constant, and does not repeat the function."""
    try:
        constants = [
            statement.code
            for code in (reversed(codes) if bug.context else ())
            for statement in find_statements(code, bug.language)
            if shown_constant(statement.code, bug.context, bug.language)
        ]
    except TooTangled:
        return rejected
    sample = _read(rejected.index, bug.code, bug, True, [*constants, *codes]) if constants else rejected
    return rejected if sample.rejection else sample


def _answer_row(samples: Sequence[Sample], codes: Sequence[str], prose: Sequence[str], bug: Bug) -> int:
    """The block with the last real fix. Others may quote the bug, or show a draft or a mistake."""
    rows = range(len(samples))
    found = {
        row: function
        for row in rows
        if samples[row].code and (function := _choose(_versions(codes[row], bug), bug))
    }
    warned = {row for row in found if is_warning(prose[row], codes[row])}
    if found.keys() - warned:
        owner = _likeliest([found[row] for row in found if row not in warned], bug).owner
        set_aside = warned | {row for row in found if owner and found[row].owner not in ("", owner)}
    else:
        set_aside = set()
    return min(reversed(rows), key=lambda row: (row in set_aside, _rank(samples[row], bug)))


def _passages(best: Sample, row: int, codes: Sequence[str], prose: Sequence[str], bug: Bug) -> list[str]:
    """Where the message of the block at `row` may be, the likeliest first. `prose` surrounds the blocks."""
    # The blocks with its imports and helpers are part of the answer.
    while row and best.imports and not _choose(_versions(codes[row - 1], bug), bug):
        row -= 1
    passages = [*prose[row::-1], prose[-1]]
    if row and re.match(r"\s*[a-z]", prose[row]) and message_of([prose[row]]):  # a sentence around a quote
        passages[0] = f"{prose[row - 1].strip().removesuffix(':')} {prose[row].strip()}"
    is_code = (
        codes[0].strip() in bug.code or any(functions_by_layout(codes[0], bug.language)) if row else True
    )
    return [codes[0], *passages] if not is_code and announces_message(prose[0]) else passages


def _functions(code: str, language: str) -> list[Function]:
    try:
        return find_functions(code, language)
    except TooTangled:
        return []


def _versions(code: str, bug: Bug) -> list[Function]:
    """The parts of some code among which the fix is to be chosen."""
    statement = as_statement(bug.code, bug.language)
    try:
        return versions_of(statement, code, bug.language) if statement else find_functions(code, bug.language)
    except TooTangled:
        return []


def require_one_function(code: str, language: str) -> None:
    """Refuse a dataset's bug of several functions: only one is read from each reply."""
    outer = [function.name for function in _outermost(_functions(code, language))]
    if len(outer) > 1 and parses(code, language) and not as_statement(code, language):
        raise BadInput(f'"buggy" must be one function, but holds {outer[0]} and {outer[1]}')


def read_code(
    index: int, code: str, message: str, bug: Bug, *, filters: bool, elsewhere: Sequence[str] = ()
) -> Sample:
    """The bug's function among some code, with what it newly needs from there or from `elsewhere`.

    With `filters`, an unchanged, unparsable, abridged or other function is rejected, and what the code merely
    left out is put back. Without, any code counts, as in the published methods.
    """
    if _is_past_limits(code, bug):
        return Sample(index, "", message, rejection="no_code")
    return replace(_read(index, code.replace("\r\n", "\n"), bug, filters, elsewhere), message=message)


def _read(index: int, text: str, bug: Bug, filters: bool, elsewhere: Sequence[str] = ()) -> Sample:
    try:
        return _read_function(index, text, bug, filters, elsewhere)
    except TooTangled:
        return Sample(index, "", rejection="no_code")


def _read_function(index: int, text: str, bug: Bug, filters: bool, elsewhere: Sequence[str]) -> Sample:
    text = re.sub(r"\A\s*<\?php\b|\?>\s*\Z", "", text) if bug.language == "php" else text
    text = dedent(text.strip(), indent_at(text, len(text) - len(text.lstrip())), bug.language)
    if not code_tokens(text, bug.language):
        return Sample(index, "", rejection="no_code")
    if as_statement(bug.code, bug.language):
        chosen, functions = _choose(_versions(text, bug), bug), find_functions(text, bug.language)
        functions = [f for f in functions if not (chosen and chosen.start <= f.start < chosen.end)]
    else:
        chosen, functions = _function_in(text, bug, filters)
    code = chosen.code if chosen else text
    needs: tuple[str, ...] = ()
    if chosen and (code != text or elsewhere):
        siblings = [f for f in _outermost(functions) if _is_beside(f, chosen)]
        siblings += [
            f for block in elsewhere for f in find_functions(block, bug.language) if "." not in f.name
        ]
        needs = newly_needed(chosen, text, elsewhere, siblings, bug)
    if not filters:
        return Sample(index, code, imports=needs)
    if chosen:
        code = restored(code, bug.code, bug.language)
    return Sample(index, code, imports=needs, rejection=_rejection(code, bug, bool(chosen), bool(needs)))


def _function_in(text: str, bug: Bug, filters: bool) -> tuple[Function | None, list[Function]]:
    """The fixed function, and all the functions in the text."""
    original = _original(bug.code, bug.language)
    functions = find_functions(text, bug.language)
    chosen = _choose(functions, bug)
    is_whole = chosen is not None and chosen.end - chosen.start == len(text)
    if not is_whole and original.parses and not parses(text, bug.language):
        # After a syntax error the parser's function boundaries are unreliable, so go by indentation.
        functions = list(functions_by_layout(text, bug.language))
        chosen = _choose(functions, bug)
    if original.function is None or (chosen is None and not filters):
        chosen = functions[0] if functions and original.function else None
    if chosen and not is_whole and not original.parses and not _is_balanced(chosen.code, bug.language):
        chosen = replace(chosen, code=text[chosen.start :], end=len(text))  # an error ended it early
    return chosen, functions


def _rejection(code: str, bug: Bug, is_found: bool, adds_imports: bool) -> Rejection | None:
    original = _original(bug.code, bug.language)
    if is_elided(code, bug.code, bug.language):
        return "elided"
    if not parses(code, bug.language):
        table = language_named(bug.language)
        errors, before = (count_errors(parse_snippet(text, table).root) for text in (code, bug.code))
        if original.parses or errors > before:
            return "unparsable"
    if not is_found and original.function:
        is_other = original.function.is_statement or find_functions(code, bug.language)
        return "other_function" if is_other else "no_code"
    if not adds_imports and vote_key(code, bug.language, bug.code) == original.key:
        return "unchanged"
    return None


@lru_cache(maxsize=64)
def _original(code: str, language: str) -> _Original:
    function = as_statement(code, language) or next(iter(find_functions(code, language)), None)
    return _Original(function, vote_key(code, language, code), parses(code, language))


def _choose(functions: Sequence[Function], bug: Bug) -> Function | None:
    """The outermost function with the bug's name. `versions_of` has already filtered statements."""
    original = _original(bug.code, bug.language).function
    named = [f for f in functions if f.is_statement or (original and f.bare_name == original.bare_name)]
    return _likeliest(_outermost(named), bug) if named else None


def _outermost(functions: Sequence[Function]) -> list[Function]:
    """The functions that do not begin inside another."""
    nested, reach = set(), 0
    for start, group in groupby(sorted(functions, key=lambda f: f.start), lambda f: f.start):
        if start < reach:
            nested.add(start)
        reach = max(reach, *(function.end for function in group))
    return [function for function in functions if function.start not in nested]


def _likeliest(named: Sequence[Function], bug: Bug) -> Function:
    """Of several with the bug's name, the one in its class that is most like it but no plain copy."""
    original = _original(bug.code, bug.language).function
    if len(named) < 2 or original is None:
        return named[0]
    old = code_tokens(bug.code, bug.language)
    owner = (bug.owner or original.owner).rpartition(".")[2]
    shown = {
        code_tokens(f.code, bug.language) for text in bug.context for f in _functions(text, bug.language)
    }
    owners = {name: place for place, name in enumerate(dict.fromkeys(f.owner for f in named))}

    def likeness(function: Function) -> tuple[int, ...]:
        new = code_tokens(function.code, bug.language)
        shared = sum(block.size for block in Matcher(old, new).get_matching_blocks())
        return (
            not owner or function.owner.rpartition(".")[2] in ("", owner),
            new not in shown,
            function.parameters.replace(" ", "") == original.parameters.replace(" ", ""),
            new != old and shared * 2 > len(old),
            3 * shared - len(new),
            -owners[function.owner],  # a reply begins with the class that it was asked about
        )

    return max(reversed(named), key=likeness)


def _is_balanced(code: str, language: str) -> bool:
    tokens = code_tokens(code, language)
    return tokens.count("{") == tokens.count("}")


def _is_beside(function: Function, chosen: Function) -> bool:
    """Whether this is another function at the top level, or in the chosen one's class."""
    holds_chosen = function.start <= chosen.start < function.end
    return not holds_chosen and function.owner in ("", chosen.owner)


def _rank(sample: Sample, bug: Bug) -> tuple[int, bool, bool, bool]:
    """Lower is better. Without filters nothing is rejected, but a fix still comes before a quote."""
    functions = _versions(sample.code, bug)
    is_copy = code_tokens(sample.code, bug.language) == code_tokens(bug.code, bug.language)
    return _PREFERENCE.index(sample.rejection), not functions, _choose(functions, bug) is None, is_copy


def _read_unfenced(index: int, text: str, bug: Bug, filters: bool) -> Sample:
    original = _original(bug.code, bug.language).function
    if original and original.is_statement:
        start, end = unfenced_span(original, text, bug.language) or (len(text), len(text))
        return replace(_read(index, text[start:end], bug, filters), message=message_of([text[:start]]))
    functions = list(functions_by_layout(text, bug.language))
    # Code that does not parse cannot be found by layout, so look for a header with the function's name.
    name = re.escape(original.bare_name) if original else None
    head = re.search(rf"(?m)^(?>.*?\b{name} ?\().*[{{:;}}]$", text) if name is not None else None
    if not functions and not head:
        return Sample(index, "", message_of([text]), rejection="no_code")
    start = functions[0].start if functions else head.start() if head else 0
    start = text.rfind("\n", 0, start) + 1
    imports = re.search(rf"(?m)^(?:{language_named(bug.language).imports})", text[:start])
    top = imports.start() if imports else _constants_start(text, start, bug.language)
    sample = _read(index, text[start:], bug, filters, elsewhere=[text[top:start]] if top < start else ())
    return replace(sample, message=message_of([text[:top]]))


def _constants_start(text: str, start: int, language: str) -> int:
    """The start of any constants that are defined between the prose and `start`."""
    for paragraph in reversed(re.split(r"(?<=\n\n)", text[:start])):
        if paragraph.strip() and not (_DEFINES.search(paragraph) and parses(paragraph, language)):
            break
        start -= len(paragraph)
    return start
