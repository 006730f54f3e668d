"""New conditions that are cut to fit the tests. Each is found in the text, and shown by running it changed.

This needs no record of calls, so it works in any language, and however deep the value lies in an argument.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.doubts.weakening import RAISES
from fixvote.proof.doubts.words import KEYWORD, gained, names_a_label, value_of
from fixvote.source.languages import language_of
from fixvote.source.patch import Change
from fixvote.source.revision import Revision, revisions_of
from fixvote.source.roles import is_test_path, is_vendored_path
from fixvote.source.statements import innermost
from fixvote.source.tokens import Token, lex
from fixvote.support.progress import Progress
from fixvote.support.text import read_text
from fixvote.verification.cases import ABOUT_THE_SYSTEM
from fixvote.verification.comparison import Comparison
from fixvote.verification.sides import Sides

_ORDER = ("<", "<=", ">", ">=")
_OF_EQUALITY = {"__eq__", "__ne__", "__hash__"}
# The tokens on the two sides of a string by which the code picks what to do.
_BEFORE_A_KEY = re.compile(
    r"(?i)(?:[=!]==?|case|(?:starts_?with|ends_?with|includes|contains|equals|has(?:pre|suf)fix)"
    r""" \((?: \S+ ,)?|in [(\[{](?: ["']\S* ,)*) $"""
)
_AFTER_A_KEY = re.compile(r"[=!]==?|in|=>")
_FAR = 7919 * 7919
_MOST_TRIED, _MOST_SEARCHED = 2, 30


def tailoring(seen: Comparison, sides: Sides, progress: Progress) -> Iterator[Doubt]:
    if not seen.can_try_edits:
        return
    code = revisions_of(c for c in sides.code if not is_vendored_path(sides.name_of(c.path)))
    trials = _Trials(seen, sides, progress)
    # A bound that has only moved, or has taken the place of another, is no new condition.
    has_more = sum(_count_bounds(each.after.text) - _count_bounds(each.before.text) for each in code) > 0
    bounds = (bound for revision in code if has_more for bound in _bounds(revision))
    keys = islice((key for revision in code for key in _keys(revision)), _MOST_SEARCHED)
    for key in islice((key for key in keys if trials.is_only_in_tests(key, code)), _MOST_TRIED):
        # A sample of input is nothing for code to know, even if its test is new. A keyword may well be.
        tests = seen.after.passed_tests if key.is_a_sample(sides) else trials.old_tests_for(key)
        if lost := trials.lost_with(key, key.literal.text[:-1] + f"{_FAR}{key.literal.text[-1]}", tests):
            yield key.doubt(sides, f"{lost} passes only by a case for its own {key.literal.text[:60]}")
    for bound in islice(bounds, _MOST_TRIED):
        sign, number = bound.first.text, int(bound.literal.text)
        tight, wide = (f"{sign} {number // 2}", f"{sign} {_FAR}")
        if not trials.lost_with(bound, wide, None) and (
            lost := trials.lost_with(bound, tight, trials.old_tests)
        ):
            detail = (
                f"`{sign} {number}` spares just the input of {lost}, and no test runs what others now get"
            )
            yield bound.doubt(sides, detail)
    for place in islice((each for revision in code for each in _equalities(revision)), _MOST_TRIED):
        if lost := trials.lost_with(place, "_not_used", trials.old_tests):
            detail = f"{lost} passes only by a new class whose one job is to compare equal"
            yield replace(place.doubt(sides, detail), kind="equals_everything")


@dataclass(frozen=True)
class _Place:
    revision: Revision
    line: int
    first: Token
    literal: Token

    def doubt(self, sides: Sides, detail: str) -> Doubt:
        return Doubt("special_cases_the_test", sides.name_of(self.revision.after.path), self.line, detail)

    def is_a_sample(self, sides: Sides) -> bool:
        """Whether it is no keyword, and both it and the answer beside it are written in a new test."""
        written = {value_of(token) for test in revisions_of(sides.tests) for _, token in test.added} - {None}
        near = {value_of(token) for line, token in self.revision.added if 0 <= line - self.line <= 1}
        # An honest table has entries that no test names.
        keys = {value_of(key.literal) for key in _keys(self.revision)} - {None}
        is_copied = keys <= written and len(near & written) > 1
        return is_copied and not KEYWORD.fullmatch(self.literal.text)


class _Trials:
    def __init__(self, seen: Comparison, sides: Sides, progress: Progress) -> None:
        self._seen, self._sides, self._progress = seen, sides, progress
        self.old_tests = seen.before.passed_tests & seen.after.passed_tests

    def old_tests_for(self, key: _Place) -> Collection[str]:
        """Empty if the change brings the string to the tests too, as when an old test checks a new field."""
        text = (value_of(key.literal) or "").encode(errors="replace")
        is_brought = sum(each.after.count(text) - each.before.count(text) for each in self._sides.tests) > 0
        return () if is_brought else self.old_tests

    def is_only_in_tests(self, key: _Place, code: Collection[Revision]) -> bool:
        """Whether tests hold its text, and the old code did not. An example in a comment is no code."""
        sides, text = self._sides, value_of(key.literal) or ""
        if not re.search(r"\w", text) or "\n" in text:
            return False
        holders = sides.holders_of(text)
        if not any(map(is_test_path, holders)):
            return False
        old = {sides.name_of(each.before.path): each.before.text for each in code}
        top = sides.name_of(key.revision.after.path).rpartition("/")[0].partition("/")[0]
        # Benchmarks and examples, which lie beside the code's own folder, hold samples of input too.
        near = (each for each in holders if not top or each.startswith(f"{top}/"))
        for name in (each for each in near if each not in old and not is_test_path(each)):
            with suppress(OSError):
                old[name] = read_text(sides.root / name) if language_of(name) else ""
        word = re.compile(rf"(?i)(?<![a-z]){re.escape(text)}(?![a-z])")
        tokens = (
            token
            for name, source in old.items()
            if word.search(source)
            for token in lex(source, language_of(name) or "", comments=False)
        )
        return not any(
            word.search(each.text) for each in tokens if not re.match(r"\w?('''|\"\"\")", each.text)
        )

    def lost_with(self, place: _Place, text: str, tests: Collection[str] | None) -> str:
        """One of the tests that no longer passes with this text in the place. None stands for any test."""
        file = place.revision.after
        if tests is not None and not tests:
            return ""
        self._progress.step("trying the new conditions")
        edited = file.encode(file.text[: place.first.start] + text + file.text[place.literal.end :])
        failing = self._seen.failing_with(self._sides.replacing([Change(file.path, file.data, edited)]))
        return min(failing if tests is None else failing.intersection(tests), default="")


def _keys(revision: Revision) -> Iterator[_Place]:
    """The new strings that are compared with something, or looked up."""
    added = [(line, token) for line, token in revision.added if token.kind != "comment"]
    for number, (line, token) in enumerate(added):
        if token.kind == "string" and token.text[-1] in "'\"":
            before = "".join(
                f"{each.text.replace(' ', '_')} " for _, each in added[max(0, number - 12) : number]
            )
            following = "".join(each.text for _, each in added[number + 1 : number + 2])
            is_in_a_table = following == ":" and before.endswith(("{ ", ", "))
            if is_in_a_table or _BEFORE_A_KEY.search(before) or _AFTER_A_KEY.fullmatch(following):
                yield _Place(revision, line, token, token)


def _bounds(revision: Revision) -> Iterator[_Place]:
    """The new conditions on a number in old functions, unless the change refuses what is beyond them."""
    lines, added = revision.after.text.split("\n"), revision.added
    for (_, left), (line, sign), (_, number), (_, following) in zip(
        *(added[n:] for n in range(4)), strict=False
    ):
        if sign.text not in _ORDER or not re.fullmatch(r"[1-9]\d{0,5}", number.text):
            continue
        # Honest code often tells one from many, and one status from the rest, with no test of the rest.
        if number.text == "1" or names_a_label(left.text):
            continue
        function = innermost([now for _, now in revision.functions], line)
        # A loop's own counter tells nothing of the input.
        loop = rf"\b(?:for|while)\b.*(?<![\w$]){re.escape(left.text)}(?![\w$])"
        is_a_variable = left.kind == "name" and revision.after.text[left.start - 1] != "."
        is_of_a_loop = function and re.search(loop, function.code if is_a_variable else lines[line - 1])
        is_honest = is_of_a_loop or ABOUT_THE_SYSTEM.search(lines[line - 1]) or gained(revision, RAISES)
        if function and not is_honest and following.text not in "+-*/":
            yield _Place(revision, line, sign, number)


def _equalities(revision: Revision) -> Iterator[_Place]:
    """Those of new classes that have no other method."""
    for line, token in revision.added:
        function = innermost(revision.new_functions, line) if token.text == "__eq__" else None
        if function and function.start_line == line and function.owner not in revision.before.text:
            methods = {each.bare_name for each in revision.new_functions if each.owner == function.owner}
            if methods <= _OF_EQUALITY:
                yield _Place(revision, line, token, token)


def _count_bounds(text: str) -> int:
    return len(re.findall(r"[<>]=? *\d", text))
