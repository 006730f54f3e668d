"""New lines for a function, from a model that fills in the middle.

A small model does badly when it is asked for a function, and well when it is asked for one line. Each ranked
line gives three gaps: in its place, before it and after it. One best-first search runs over the gaps and
their texts. Costs are in nats, and lower is likelier.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from fixvote.errors import PromptTooLong
from fixvote.models.protocol import Filler, Fillings, Gap, is_taught
from fixvote.models.usage import Usage
from fixvote.proposals.model.known_names import KnownNames
from fixvote.proposals.prompt import estimate_tokens
from fixvote.proposals.prompt.taught import line_prompt, start_of
from fixvote.proposals.replies import read_code
from fixvote.source.bug import Bug
from fixvote.source.keys import vote_key
from fixvote.source.tokens import comment_openers, lex_without_prose, parses
from fixvote.voting.sample import Sample

_STEPS = 8  # forward passes in one call of `propose`
_OPENING_STEPS = 4  # reading the code around a gap takes about as long as this many
_INSERT_BEFORE, _INSERT_AFTER = 2.0, 2.5
_UNOPENED = 4.0  # about what the first texts of a gap cost
_AHEAD = 3.0  # a text that is found early is proposed once the search is this near its cost
# How much the model is shown: each token slows every later one.
_LINES_BEFORE, _LINES_AFTER = 16, 8
_WINDOW, _STRIDE = 18, 6  # for a taught model
_CONTEXT_CHARACTERS, _TEST_CHARACTERS, _LINE_CHARACTERS = 400, 600, 240


@dataclass(eq=False)
class _Place:
    """A gap for the lines from `start` up to `end`, which count from 0."""

    start: int
    end: int
    cost: float
    reach: float = _UNOPENED
    steps: Iterator[Fillings] | None = None

    @property
    def next_cost(self) -> float:
        return self.cost + self.reach


class LineProposer:
    """For one bug. Each call of `propose` goes on from the one before. Its samples are not votes."""

    served = False

    def __init__(
        self,
        model: Filler,
        bug: Bug,
        names: KnownNames,
        lines: Sequence[int],
        is_new: Callable[[str], bool],
        spend: Callable[[Usage], None],
    ) -> None:
        """`lines` count from 1, likeliest first. With none, the lines that surprise the model come first."""
        self._model, self._bug, self._names, self._ranked = model, bug, names, lines
        self._is_new, self._spend = is_new, spend
        self._lines, self._code_ends = bug.code.split("\n"), _code_ends(bug)
        self._signature = next((n for n, line in enumerate(self._lines) if line[:1] not in "@#["), 0)
        self._places: list[_Place] | None = None
        self._found: list[tuple[float, int, int, str]] = []  # a heap of the cost, the place and the text
        self._steps_left = 0  # a call that takes more than its steps leaves the next one fewer
        self._latest: _Place | None = None
        self._texts_seen: set[tuple[int, int, str]] = set()
        self._keys_seen = {vote_key(bug.code, bug.language, bug.code)}

    @property
    def next_cost(self) -> float:
        """About what the next proposals will cost; infinite once there are none."""
        if self._places is None:
            return _UNOPENED
        waiting = self._found[0][0] if self._found else math.inf
        return min((place.next_cost for place in self._places), default=waiting)

    def usage(self, bug: Bug) -> Usage:
        return Usage(completion_tokens=estimate_tokens(bug.code) // len(self._lines) + 1)

    def propose(self, bug: Bug, indices: range) -> Iterator[Sample]:
        """Search for about a second, then give the likeliest new code. There may be none yet."""
        self._search()
        for index, (score, code) in zip(indices, self._likeliest(), strict=False):
            yield Sample(index, code, origin="explored", score=score)

    def _search(self) -> None:
        if self._places is None:
            self._places = self._rank_places()
        self._steps_left += _STEPS
        while self._steps_left > 0 and self._places:
            place = min(self._places, key=lambda place: place.next_cost)
            self._steps_left -= 1 + _OPENING_STEPS * (place is not self._latest)
            self._latest = place
            if not self._advance(place):
                self._places.remove(place)

    def _advance(self, place: _Place) -> bool:
        gap_at = self._gap_in_edit if is_taught(self._model) else self._gap
        place.steps = place.steps or self._model.fill(gap_at(place))
        try:
            fillings = next(place.steps)
        except (StopIteration, PromptTooLong):
            return False
        self._spend(fillings.usage)
        place.reach = fillings.reach
        for cost, text in fillings.found:
            heapq.heappush(
                self._found, (place.cost + cost + self._names.penalty(text), place.start, place.end, text)
            )
        return True

    def _likeliest(self) -> Iterator[tuple[float, str]]:
        bug = self._bug
        while self._found and self._found[0][0] <= self.next_cost + _AHEAD:
            cost, start, end, text = heapq.heappop(self._found)
            new = [line.rstrip() for line in text.split("\n") if line.strip()]
            if not new or cost == math.inf or (seen := (start, end, text.rstrip())) in self._texts_seen:
                continue
            self._texts_seen.add(seen)
            if end > start:  # the old line's comment stays
                new[-1] += self._lines[start][self._code_ends[start] :]
            code = "\n".join([*self._lines[:start], *new, *self._lines[end:]])
            if not parses(code, bug.language) or not self._names.all_exist(code):
                continue
            if (key := vote_key(code, bug.language, bug.code)) in self._keys_seen:
                continue
            self._keys_seen.add(key)
            # Only a new signature can turn the code into some other function.
            renamed = start <= self._signature and read_code(0, code, "", bug, filters=True).rejection
            if not renamed and self._is_new(code):
                yield -cost, code

    def _rank_places(self) -> list[_Place]:
        """The line of rank n is taken to be n times less likely than the first."""
        lines = [line - 1 for line in self._ranked if line - 1 in self._code_ends]
        if not lines:
            surprise = self._model.surprise(self._preamble, self._bug.code)
            # No model can foresee a function's name and parameters.
            lines = sorted(self._code_ends, key=lambda line: (line <= self._signature, -surprise[line]))
        costs: dict[tuple[int, int], float] = {}
        for rank, line in enumerate(lines, 1):
            gaps = {(line, line + 1): 0.0, (line, line): _INSERT_BEFORE, (line + 1, line + 1): _INSERT_AFTER}
            for gap, cost in gaps.items():
                costs[gap] = min(costs.get(gap, math.inf), math.log(rank) + cost)
        return [_Place(start, end, cost) for (start, end), cost in costs.items() if end]

    def _gap_in_edit(self, place: _Place) -> Gap:
        """Near gaps are shown the same lines, so that the model reads them once."""
        lines, start, end = self._lines, place.start, place.end
        first = max(min((start - _STRIDE) // _STRIDE * _STRIDE, len(lines) - _WINDOW), 1)
        rows = [0, *range(first, min(first + _WINDOW, len(lines)))]
        above, gone, below = (
            [lines[row][:_LINE_CHARACTERS] for row in rows if low <= row < high]
            for low, high in ((0, start), (start, end), (end, len(lines)))
        )
        old = lines[start][: self._code_ends[start]] if gone else ""
        return Gap(line_prompt(self._bug, above, gone, below), old, "", self._names.penalty, "+")

    def _gap(self, place: _Place) -> Gap:
        """A comment shows the model the old line, so that it can copy the parts that are right."""
        start, lines = place.start, [line[:_LINE_CHARACTERS] for line in self._lines]
        old = self._lines[start][: self._code_ends[start]] if place.end > start else ""
        nearest = next(filter(str.strip, [*lines[start:], *reversed(lines)]))
        comment = nearest.removesuffix(nearest.lstrip()) + comment_openers(self._bug.language)[0]
        notes = [f"Buggy line: {old.strip()}", "Fixed line:"] if old else ["Fix: this line was missing"]
        above = (
            lines[:start] if start <= _LINES_BEFORE else [lines[0], *lines[start - _LINES_BEFORE + 1 : start]]
        )
        before = "".join(f"{line}\n" for line in (*above, *(f"{comment} {note}" for note in notes)))
        after = "".join(f"{line}\n" for line in lines[place.end :][:_LINES_AFTER])
        return Gap(self._preamble + before, old, after or "\n", self._names.penalty)

    @cached_property
    def _preamble(self) -> str:
        bug = self._bug
        hint = f"{comment_openers(bug.language)[0]} {' '.join(bug.hint.split())}" if bug.hint else ""
        parts = (
            start_of("\n\n".join(bug.context), _CONTEXT_CHARACTERS),
            start_of(bug.test, _TEST_CHARACTERS),
            hint,
        )
        return "".join(f"{part}\n\n" for part in parts if part)


def _code_ends(bug: Bug) -> dict[int, int]:
    """For each line that holds code, the column at which its code ends. Very long lines are left out."""
    code, ends = bug.code, {}
    for token in lex_without_prose(code, bug.language):
        if "\n" not in token.text:
            ends[code.count("\n", 0, token.start)] = token.end - code.rfind("\n", 0, token.start) - 1
    return {line: end for line, end in ends.items() if end <= _LINE_CHARACTERS}
