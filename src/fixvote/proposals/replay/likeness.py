"""The change that a fix makes within one line, and the like places: the same shape, perhaps with other names.

It reads tokens and not trees, so that every candidate of a search can afford it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from fixvote.source.edits import Replacement
from fixvote.source.matching import common_ends, diff
from fixvote.source.nodes import DOTS
from fixvote.source.tokens import lex

_OPERANDS = ("name", "string", "number")
_SELVES = ("self", "this", "cls", "$this")
_SAYS_NOTHING = frozenset((*"()[]{},:;", *DOTS))  # any two lines share some of these


class _Unit(NamedTuple):
    """A token, or a dotted name such as `node.left`, so that a plain name can stand for a dotted one."""

    words: tuple[str, ...]
    kind: str  # a token's, or "call" for the name before a bracket
    start: int
    end: int


_Line = Sequence[_Unit]
_Names = dict[tuple[str, ...], tuple[str, ...]]


class Place(NamedTuple):
    edit: Replacement
    same: int  # words and operators in and around the change that both places have
    renamed: int  # and those that are other names or literals there
    is_whole: bool  # the two lines agree from end to end
    needs: frozenset[str]  # the variables that the edit brings there


@dataclass(frozen=True)
class LineEdit:
    line: _Line
    start: int  # in units
    end: int
    new: _Line
    code: str  # that holds the new units
    gap: tuple[int, int]  # their place in it, with the spaces on both sides

    @property
    def words(self) -> set[str]:
        """What every like place has. Looking for it spares most code from being read."""
        fixed = (self._own_words(unit) for unit in self.line[self.start : self.end])
        return {word for words in fixed for word in words}

    def places_in(self, code: str, language: str) -> Iterator[Place]:
        """In source order. In the code that it was taken from, its own place is one of them."""
        words, length = self.words, self.end - self.start
        for line, has in _lines(code, language) if all(word in code for word in words) else ():
            for at in range(len(line) - length + 1) if words <= has else ():
                if place := self._place(line, at - self.start):
                    yield place

    def _own_words(self, unit: _Unit) -> tuple[str, ...]:
        """What the change drops is the mistake itself, so no other name can stand for that."""
        kept = (common_ends(unit.words, new.words)[0] for new in self.new if unit.kind in _OPERANDS)
        return unit.words[max(kept, default=0) :]

    def _place(self, line: _Line, shift: int) -> Place | None:
        own, names = self.line, _Names()

        def agrees(at: int) -> bool:
            if not (0 <= at < len(own) and 0 <= at + shift < len(line)):
                return False
            ours, theirs = own[at].words, line[at + shift].words
            end = self._own_words(own[at]) if self.start <= at < self.end else ()
            if own[at].kind != line[at + shift].kind or own[at].kind not in _OPERANDS or end == ours:
                return ours == theirs
            ours, theirs, their_end = ours[: len(ours) - len(end)], *_split(theirs, len(end))
            return bool(theirs) and their_end == end and names.setdefault(ours, theirs) == theirs

        if not all(map(agrees, range(self.start, self.end))):
            return None
        # With its names exchanged, a right `put(a, b)` would match the mistake `put(b, a)`.
        if any(ours != theirs and theirs in names for ours, theirs in names.items()):
            return None
        low = self.start - len(list(takewhile(agrees, range(self.start - 1, -1, -1))))
        high = self.end + len(list(takewhile(agrees, range(self.end, len(own)))))
        start, end = self.start + shift, self.end + shift
        has_context = (low, high) != (self.start, self.end)
        if not has_context or _bonds(own, self.start, self.end) != _bonds(line, start, end):
            return None
        new = [_translated(unit.words, names) for unit in self.new]
        if len(new) >= end - start and _has_already(line, start, end, new):
            return None
        pairs = [(own[at].words, line[at + shift].words) for at in range(low, high)]
        same = sum(word in theirs for ours, theirs in pairs for word in ours if word not in _SAYS_NOTHING)
        is_whole = high - low == len(own) == len(line)
        brought = (
            unit.words[0]
            for unit, before in zip(self.new, [None, *self.new], strict=False)
            if unit.kind == "name" and not (before and before.words[0] in DOTS)
            if not any(unit.words[: len(name)] == name for name in names)
            if not self.code.startswith("=", unit.end) and self.code[unit.start - 1] != "."
        )
        renamed = sum(ours != theirs for ours, theirs in pairs)
        return Place(self._edit(line, start, end, new), same, renamed, is_whole, frozenset(brought))

    def _edit(self, line: _Line, start: int, end: int, new: Sequence[tuple[str, ...]]) -> Replacement:
        """It takes in the spaces on both sides, which `not x` needs and `x[0]` must not have."""
        text, at = "", self.gap[0]
        for unit, words in zip(self.new, new, strict=True):
            text, at = text + self.code[at : unit.start] + "".join(words), unit.end
        first, last = _gap(line, start, end)
        text += self.code[at : self.gap[1]]
        text = text.lstrip() if not start else text
        return Replacement(first, last, text.rstrip() if end == len(line) else text)


def line_edits(before: str, after: str, language: str) -> list[LineEdit]:
    """Empty if the fix adds or removes a line, since its other changes may depend on that one."""
    old, new = ([line for line, _ in _lines(code, language)] for code in (before, after))
    old_words, new_words = ([tuple(unit.words for unit in line) for line in lines] for lines in (old, new))
    found = []
    for gone, come in diff(old_words, new_words):
        if len(gone) != len(come):
            return []
        for a, b in zip(gone, come, strict=True):
            head, tail = common_ends(old_words[a], new_words[b])
            end = len(new[b]) - tail
            gap = _gap(new[b], head, end)
            found.append(LineEdit(old[a], head, len(old[a]) - tail, new[b][head:end], after, gap))
    return found


@lru_cache(maxsize=512)  # each candidate is compared with the same code
def _lines(code: str, language: str) -> list[tuple[_Line, frozenset[str]]]:
    """Those that have code, each with its words."""
    tokens = lex(code, language, comments=False)
    lines: list[list[_Unit]] = []
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if not lines or "\n" in code[lines[-1][-1].end : token.start]:
            lines.append([])
        line, kind = lines[-1], "name" if token.text in _SELVES else token.kind
        unit = _Unit((token.text,), kind, token.start, token.end)
        if kind == "name" and following and following.text == "(":
            unit = unit._replace(kind="call")
        elif kind == "name" and len(line) > 1 and line[-1].words[0] in DOTS and line[-2].kind == "name":
            dot, owner = line.pop(), line.pop()
            unit = unit._replace(words=(*owner.words, *dot.words, token.text), start=owner.start)
        line.append(unit)
    return [(line, frozenset(word for unit in line for word in unit.words)) for line in lines]


def _split(words: tuple[str, ...], last: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    at = max(len(words) - last, 0)
    return words[:at], words[at:]


def _gap(line: _Line, start: int, end: int) -> tuple[int, int]:
    """The characters between the units that stay."""
    first = line[start - 1].end if start else line[0].start
    return first, line[end].start if end < len(line) else line[-1].end


def _bonds(line: _Line, start: int, end: int) -> tuple[bool, bool]:
    """Whether the units are only the end, or only the beginning, of an operand such as `a().b[0]`."""
    after_a_dot = bool(start) and line[start - 1].words[0] in DOTS
    return after_a_dot, end < len(line) and line[end].words[0] in (*DOTS, "(", "[")


def _translated(words: tuple[str, ...], names: _Names) -> tuple[str, ...]:
    length = next((n for n in range(len(words), 0, -1) if words[:n] in names), 0)
    return (*names.get(words[:length], ()), *words[length:])


def _has_already(line: _Line, start: int, end: int, new: Sequence[tuple[str, ...]]) -> bool:
    """Whether the new code stands there, and the old code is just a part of it."""
    words = [unit.words for unit in line]
    return any(words[at : at + len(new)] == new for at in range(max(end - len(new), 0), start + 1))


def has_variables(place: Place, origin: str, code: str) -> bool:
    """Whether a function has the variables that the edit takes from the function of its origin."""
    borrowed = {name for name in place.needs if not name.lstrip("_")[:1].isupper()} & words_in(origin)
    return borrowed <= words_in(code)


@lru_cache(maxsize=512)
def words_in(code: str) -> frozenset[str]:
    return frozenset(re.findall(r"[$@]?\w+", code))
