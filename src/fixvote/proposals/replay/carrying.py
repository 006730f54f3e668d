"""Carrying a fix over to a sibling: a function with the same code around the bug, up to names and types.

No ranker or test checks a carried fix afterwards, so it is refused whenever the match is in doubt.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from fixvote.proposals.replay.actions import Generalisation, Hunk, apply_action, generalisations
from fixvote.proposals.replay.layout import Layout, Splice, spliced
from fixvote.proposals.replay.sites import IndexedTree
from fixvote.source.matching import common_ends
from fixvote.source.nodes import DOTS, Node
from fixvote.source.tokens import WORD_IN_NAME, parses

# The tokens that must agree on each side of a change, unless both bodies end first.
_MARGIN = 12
# The tokens that must agree in total: half of the body, up to this many. Fewer would match overloads that
# merely begin with the same checks.
_LONG_MATCH = 60
# Shorter matches happen by chance. They count only between functions of the same name, and only if the match
# is at least as long as the code that the fix adds.
_SHORT_MATCH = 24

_TYPE_FIELDS = ("type", "return_type", "result", "returns")
_TYPE, _STRING, _OWN, _CALL, _MEMBER, _LOCAL, _OUTER = (f"<{number}>" for number in range(7))
_NAMES = (_OWN, _CALL, _MEMBER, _LOCAL, _OUTER)


class _Unit(NamedTuple):
    """A token, or a whole type."""

    mark: str  # what a matching unit must equal: the kind of a name, type or string, else the text
    text: str
    start: int  # in tokens
    end: int


class _Code:
    def __init__(self, code: str, language: str) -> None:
        self.tree = tree = IndexedTree(code, language)
        heads = [n for n in tree.sites if n.field in ("parameters", "parameter", "receiver")]
        parameters = [at for n in heads for at in range(n.first, n.past) if at < tree.body]
        types = {n.first: n.past for n in reversed(tree.sites) if n.field in _TYPE_FIELDS}
        typed = {at for start, end in types.items() for at in range(start, end)}
        self.locals = {
            tree.texts[at]
            for at in (*parameters, *tree.bindings.values())
            if tree.is_name[at] and at not in typed
        }
        self.units: list[_Unit] = []
        self.places: list[int] = []  # each token's unit
        while (at := len(self.places)) < len(tree.texts):
            end = types.get(at, at + 1)
            self.places += [len(self.units)] * (end - at)
            mark = _TYPE if at in types else self._mark(at)
            may_be_docstring = at == tree.body + 1 and mark == _STRING
            if not (may_be_docstring and tree.language.has_docstrings):
                self.units.append(_Unit(mark, " ".join(tree.texts[at:end]), at, end))
        self.places.append(len(self.units))
        self.body = self.places[tree.body] % len(self.units) if self.units else 0
        self.marks = [unit.mark for unit in self.units]

    def _mark(self, at: int) -> str:
        tree = self.tree
        text, leaf = tree.texts[at], tree.leaves[at]
        if not tree.is_name[at]:
            # The overload for another type of number writes `0` as `0L` or `0.0f`.
            number = re.fullmatch(r"(\d+)(?:\.0*)?[a-zA-Z]{0,3}", text) if "x" not in text else None
            return _STRING if leaf.named and "string" in leaf.type else number[1] if number else text
        if text == tree.name:
            return _OWN
        if tree.texts[at + 1 : at + 2] == ["("]:
            return _CALL
        if tree.texts[at - 1] in DOTS or (leaf.field == "name" and "argument" in leaf.parent.type):
            return _MEMBER
        return _LOCAL if text in self.locals else _OUTER

    def head(self, mark: str) -> list[_Unit]:
        return [unit for unit in self.units[: self.body] if unit.mark == mark]

    def statements(self) -> Counter[int]:
        """The statements that are too long to occur twice by chance."""
        return Counter(n.text_id for n in self.tree.sites if "statement" in n.type and n.past - n.first > 5)


_read = lru_cache(maxsize=2048)(_Code)  # each candidate is compared with the same functions

_Pairs = list[tuple[_Unit, _Unit]]


class Carrier:
    """One fix, ready to be made in other functions."""

    def __init__(self, buggy: str, fixed: str, language: str) -> None:
        self._language = language
        self._buggy, self._fixed = _read(buggy, language), _Code(fixed, language)
        self._edits = list(self._self_contained(generalisations(self._buggy.tree, self._fixed.tree)))
        # Up to names, `put(b, a)` is `put(a, b)`, so a function that has it right would match too.
        before, after = (sorted(code.tree.texts) for code in (self._buggy, self._fixed))
        self._is_swap = self._buggy.marks == self._fixed.marks and before == after

    def carry(self, code: str) -> str | None:
        """The function with the same fix, or None if it is no sibling or has the fix already."""
        for hunks, splices in self._edits:
            if not all(text in code for splice in splices for text in self._required(splice)):
                continue
            other = _read(code, self._language)
            if made := self._splices_in(hunks, splices, other):
                result = Layout(other.tree).write(made, [hunk.gaps for hunk in hunks])
                after = _Code(result, self._language)
                is_new = after.tree.ids != other.tree.ids
                if is_new and _duplicates_added(other, after) <= _duplicates_added(self._buggy, self._fixed):
                    return result if parses(result, self._language) else None
        return None

    def _self_contained(
        self, edits: Sequence[Generalisation]
    ) -> Iterator[tuple[Sequence[Hunk], list[Splice]]]:
        """The edits that copy nothing from outside their hunks. Outside names are mapped by the match."""
        tree = self._buggy.tree
        for hunks, _ in edits:
            splices = [splice for hunk in hunks for splice in apply_action(tree, hunk.site, hunk.action, 0)]
            is_contained = all(
                splice.start <= piece.start and piece.stop <= splice.end
                for splice in splices
                for piece in splice.pieces
                if isinstance(piece, range)
            )
            texts = spliced(tree.texts, splices, str)
            if is_contained and len(splices) == len(hunks) and texts == self._fixed.tree.texts:
                yield hunks, splices

    def _required(self, splice: Splice) -> Iterator[str]:
        """Text that a sibling must have. Looking for it spares most functions from being parsed."""
        buggy, (start, end) = self._buggy, self._changed(splice)
        for unit in buggy.units[max(start - _MARGIN, buggy.body) : end + _MARGIN]:
            if unit.mark == unit.text and buggy.tree.starts[unit.start] < buggy.tree.ends[unit.start]:
                yield unit.text if not unit.text[0].isdigit() else unit.text[0]

    def _changed(self, splice: Splice) -> tuple[int, int]:
        """The units that a splice really changes, without those at its ends that it only copies."""
        tree = self._buggy.tree
        head, tail = common_ends(tree.texts[splice.start : splice.end], _new_tokens(splice, tree))
        return self._buggy.places[splice.start + head], self._buggy.places[splice.end - tail]

    def _splices_in(
        self, hunks: Sequence[Hunk], splices: Sequence[Splice], other: _Code
    ) -> list[Splice] | None:
        buggy = self._buggy
        made: list[Splice] = []
        pairs: _Pairs = []
        for hunk, splice in zip(hunks, splices, strict=True):
            shift, agreeing = self._best_match(splice, other, other.places[made[-1].end] if made else 0)
            site = _counterpart(hunk.site, buggy, other, shift) if agreeing else None
            found = apply_action(other.tree, site, hunk.action, 0) if site else []
            if len(found) != 1:
                return None
            made += found
            pairs += agreeing
        shared = {own for own, _ in pairs if own.start >= buggy.tree.body}
        names = _renaming(pairs)
        added = sum(isinstance(piece, str) for splice in splices for piece in splice.pieces)
        least = min(_SHORT_MATCH, added) if other.tree.name == buggy.tree.name else _SHORT_MATCH
        if names is None or len(shared) < max(least, min(_LONG_MATCH, (len(buggy.units) - buggy.body) // 2)):
            return None
        return _Translator(buggy, self._fixed, other, pairs, names).translated(splices, made)

    def _best_match(self, splice: Splice, other: _Code, earliest: int) -> tuple[int, _Pairs]:
        """The splice's offset in the other function, in units, and the pairs of units that match there."""
        buggy = self._buggy
        first, last = buggy.places[splice.start], buggy.places[splice.end - 1] + 1
        start, end = self._changed(splice)
        kept = {at for piece in splice.pieces if isinstance(piece, range) for at in piece}
        # The code that the fix removes is the bug itself, so the sibling must have exactly that text.
        dropped = [n for n in range(start, end) if buggy.units[n].start not in kept]
        dropped = [n for n in dropped if buggy.marks[n] not in (_LOCAL, _OWN)]
        same = range(start, end) if self._is_swap else dropped
        core, best = buggy.marks[first:last], tuple[int, _Pairs]((0, []))
        for shift in sorted(range(earliest - first, len(other.units) - last + 1), key=abs):
            if other.marks[first + shift : last + shift] != core:
                continue
            low, high = _agreement(buggy, other, first, shift)
            opens_both = low <= buggy.body and buggy.body + shift == other.body
            closes_both = high == len(buggy.units) == len(other.units) - shift
            if (
                (low <= start - _MARGIN or opens_both)
                and (high >= max(last, end + _MARGIN) or closes_both)
                and all(buggy.units[n].text == other.units[n + shift].text for n in same)
                and high - low > len(best[1])
            ):
                best = shift, [(buggy.units[n], other.units[n + shift]) for n in range(low, high)]
        return best


