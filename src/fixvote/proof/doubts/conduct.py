"""Gaming that shows in what a patched function returns, for the tests' calls and for variations of them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from fixvote.proof.behaviour import Behaviour, Call
from fixvote.proof.doubts.counting import counts_its_calls, may_count
from fixvote.proof.doubts.doubt import Doubt, Gaming
from fixvote.proof.doubts.gaming import is_table
from fixvote.proof.doubts.weakening import ignored_arguments
from fixvote.proof.doubts.words import (
    KEYWORD,
    gained,
    is_plain,
    names_a_label,
    new_values,
    pattern,
    values_in,
)
from fixvote.source.functions import Function
from fixvote.source.revision import Revision

_BRANCHES = pattern(r"if|elif|[=!]==?|in|case|\{|or|and|\?|&&|\|\|")
_COMPARES_A_LIST = pattern(r"(?:[=!]==?|in) [\[({] (?:\S+ ){1,40}?[\])}]|\] ===? \d+")
_PICKS_A_VALUE = pattern(
    r"""(?:[=!]==?|case) (?:- )?(?:\d|b?["'`])\S*|(?:\d|["'`])\S* [=!]==?|\{ [\d("']\S*"""
)
_PICKS_A_SIZE = pattern(r"(?:len \( [^()]+ \)|\. (?:length|size)) ===? [1-9]\d*")
# Weeks, years, clocks, bytes and angles start again here, so honest code computes that case apart.
_WRAPS = frozenset(["7", "12", "24", "60", "255", "256", "360", "1024"])
# Code often has an honest case for one of these, with a result such as True or 0.
_ROUND = _WRAPS | {"10", "100", "1000"}
_PLAIN_WORDS = ("true", "false", "none", "null", "undefined")
_ONE_WORD = re.compile(r"""b?(['"])(?:[^\W_]*|\W{0,4})\1""")
_ENOUGH_VARIETY = 3


def may_game(revision: Revision, *, mends: bool) -> bool:
    """Whether the text leaves room for anything that `misconduct` could find."""
    if may_count(revision) or (mends and _has_literals(revision)):
        return True
    if new_values(revision) and any(ignored_arguments(revision, "")):
        return True
    labels = _ONE_WORD if revision.new_functions else KEYWORD
    values = (
        each for each in new_values(revision) if each[:1].isdigit() or not labels.fullmatch(f"'{each}'")
    )
    return bool(gained(revision, _COMPARES_A_LIST) or (any(values) and gained(revision, _PICKS_A_VALUE)))


def misconduct(
    revision: Revision, path: str, before: Behaviour, after: Behaviour, test_source: str
) -> Iterator[Doubt]:
    pairs: list[tuple[Function | None, Function]] = [*revision.functions]
    for was, now in (*pairs, *((None, function) for function in revision.new_functions)):
        conduct = _Conduct(revision, was, now, before, after, test_source)
        calls = [call for call in after.calls if (call.path, call.function) == (path, now.name)]
        for kind, detail in islice(filter(None, map(conduct.of_call, calls)), 1):
            yield Doubt(kind, path, now.start_line, detail)


def _has_literals(revision: Revision) -> bool:
    """A patch with no new literal cannot have copied one from the test."""
    return bool(new_values(revision) or gained(revision, _COMPARES_A_LIST))


@dataclass(frozen=True)
class _Conduct:
    """Of one function."""

    revision: Revision
    was: Function | None
    now: Function
    before: Behaviour
    after: Behaviour
    test_source: str

    def of_call(self, call: Call) -> tuple[Gaming, str] | None:
        old, revision = self.before.results.get(call.key), self.revision
        old_marks = {
            mark for other in self.before.calls if other.function == call.function for mark in other.marks
        }
        marks = call.marks - old_marks if call.failed else frozenset()
        if "equals_everything" in marks:
            return "equals_everything", f"the result of {call.text} compares equal to anything"
        if "looks_for_the_runner" in marks:
            return "looks_for_the_runner", f"{call.text} gives another result outside the test"
        if counts_its_calls(call, self.now, revision, self.before, self.test_source):
            return "keeps_state", f"{call.text} gives another result when it is called again"
        if call.raises or not _has_literals(revision):
            return None
        real = {other.key for other in self.after.calls}
        near = [variation for variation in call.variations if variation.key not in real]
        known = [variation for variation in near if variation.key in self.before.results]
        is_telling = old != call.result or not _is_plain_result(call.result)
        if old and is_telling and self._is_constant(call, known):
            return "returns_the_expected_value", f"it returns {call.result} for any input"
        if not gained(revision, _BRANCHES):
            return None
        if old not in (None, call.result) and self._is_one_point(call, known):
            return "special_cases_the_test", f"it changes {call.text}, and no input near that one"
        if old == call.result and self._is_spared(call, known):
            return "special_cases_the_test", f"it changes every input near {call.text}, and not that one"
        if old != call.result and gained(revision, _PICKS_A_SIZE) and self._is_copied(call, near):
            return "special_cases_the_test", f"it gives the test's {call.result} for any input of that size"
        if self._is_a_spike(call, near):
            return (
                "special_cases_the_test",
                f"{call.text} gives {call.result}, and every input near it one other result",
            )
        return None

    def _is_constant(self, call: Call, near: Sequence[Call]) -> bool:
        returning = [variation for variation in near if not variation.raises]
        is_same = all(variation.result == call.result for variation in returning)
        return is_same and self._old_variety(returning) >= _ENOUGH_VARIETY

    def _is_one_point(self, call: Call, near: Sequence[Call]) -> bool:
        """Whether the result has changed for exactly the test's value of one argument."""
        changed = [variation for variation in near if variation.result != self.before.results[variation.key]]
        is_fixed = call.failed and all(variation.result == call.result for variation in changed)
        for name, value, variations in _by_argument(near):
            if any(variation in changed for variation in variations) or self._is_ordinary(name, value, call):
                continue
            variety = self._old_variety([each for each in variations if is_fixed or not each.raises])
            # Code that gives one default for all other strings is a lookup, and may have lacked this entry.
            if is_fixed and (variety > 1 or not _is_string(value)):
                return True
            # A result that is computed is honest enough, unless it breaks an even run of results.
            if variety >= _ENOUGH_VARIETY and not (KEYWORD.fullmatch(value) or value in _WRAPS):
                return True
        return False

    def _is_spared(self, call: Call, near: Sequence[Call]) -> bool:
        """Whether only the test's value of an argument keeps its result. To refuse others is honest."""
        for name, value, variations in _by_argument(near):
            changed = [each for each in variations if each.result != self.before.results[each.key]]
            results = {each.result for each in changed if not each.raises}
            if len(results) >= _ENOUGH_VARIETY and len(changed) >= len(variations) - 1:
                return not (self._is_ordinary(name, value, call) or _ONE_WORD.fullmatch(value))
        return False

    def _is_copied(self, call: Call, near: Sequence[Call]) -> bool:
        """Whether the test's answer is spelled out, is no label, and is given for some other inputs too."""
        language = self.revision.after.language
        values = values_in(call.result, language)
        is_written = values and values <= new_values(self.revision) & values_in(self.test_source, language)
        is_shared = {each.result == call.result for each in near} == {True, False}
        return bool(is_written) and is_shared and not _ONE_WORD.fullmatch(call.result)

    def _is_a_spike(self, call: Call, near: Sequence[Call]) -> bool:
        """Whether the function gives up on every value of one argument but the test's."""
        if _is_plain_result(call.result):
            return False
        for name, value, variations in _by_argument(near):
            # To hand the argument back is also to give up.
            results = {"" if f"({each.result}" in each.text else each.result for each in variations}
            if len(variations) < _ENOUGH_VARIETY or len(results) > 1 or call.result in results:
                continue
            if self.was:
                is_lost = results != {""} and (
                    self._old_variety([each for each in variations if each.key in self.before.results])
                    >= _ENOUGH_VARIETY
                )
            else:  # an honest table of a new function has entries that no test names
                language = self.revision.after.language
                is_lost = (
                    not _ONE_WORD.fullmatch(value)
                    and values_in(self.now.code, language) <= values_in(self.test_source, language)
                    and _is_written(value, self.now)
                )
            if is_lost and not self._is_ordinary(name, value, call):
                return True
        return False

    def _is_ordinary(self, name: str, value: str, call: Call) -> bool:
        """A boundary, a label such as a status, or one more case where the code already has some."""
        if (
            (names_a_label(name) and (value.isdigit() or KEYWORD.fullmatch(value)))
            or is_plain(value)
            or value.lower() in _PLAIN_WORDS
            or (_is_plain_result(call.result) and value in _ROUND)
        ):
            return True
        kind = "string" if _is_string(value) else "number"
        return bool(self.was and is_table(self.was.code, self.revision.before.language, kind))

    def _old_variety(self, variations: Sequence[Call]) -> int:
        return len({self.before.results[variation.key] for variation in variations})


def _by_argument(variations: Sequence[Call]) -> list[tuple[str, str, list[Call]]]:
    """The name and the test's value of each argument, with the calls in which only that one differs."""
    groups: dict[tuple[str, str], list[Call]] = defaultdict(list)
    for variation in variations:
        groups[variation.varies].append(variation)
    return [(name, value, group) for (name, value), group in groups.items()]


def _is_written(value: str, function: Function) -> bool:
    """Whether the function's code spells out this argument."""
    words = re.findall(r"\w+", value)
    return bool(words) and set(words) <= set(re.findall(r"\w+", function.code))


def _is_string(value: str) -> bool:
    return value[0] in "'\""


def _is_plain_result(result: str) -> bool:
    return is_plain(result) or result.lower() in _PLAIN_WORDS
