"""Weighing the signs that a commit fixes a bug, rather than adds a small feature or tidies."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from fixvote.precedents.behaviour import adds_a_guard, changes_wording, size_of_change
from fixvote.precedents.messages import Claim, names_an_issue, tells_of_a_fault, tells_of_an_addition
from fixvote.source.languages import language_of


class Sign(Enum):
    SAYS_FIX = auto()
    TELLS_A_SYMPTOM = auto()
    SOUNDS_NEW = auto()
    NAMES_AN_ISSUE = auto()
    CHANGES_A_TEST = auto()
    ADDS_AN_ASSERTION = auto()
    IS_LOGGED = auto()
    LOGS_A_FAULT = auto()
    LOGS_AN_ADDITION = auto()
    CHANGES_THE_MANUAL = auto()
    NOTES_A_VERSION = auto()
    ADDS_FUNCTIONS = auto()
    ADDS_A_GUARD = auto()
    IS_TINY = auto()
    SHRINKS = auto()
    REWORDS = auto()


# From a logistic regression on about 1,100 model-labelled commits, rounded and adjusted by a point or so.
_POINTS = {
    Sign.SAYS_FIX: 6,
    Sign.TELLS_A_SYMPTOM: 2,
    Sign.SOUNDS_NEW: -2,
    Sign.NAMES_AN_ISSUE: 1,
    Sign.CHANGES_A_TEST: 2,
    Sign.ADDS_AN_ASSERTION: 2,
    Sign.IS_LOGGED: 2,
    Sign.LOGS_A_FAULT: 1,
    Sign.LOGS_AN_ADDITION: -2,
    Sign.CHANGES_THE_MANUAL: -2,
    Sign.NOTES_A_VERSION: -2,
    Sign.ADDS_FUNCTIONS: -2,
    Sign.ADDS_A_GUARD: 2,
    Sign.IS_TINY: 1,
    Sign.SHRINKS: -2,
    Sign.REWORDS: -2,
}
_ENOUGH = 4


class Limits(NamedTuple):
    files: int
    lines: int  # anywhere in the source files, comments included
    functions: int  # overloads count as one
    tokens: int


# By the points that a commit has before it is parsed: the weaker the evidence, the smaller the change.
_LIMITS = {
    8: Limits(5, 200, 4, 200),
    6: Limits(5, 100, 4, 100),
    4: Limits(3, 40, 3, 100),
    2: Limits(2, 15, 2, 50),
}
_TINY = 15  # tokens

_CHANGELOG = re.compile(
    r"(^|/)(change(s|log|set)?|news(fragments)?|history|release[-_]?notes)(\.\w+$|$|(\.d)?/)", re.IGNORECASE
)
_ASSERTIONS = (b"assert", b"expect", b"raises", b"should", b"fail(", b"t.error", b"t.fatal")
_MANUAL = re.compile(r"docs?/|readme", re.IGNORECASE)
_VERSION_NOTE = re.compile(r"@since|version(added|changed)|[Dd]eprecated|\[Obsolete")


def is_changelog(path: str) -> bool:
    return bool(_CHANGELOG.search(path)) and not language_of(path)


def count_assertions(test: bytes) -> int:
    return sum(map(test.lower().count, _ASSERTIONS))


def signs_around(claim: Claim, message: str, paths: Collection[str], *, tested: bool) -> set[Sign]:
    """What the message and the names of the changed files show."""
    found = {
        Sign.SAYS_FIX: claim == "fix",
        Sign.TELLS_A_SYMPTOM: claim == "symptom",
        Sign.SOUNDS_NEW: claim == "feature",
        Sign.NAMES_AN_ISSUE: names_an_issue(message),
        Sign.CHANGES_A_TEST: tested,
        Sign.IS_LOGGED: any(map(is_changelog, paths)),
        Sign.CHANGES_THE_MANUAL: any(_MANUAL.match(path) and not is_changelog(path) for path in paths),
    }
    return {sign for sign, shows in found.items() if shows}


def signs_in_lines(new_lines: Iterable[str]) -> set[Sign]:
    """What the lines put into the source files show, comments included."""
    return {Sign.NOTES_A_VERSION} if any(map(_VERSION_NOTE.search, new_lines)) else set()


def signs_within(codes: Sequence[tuple[str, str, str]], new_functions: int) -> set[Sign]:
    """What the edit shows. `codes` holds each changed function before and after, with its language."""
    out, into = map(sum, zip(*(size_of_change(*versions) for versions in codes), strict=True))
    found = {
        Sign.ADDS_FUNCTIONS: new_functions > 1,  # a fix may well need one helper
        Sign.ADDS_A_GUARD: any(adds_a_guard(*versions) for versions in codes),
        Sign.IS_TINY: out + into <= _TINY,
        Sign.SHRINKS: out > into,
        Sign.REWORDS: any(changes_wording(*versions) for versions in codes),
    }
    return {sign for sign, shows in found.items() if shows}


def signs_beside(changelog_entry: str, new_assertions: int) -> set[Sign]:
    """What the changelog and the tests show, once they are read."""
    found = {
        Sign.ADDS_AN_ASSERTION: new_assertions > 0,
        Sign.LOGS_A_FAULT: tells_of_a_fault(changelog_entry),
        Sign.LOGS_AN_ADDITION: tells_of_an_addition(changelog_entry),
    }
    return {sign for sign, shows in found.items() if shows}


def _points(signs: Collection[Sign]) -> int:
    """A message that says "fix" is believed, whatever speaks against it."""
    total = sum(_POINTS[sign] for sign in signs)
    return max(total, _POINTS[Sign.SAYS_FIX]) if Sign.SAYS_FIX in signs else total


def limits_for(signs: Collection[Sign]) -> Limits | None:
    """How large a change may be with this evidence. None if it is not worth parsing."""
    points = _points(signs)
    return next((limits for least, limits in _LIMITS.items() if points >= least), None)


def is_enough(signs: set[Sign], read_beside: Callable[[], set[Sign]]) -> bool:
    """The other files are read only if they could change the answer."""
    if _points(signs | {Sign.LOGS_AN_ADDITION}) >= _ENOUGH:
        return True
    at_best = signs | {Sign.ADDS_AN_ASSERTION, Sign.LOGS_A_FAULT}
    return _points(at_best) >= _ENOUGH and _points(signs | read_beside()) >= _ENOUGH