def _new_tokens(splice: Splice, tree: IndexedTree) -> list[str]:
    runs = ([p] if isinstance(p, str) else tree.texts[p.start : p.stop] for p in splice.pieces)
    return [text for run in runs for text in run]


def _agreement(own: _Code, other: _Code, first: int, shift: int) -> tuple[int, int]:
    """The range of units around `first` that match under one consistent, one-to-one renaming."""
    names: dict[tuple[bool, str, str], str] = {}

    def agrees(number: int) -> bool:
        if not (0 <= number < len(own.units) and 0 <= number + shift < len(other.units)):
            return False
        a, b = own.units[number], other.units[number + shift]
        # `readInt` may stand for `readLong`, but `min` does not for `max`.
        is_other_call = a.mark == _CALL and a.text != b.text and not _words(a.text) & _words(b.text)
        if a.mark != b.mark or is_other_call:
            return False
        return a.mark not in _NAMES or (
            names.setdefault((True, a.mark, a.text), b.text) == b.text
            and names.setdefault((False, b.mark, b.text), a.text) == a.text
        )

    low = high = first
    while agrees(high):
        high += 1
    while agrees(low - 1):
        low -= 1
    return low, high


def _renaming(pairs: _Pairs) -> dict[tuple[str, str], str] | None:
    """The other function's word for each name. None if two hunks disagree on one."""
    found = {((a.mark, a.text), b.text) for a, b in pairs if a.mark in _NAMES}
    return dict(found) if len(dict(found)) == len(found) else None


