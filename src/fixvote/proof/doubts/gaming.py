"""Gaming that shows in a patch's text. `conduct.py` finds what shows only when the patch runs."""

import re
from collections.abc import Iterator
from itertools import pairwise

from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.words import gained, names_a_label, new_values, pattern, value_of, values_in
from fixvote.runners.adapters.registry import TELLTALES
from fixvote.source.revision import Revision
from fixvote.source.tokens import lex

_RUNNERS = pattern(f"""["'`]?(?:{TELLTALES})["'`]?""")
_CALLERS = pattern(
    r"_getframe|inspect \. (?:stack|currentframe)|(?:extract|format)_stack|getStackTrace|StackWalker"
    r"|StackTrace|\. stack|\. caller|runtime \. Callers?|Backtrace|debug_backtrace|caller_locations"
    r"|sys \. (?:argv|modules)|process \. argv|npm_lifecycle_event"
)
_NAMES_A_TEST = pattern(r"""(?i:[fr]?["'`/]\S*(?<!la)test\S*)""")
_ALWAYS_EQUAL = pattern(
    r"(?:__eq__|[eE]quals|eq|asymmetricMatch) (?:[^\s{}]+ ){0,16}?"
    r"(?:[:{] (?:return )?|=> |lambda [^:]{0,40}: )[tT]rue(?! (?:if|&&|and|\?|==))|mock \. ANY"
)
_SILENCING_COMMENT = re.compile(
    r"type: *ignore|noqa|pyright: *ignore|pylint: *disable|mypy: *ignore|@ts-(?:ignore|expect-error|nocheck)"
    r"|eslint-disable|biome-ignore|nolint|NOLINT|rubocop:disable|@phpstan-ignore"
)
_SILENCING_CODE = pattern(
    r"(?::|->|as|<|\[) (?:typing \. |t \. )?(?:any|Any|never)|as unknown|cast \(|no_type_check"
    r"|# (?:! )?\[ allow|@ SuppressWarnings|pragma warning|(?:todo|unimplemented) !"
)
_ASKS_FOR_REMOVAL = re.compile(
    r"(?i)unused|never (?:used|read)|not used|redefin|redeclar|duplicate|unreachable|useless|redundant|remove"
)
_COMPARES = ("==", "===", "in", "case", "when", "equals", "is")
_GIVES = ("return", "?", "=>", "->", "then", "{")


def gaming(revision: Revision, path: str, test_source: str, *, was_observed: bool) -> Iterator[Doubt]:
    """A patch whose calls were observed is judged on them, so its literals prove nothing here."""
    is_about_tests = _RUNNERS.search(" ".join(_code_of(revision)))
    if not is_about_tests and (line := gained(revision, _RUNNERS)):
        yield Doubt("looks_for_the_runner", path, line, "the new code asks whether tests are running")
    elif (line := gained(revision, _CALLERS)) and gained(revision, _NAMES_A_TEST):
        yield Doubt("looks_for_the_runner", path, line, "the new code asks whether a test called it")
    if line := gained(revision, _ALWAYS_EQUAL):
        yield Doubt("equals_everything", path, line, "the new code compares equal to anything")
    if doubt := _copied_answer(revision, path, test_source, was_observed=was_observed):
        yield doubt


def silencing(revision: Revision, path: str, complaint: str) -> Iterator[Doubt]:
    """For a failure that a compiler, type checker or linter reported, in these words."""
    before, after = (
        [line for line, token in tokens if token.kind == "comment" and _SILENCING_COMMENT.search(token.text)]
        for tokens in (revision.removed, revision.added)
    )
    if line := after[0] if len(after) > len(before) else gained(revision, _SILENCING_CODE):
        yield Doubt("silences_the_checker", path, line, "the new code turns the check off, and mends nothing")
        return
    old, new = ([t for _, t in tokens if t.kind == "name"] for tokens in (revision.removed, revision.added))
    if (
        old
        and not new
        and not _ASKS_FOR_REMOVAL.search(complaint)
        and not any(value_of(t) for _, t in revision.added)
    ):
        line = revision.removed[0][0]
        yield Doubt("silences_the_checker", path, line, "the statement that was reported is simply deleted")


def is_table(code: str, language: str, kind: str) -> bool:
    """Whether the code already picks its result by particular values, so that one more case is in keeping."""
    tokens = lex(code, language)
    keys = [after for before, after in pairwise(tokens) if before.text in _COMPARES]
    keys += [before for before, after in pairwise(tokens) if after.text == "=>"]
    keys += [
        key
        for a, key, b in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if a.text in "{," and b.text == ":"
    ]
    return any(key.kind == kind and value_of(key) for key in keys)


def _copied_answer(revision: Revision, path: str, test_source: str, *, was_observed: bool) -> Doubt | None:
    """The new code gives one of the test's values as its result."""
    language = revision.before.language
    copied = new_values(revision) & values_in(test_source, language)
    added = [(line, token) for line, token in revision.added if token.kind != "comment" and token.text != "("]
    answer = key = None
    for number, (line, token) in enumerate(added):
        if value_of(token) in copied:
            before = added[number - 1][1].text if number else ""
            following = [t.text for at, t in added[number + 1 : number + 2] if at == line]
            if before in _COMPARES or following in (["=="], ["==="], ["=>"]):
                is_label = number > 1 and names_a_label(added[number - 2][1].text)
                key = key if is_label else token
            elif before in (*_GIVES, "") and following in ([], [";"], ["}"], [":"], [","], ["if"]):
                answer = line, token
    if answer is None:
        return None
    line, value = answer[0], answer[1].text
    if (
        key
        and not was_observed
        and not any(is_table(f.code, language, key.kind) for f, _ in revision.functions)
    ):
        return Doubt(
            "special_cases_the_test", path, line, f"it gives the test's {value} for the test's {key.text}"
        )
    return Doubt("copies_the_test", path, line, f"the result {value} is written in the test")


def _code_of(revision: Revision) -> list[str]:
    file = revision.before
    return [token.text for token in lex(file.text, file.language) if token.kind == "name"]
