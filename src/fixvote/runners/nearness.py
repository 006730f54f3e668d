"""How near a failing test came to passing: how far it got, and how much of what it expected it found."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fixvote.runners.reports import Problem
from fixvote.runners.traces import Frame
from fixvote.source.matching import shared
from fixvote.source.roles import is_test_path

_MOST_CHARACTERS = 2000
_MOST_TOKENS = 120
_TOKEN = re.compile(r"\w+|\S")
_OPENING = re.compile(r"^(?:\w+Error\b.*?: )?(?:assert |\w+ differ: |At index \d+ diff: )?")
_BETWEEN_SIDES = re.compile(
    r" (?:[=!]==?|but was:?|to (?:deeply |strictly )?(?:equal|be)) ?|[,;] (?:want|got) "
)
_ONE_SIDE = re.compile(
    r"(-|(?i:expected|want|left)\w*:)|(\+(?! +(?:where|and) )|(?i:received|actual|got|right)\w*:)"
)
_FIRST_DIFFERENCE = re.compile(
    r"(?:At index|First differing element|differed at element|at index) \[?(\d{1,9})"
)
_CUT = re.compile(r"\.\.\.|\[\d+ chars\]")


class Nearness(NamedTuple):
    in_tests: tuple[int, ...]  # the line of the test, and then those of its helpers
    in_source: tuple[Frame, ...]  # where the project's code raised the error, outermost first
    error: str  # its kind
    first_difference: int  # the index, where two sequences were compared
    matched: int  # words that the actual and the expected value both have
    unmatched: int  # tokens that only one of them has

    def is_further_than(self, other: "Nearness") -> bool:
        """Whether it has got past the statement of the test at which the other failed."""
        depth = min(len(self.in_tests), len(other.in_tests))
        return self.in_tests[:depth] > other.in_tests[:depth]

    def beats(self, other: "Nearness", lines_added: int = 0) -> bool:
        """A number that is closer does not count, since enough blind steps reach any number."""
        if self.in_tests != other.in_tests:
            return self.is_further_than(other)
        if self.in_source:
            steps = ((a, b) for a, b in zip(self.in_source, other.in_source, strict=False) if a != b)
            now, was = next(steps, self.in_source[:1] * 2)
            return self.error == other.error and now.path == was.path and now.line - lines_added > was.line
        if other.in_source:
            return "assert" in self.error.lower()
        if self.error != other.error or not (self.unmatched and other.unmatched):
            return False
        if self.first_difference != other.first_difference:
            return self.first_difference > other.first_difference
        return self.unmatched < other.unmatched and self.matched >= max(other.matched, 1)


def nearness_of(problem: Problem) -> Nearness:
    frames, message = problem.frames[::-1], problem.message[:_MOST_CHARACTERS]
    pairs = [[_TOKEN.findall(side)[:_MOST_TOKENS] for side in pair] for pair in _compared(message)]
    index = _FIRST_DIFFERENCE.search(message)
    return Nearness(
        tuple(frame.line for frame in frames if is_test_path(frame.path)),
        tuple(frame for frame in frames if not is_test_path(frame.path)),
        re.split(r"[^\w.]", message, maxsplit=1)[0],
        int(index[1]) if index else 0,
        shared(*([word for word in side if word[0].isalnum()] for side in pairs[0])) if pairs else 0,
        sum(len(one) + len(other) - 2 * shared(one, other) for one, other in pairs),
    )


def _compared(message: str) -> Iterator[Sequence[str]]:
    """Each two values that the message shows in full. Which of them was expected does not matter."""
    one, other = "", ""
    for line in message.split("\n"):
        text = _OPENING.sub("", line.strip())
        if marked := _ONE_SIDE.match(text):
            value = text[marked.end() :] + "\n"
            one, other = (one + value, other) if marked[1] else (one, other + value)
        elif len(both := _BETWEEN_SIDES.split(text)) == 2 and not _CUT.search(text):
            yield both
    if one or other:
        yield one, other