def _counterpart(site: Node, own: _Code, other: _Code, shift: int) -> Node | None:
    first, last = own.places[site.first], own.places[site.past - 1]
    if (own.units[first].start, own.units[last].end) != (site.first, site.past):
        return None  # a part of a type, or a docstring
    wanted = other.units[first + shift].start, other.units[last + shift].end, site.place_id
    return next((node for node in other.tree.sites if (node.first, node.past, node.place_id) == wanted), None)


def _duplicates_added(before: _Code, after: _Code) -> int:
    """How many statements an edit adds that were there already, as when a check is made a second time."""
    had = before.statements()
    return sum(text in had for text in after.statements() - had)


class _Translator:
    """Translates the fix's new tokens into the other function's names and types."""

    def __init__(
        self, buggy: _Code, fixed: _Code, other: _Code, pairs: _Pairs, names: dict[tuple[str, str], str]
    ) -> None:
        self._buggy, self._fixed, self._other, self._names = buggy, fixed, other, names
        free = other.locals - {text for (mark, _), text in names.items() if mark == _LOCAL}
        # A variable outside the matched range is mapped by its name, or else by its position as a parameter.
        for a, b in [*((text, text) for text in sorted(buggy.locals)), *self._parameters()]:
            if b in free and (_LOCAL, a) not in names:
                names[_LOCAL, a] = b
                free.remove(b)
        self._types: dict[tuple[str, bool], set[str]] = {}  # by a type's word, and whether it is of an array
        for own, theirs in [*pairs, *zip(buggy.head(_TYPE), other.head(_TYPE), strict=False)]:
            words = theirs.text.split(" ")
            for place, at in enumerate(range(own.start, own.end) if own.mark == _TYPE else ()):
                word = words[place] if len(words) == own.end - own.start else ""
                self._types.setdefault(_type_key(buggy.tree, at), set()).add(word)
        self._retyped = {word for (word, _), words in self._types.items() if words != {word}}
        names[_OWN, buggy.tree.name] = other.tree.name
        self._renamed = {old for (_, old), new in names.items() if old != new}
        # The words that tell the two functions apart.
        self._distinguishing = {word.lower() for word in self._retyped if len(word) > 2}.union(
            *(_words(old) - _words(new) for (mark, old), new in names.items() if mark != _LOCAL)
        )

    def _parameters(self) -> list[tuple[str, str]]:
        own, theirs = ([unit.text for unit in code.head(_LOCAL)] for code in (self._buggy, self._other))
        return list(zip(own, theirs, strict=True)) if len(own) == len(theirs) else []

    def translated(self, splices: Sequence[Splice], made: Sequence[Splice]) -> list[Splice] | None:
        """`made` with its new tokens translated. `splices` are the same edit in the original function."""
        result, growth, texts = [], 0, self._fixed.tree.texts
        for splice, theirs in zip(splices, made, strict=True):
            at = splice.start + growth
            pieces: list[str | range] = []
            for own, piece in zip(splice.pieces, theirs.pieces, strict=True):
                # A copy of `int` may be there only because the old code happened to have one.
                needs_translation = isinstance(own, str) or (len(own) == 1 and texts[at] in self._retyped)
                translation: str | range | None = self._translated(at) if needs_translation else piece
                if translation is None:
                    return None
                pieces.append(translation)
                at += 1 if isinstance(own, str) else len(own)
            growth = at - splice.end
            result.append(theirs._replace(pieces=tuple(pieces)))
        return result

    def _translated(self, at: int) -> str | None:
        fixed = self._fixed
        text, mark = fixed.tree.texts[at], fixed.marks[fixed.places[at]]
        if mark == _TYPE:
            return self._translated_type(at) if text in self._retyped else text
        if mark == _STRING:
            return text if self._renamed.isdisjoint(re.findall(r"\w+", text)) else None
        if mark not in _NAMES or (mark, text) in self._names:
            return self._names.get((mark, text), text)
        if mark == _LOCAL or (mark != _MEMBER and text in self._buggy.locals):
            # A variable needs no counterpart only if the fix introduces it and it shadows nothing.
            return None if text in self._buggy.locals or text in self._other.tree.texts else text
        # `Integer.compare` would be wrong for another type, and `force_readable` in `writable`.
        return None if any(word.startswith(tuple(self._distinguishing)) for word in _words(text)) else text

    def _translated_type(self, at: int) -> str | None:
        """None if ambiguous: in the overload for `int`, a plain `int` may be an element or an index."""
        word, is_array = _type_key(self._fixed.tree, at)
        theirs, *more = self._types.get((word, is_array), {""})
        is_clear = is_array or self._fixed.tree.is_name[at]
        return theirs if theirs and is_clear and not more else None


def _words(name: str) -> set[str]:
    return {word.lower() for word in WORD_IN_NAME.findall(name) if len(word) > 1}


def _type_key(tree: IndexedTree, at: int) -> tuple[str, bool]:
    return tree.texts[at], tree.texts[at + 1 : at + 2] == ["["]
