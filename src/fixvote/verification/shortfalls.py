"""Comparing two versions of one test by their text: what the new one no longer checks.

Whether an expectation is another one is for a run of the old test to tell. So an assertion that gives way
to one as strict is no shortfall.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from fixvote.proof.doubts.words import is_plain
from fixvote.result import LossKind
from fixvote.source.matching import shared
from fixvote.source.tokens import Token
from fixvote.verification.cases import Case, Check

_EXACT = re.compile(r"===?|is|toBe|(?i:(?!.*(?:not|almost|greater|less)).*(?:equals?|eql?!?|snapshot))")
_LOOSE = re.compile(
    r"[<>]=?|!==?|in|not|approx|isclose|isinstance|typeof|startswith|endswith|includes?|contains?|ok|exist"
    r"|assert(?:Not\w+|IsNot\w*|In|IsInstance|Almost\w+|Greater\w*|Less\w*)|above|below|closeTo"
    r"|toBe(?:CloseTo|Defined|Truthy|Greater\w+|Less\w+|InstanceOf|TypeOf)|toContain\w*|toMatch(?:Object)?"
    r"|anything|any|ANY|\w+Containing"
)
# In a type or a comprehension, some of those words compare nothing.
_NO_COMPARISON = re.compile(r"\bas [\w<>\[\], ]+|: any\b|(?<=\w)<[^()]*>(?=\()|\bfor [\w, ()]+ in\b")
_ANY_WAY_OUT = re.compile(r"or|\|\||Exception|BaseException|AssertionError")
_ERROR = re.compile(r"raises|assertRaises\w*|toThrow\w*|throws?|rejects")
_MATCHER = re.compile(r"(?i)assert\w*|expect|self|to\w*|be|\w*equal|eql|ok|true|false|none|null|undefined")
_MAY_FAIL = re.compile(r"xfail(?!\((?!reason|strict|\)))|expectedFailure|\b(?:it|test)\.fail(?:s|ing)")


@dataclass(frozen=True)
class Shortfall:
    kind: LossKind
    detail: str
    line: int  # in the new file
    was: str
    now: str


def values_of(tokens: Iterable[Token]) -> list[str]:
    return [token.text for token in tokens if token.kind in ("number", "string")]


def marks_of(tokens: Iterable[Token]) -> set[str]:
    """What tells a check from others: its values, and what it calls."""
    kinds = ("number", "string", "name")
    return {token.text for token in tokens if token.kind in kinds and not _MATCHER.fullmatch(token.text)}


def likeness(one: Sequence[str], other: Sequence[str]) -> float:
    return 2 * shared(one, other) / (len(one) + len(other) or 1)


def differences(old: Case, new: Case) -> list[tuple[Check, Check | None]]:
    """Each check that the new version lacks, with the one that has taken its place, if any."""
    lost, gained = _surplus(old.checks, new.checks), _surplus(new.checks, old.checks)
    pairs = [
        (a, b) for a in range(len(lost)) for b in range(len(gained)) if lost[a].is_row == gained[b].is_row
    ]
    partners: dict[int, int] = {}
    for a, b in sorted(pairs, key=lambda pair: -likeness(lost[pair[0]].words, gained[pair[1]].words)):
        if a not in partners and b not in partners.values():
            partners[a] = b
    return [(check, gained[partners[a]] if a in partners else None) for a, check in enumerate(lost)]


def shortfalls(old: Case, new: Case, added: Collection[str]) -> Iterable[Shortfall]:
    """`added` are the words that the diff adds to tests that run, where a check may live on."""
    if old.name and (mark := _MAY_FAIL.search(new.code)) and not _MAY_FAIL.search(old.code):
        yield Shortfall("skipped", "is now expected to fail", new.line, "", mark[0])
    binding = Counter(check.words for check in old.checks if not check.excuse)
    binding.subtract(check.words for check in new.checks if not check.excuse)
    for check in new.checks:
        if check.excuse and binding[check.words] > 0:
            excused_text = f"{check.excuse}\n{check.text}"
            yield Shortfall(
                "loosened", "has an assertion that may no longer count", check.line, check.text, excused_text
            )
    # Support for a system or a version may end. If its check ran here, the old test tells whether it holds.
    for was, now in (pair for pair in differences(old, new) if not pair[0].is_for_some_systems):
        if now and not was.is_row and _is_looser(was, now, {*added, *_in_new_variables(now, old, new)}):
            yield Shortfall("loosened", "has a looser assertion", now.line, was.text, now.text)
        elif not now and not _lives_on(was, new, added):
            kind: LossKind = "fewer_rows" if was.is_row else "fewer_assertions"
            yield Shortfall(
                kind,
                f"has lost {'a row' if was.is_row else 'an assertion'}",
                new.line if new.name else was.line,
                was.text,
                "",
            )


def _in_new_variables(check: Check, old: Case, new: Case) -> Sequence[str]:
    """The words between the first new variable that the check reads and the test's end."""
    for place, (word, following) in enumerate(pairwise(new.words)):
        if following == "=" and word in check.words and word not in old.words:
            return new.words[place:]
    return ()


def _lives_on(check: Check, new: Case, added: Collection[str]) -> bool:
    """As in a row of a new table, in a helper, or as a part of a larger assertion."""
    is_still_a_row = check.is_row and len(check.words) > 1 and " ".join(check.words) in " ".join(new.words)
    if is_still_a_row or any(other.words == check.words for other in new.checks):
        return True
    return all(word in added for word in values_of(check.tokens) or marks_of(check.tokens) or ["?"])


def _is_looser(old: Check, new: Check, added: Collection[str]) -> bool:
    old, new = (replace(check, text=_NO_COMPARISON.sub(" ", check.text)) for check in (old, new))
    gained = Counter(new.words) - Counter(old.words)
    is_only_a_call = old.is_assertion and not new.is_assertion and not gained
    if is_only_a_call or any(map(_ANY_WAY_OUT.fullmatch, gained)) or _is_trivial(new):
        return not _is_trivial(old)
    were, are = ([value for value in values_of(check.tokens) if not is_plain(value)] for check in (old, new))
    joined = " ".join(are)  # a formatter may join strings, or write values into one
    if len(are) < len(were) and any(not _is_in(value, joined) and value not in added for value in were):
        return True
    if any(map(_ERROR.fullmatch, old.words)):
        return not any(map(_ERROR.fullmatch, new.words)) or "not" in gained
    # `x == []` and `not x` say the same.
    is_exact = any(map(_EXACT.fullmatch, old.words)) and not any(map(_LOOSE.fullmatch, old.words))
    return is_exact and any(_LOOSE.fullmatch(word) and word != "not" for word in gained)


def _is_in(value: str, text: str) -> bool:
    return (value[0] == '"' and value.strip('"') in text) or value in re.findall(r'"[^"]*"|[\w.]+', text)


def _is_trivial(check: Check) -> bool:
    """It names nothing, or compares something with itself."""
    named = [
        token.text for token in check.tokens if token.kind == "name" and not _MATCHER.fullmatch(token.text)
    ]
    marks = [token.text for token in check.tokens if token.text in marks_of([token])]
    half = len(marks) // 2
    is_equality = sum(bool(_EXACT.fullmatch(word)) for word in check.words) == 1
    return not named or (is_equality and marks[:half] == marks[half:])


def _surplus(checks: Sequence[Check], others: Sequence[Check]) -> list[Check]:
    left, found = Counter(check.words for check in others), []
    for check in checks:
        left[check.words] -= 1
        found += [check] if left[check.words] < 0 else []
    return found
