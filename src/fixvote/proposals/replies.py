"""Reading a model's reply as a sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from fixvote.models.protocol import Reply
from fixvote.proposals.markdown import code_blocks, without_thinking
from fixvote.proposals.needs import newly_needed
from fixvote.proposals.omissions import is_elided, restored
from fixvote.source.files import past_limits
from fixvote.source.functions import Function, find_functions
from fixvote.source.indentation import dedent, indent_at
from fixvote.source.keys import vote_key
from fixvote.source.languages import language_named
from fixvote.source.matching import Matcher
from fixvote.source.parsing import TooTangled, count_errors, parse_snippet
from fixvote.source.recovery import functions_by_layout
from fixvote.source.tokens import code_tokens, parses
from fixvote.values import Bug, Rejection, Sample

# Which of several blocks speaks for a reply: a fix, or else the nearest thing to one.
_PREFERENCE = (None, "elided", "unparsable", "unchanged", "other_function", "no_code")
_LABEL = re.compile(r"\A[\s#*]*commit message[\s*]*[:\n][\s*]*", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"(?im)^[\s#*]*(?:here(?: is|'s) |below is )?(?:the )?(?:fixed|corrected|updated)\b[^\n.]{0,40}:[\s*]*\Z"
)


@dataclass(frozen=True)
class _Original:
    """What every sample of a bug is compared with."""

    function: Function | None
    key: str
    parses: bool  # a macro, or syntax newer than the parser, can make good code look broken


def read_reply(reply: Reply, bug: Bug, *, filters: bool) -> Sample:
    """The fixed function and the commit message in a reply. See `read_code` for `filters`."""
    if reply.finish != "stop":
        return Sample(reply.index, "", rejection="refused" if reply.finish == "refused" else "cut_off")
    text = without_thinking(reply.text.replace("\r\n", "\n"), bug.code)
    if past_limits(text, bug.language):
        return Sample(reply.index, "", rejection="no_code")
    blocks = code_blocks(text, bug.language)
    if not blocks:
        return _read_unfenced(reply.index, text, bug, filters)
    codes = [block.code for block in blocks]
    samples = [
        _read(reply.index, code, bug, filters, elsewhere=[*codes[:row], *codes[row + 1 :]])
        for row, code in enumerate(codes)
    ]
    # A reply may quote the bug, or show a draft or an example, so the last real fix is its answer.
    best = min(reversed(samples), key=lambda sample: _rank(sample, bug)) if len(samples) > 1 else samples[0]
    prose = [text[: blocks[0].start], text[blocks[-1].end :]]
    # Some models fence the commit message too.
    is_announced = not prose[0].strip() or _LABEL.fullmatch(prose[0])
    if (
        len(blocks) > 1
        and is_announced
        and not any(functions_by_layout(codes[0], bug.language))
        and not best.imports
    ):
        prose.insert(0, codes[0])
    return replace(best, message=next(filter(None, map(_message, prose)), ""))


def read_code(index: int, code: str, message: str, bug: Bug, *, filters: bool) -> Sample:
    """The bug's function among some code, with what it newly needs.

    With `filters`, an unchanged, unparsable, abridged or other function is rejected, and what the code merely
    left out is put back. Without, any code counts, as in the published methods.
    """
    if past_limits(code, bug.language):
        return Sample(index, "", message, rejection="no_code")
    return replace(_read(index, code.replace("\r\n", "\n"), bug, filters), message=message)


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
    original = _original(bug.code, bug.language)
    functions = find_functions(text, bug.language)
    chosen = _choose(functions, bug)
    is_whole = chosen is not None and chosen.end - chosen.start == len(text)
    if not is_whole and original.parses and not parses(text, bug.language):
        # The fault may lie outside the function. If not, the parser's guess at its extent is worth nothing.
        functions = list(functions_by_layout(text, bug.language))
        chosen = _choose(functions, bug)
    if original.function is None or (chosen is None and not filters):
        chosen = functions[0] if functions and original.function else None
    if chosen and not is_whole and not original.parses and not _is_balanced(chosen.code, bug.language):
        chosen = replace(chosen, code=text[chosen.start :], end=len(text))  # an error ended it early
    code = chosen.code if chosen else text
    needs: tuple[str, ...] = ()
    if chosen and (code != text or elsewhere):
        outside = "\n".join([text[: chosen.start], text[chosen.end :], *elsewhere])
        siblings = [f for f in functions if _is_beside(f, chosen, functions)]
        siblings += [
            f for block in elsewhere for f in find_functions(block, bug.language) if "." not in f.name
        ]
        needs = newly_needed(code, outside, siblings, bug)
    if not filters:
        return Sample(index, code, imports=needs)
    if chosen:
        code = restored(code, bug.code, bug.language)
    return Sample(index, code, imports=needs, rejection=_rejection(code, bug, bool(chosen), bool(needs)))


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
        return "other_function" if find_functions(code, bug.language) else "no_code"
    if not adds_imports and vote_key(code, bug.language, bug.code) == original.key:
        return "unchanged"
    return None


@lru_cache(maxsize=64)
def _original(code: str, language: str) -> _Original:
    function = next(iter(find_functions(code, language)), None)
    return _Original(function, vote_key(code, language, code), parses(code, language))


def _choose(functions: Sequence[Function], bug: Bug) -> Function | None:
    """The function with the bug's name; among overloads, the one most like it that is not a plain copy."""
    original = _original(bug.code, bug.language).function
    named = [f for f in functions if original and f.bare_name == original.bare_name]
    if len(named) < 2 or original is None:
        return next(iter(named), None)
    old = code_tokens(bug.code, bug.language)

    def likeness(function: Function) -> tuple[bool, bool, bool, int]:
        new = code_tokens(function.code, bug.language)
        shared = sum(block.size for block in Matcher(old, new).get_matching_blocks())
        is_outermost = not any(f.start < function.start < f.end for f in named)
        same_parameters = function.parameters.replace(" ", "") == original.parameters.replace(" ", "")
        return is_outermost, same_parameters, new != old and shared * 2 > len(old), 3 * shared - len(new)

    return max(reversed(named), key=likeness)


def _is_balanced(code: str, language: str) -> bool:
    tokens = code_tokens(code, language)
    return tokens.count("{") == tokens.count("}")


def _is_beside(function: Function, chosen: Function, functions: Sequence[Function]) -> bool:
    """Whether it is another outermost function, at the top or in the chosen one's class."""
    is_nested = any(f.start < function.start < f.end for f in functions)
    holds_chosen = function.start <= chosen.start < function.end
    return not is_nested and not holds_chosen and function.owner in ("", chosen.owner)


def _rank(sample: Sample, bug: Bug) -> tuple[int, bool, bool, bool]:
    """Lower is better. Without filters nothing is rejected, but a fix still comes before a quote."""
    functions = find_functions(sample.code, bug.language)
    is_copy = code_tokens(sample.code, bug.language) == code_tokens(bug.code, bug.language)
    return _PREFERENCE.index(sample.rejection), not functions, _choose(functions, bug) is None, is_copy


def _read_unfenced(index: int, text: str, bug: Bug, filters: bool) -> Sample:
    functions = list(functions_by_layout(text, bug.language))
    original = _original(bug.code, bug.language).function
    # Code that does not parse has no layout to go by, but it begins on the line that the bug began with.
    head = re.search(rf"(?m)^.*\b{re.escape(original.bare_name)} ?\(.*[{{:;}}]$", text) if original else None
    if not functions and not head:
        return Sample(index, "", _message(text), rejection="no_code")
    start = functions[0].start if functions else head.start() if head else 0
    start = text.rfind("\n", 0, start) + 1
    imports = re.search(rf"(?m)^(?:{language_named(bug.language).imports})", text[:start])
    sample = _read(
        index, text[start:], bug, filters, elsewhere=[text[imports.start() : start]] if imports else ()
    )
    return replace(sample, message=_message(text[: imports.start() if imports else start]))


def _message(prose: str) -> str:
    return _LEAD_IN.sub("", _LABEL.sub("", prose.strip())).strip()
