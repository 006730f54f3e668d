"""Counts from a pool: which actions fixed which contexts, and how often each context occurred."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fixvote.precedents.precedent import Precedent
from fixvote.proposals.replay.actions import Action, Copy, action_id, generalisations
from fixvote.proposals.replay.contexts import CONTEXTS, SHAPES, Floats, Keys, context_keys, word_ids
from fixvote.proposals.replay.layout import Gap
from fixvote.proposals.replay.sites import IndexedTree
from fixvote.source.nodes import token_id
from fixvote.support.progress import Progress

Numbers = NDArray[np.intp]

# Adding one of these offsets to a key names a separate count for that key, so one table holds them all.
TOUCHED, LOST, GAINED, KEPT = (hash((token_id(name),)) for name in ("touched", "lost", "gained", "kept"))
# The lengths of the token n-grams that are counted.
GRAMS = (1, 2, 4)
_GRAM_MIX = [hash((place, place)) | 1 for place in range(max(GRAMS))]
# An action is not considered in a context where it was the fix less often than this.
MIN_RATE = 0.001
# The weight of a hunk that was only a part of its fix. It is a power of two, so that sums are exact.
_PART = 0.25
# The weight of a starter precedent, where one of the project's own has 1.
_STARTER = 0.5
# Learning stops after this many tokens, to bound its time and memory. The newest precedents come first.
_MAX_TOKENS = 1_500_000
_MAX_CHARACTERS = 40_000


def grams(ids: Keys, length: int) -> Keys:
    """A key for each run of `length` tokens."""
    count = max(len(ids) - length + 1, 0)
    keys = np.full(count, length, dtype=np.int64)
    for place in range(length):
        keys += ids[place : place + count] * _GRAM_MIX[place]
    return keys


def padded(ids: Sequence[int]) -> tuple[int, ...]:
    margin = (0,) * (max(GRAMS) - 1)
    return (*margin, *ids, *margin)


def token_keys(tree: IndexedTree) -> list[Keys]:
    """The keys of a function's n-grams, one array for each length, and then an array for its words."""
    ids = np.array(padded(tree.ids), np.int64)
    words = [word for text in tree.texts for word in word_ids(text)]
    return [*(grams(ids, length) for length in GRAMS), np.array(words, np.int64)]


def matching(table: Keys, keys: Keys) -> tuple[Numbers, Numbers]:
    """Each pair of a position in `keys` and one in the sorted `table` that hold the same key."""
    starts = np.searchsorted(table, keys)
    sizes = np.searchsorted(table, keys, side="right") - starts
    places = np.repeat(np.arange(len(keys)), sizes)
    return places, np.arange(len(places)) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


@dataclass(frozen=True)
class Totals:
    """A total for each key, looked up in bulk."""

    keys: Keys
    totals: Floats

    @classmethod
    def of(cls, parts: Iterable[Keys], weights: Floats | None = None) -> "Totals":
        keys = np.concatenate([np.zeros(0, np.int64), *(part.ravel() for part in parts)])
        if weights is None:
            keys, counts = np.unique(keys, return_counts=True)
            return cls(keys, counts.astype(np.float32))
        keys, places = np.unique(keys, return_inverse=True)
        return cls(keys, np.bincount(places, weights).astype(np.float32))

    def __getitem__(self, keys: Keys) -> Floats:
        if not len(self.keys):
            return np.zeros(keys.shape, np.float32)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.totals[places], np.float32(0))


class LearnedFix(NamedTuple):
    """What was learned from one precedent."""

    rows: range  # its rows in the table of hunks
    edits: Sequence[tuple[Sequence[int], float]]  # the hunk rows and the weight of each `Generalisation`
    marks: Keys  # its `token_keys` plus LOST, GAINED or KEPT, and the keys of its edited sites plus TOUCHED


@dataclass(frozen=True)
class Statistics:
    language: str
    fixes: Sequence[LearnedFix]  # one for each precedent that was learned from, in order
    # Each is the JSON of an action and its gaps. A search needs few of them, so they are decoded on demand.
    actions: Sequence[str]
    action_ids: Keys
    # A row for each hunk of each precedent.
    hunk_keys: Keys
    hunk_action: Numbers
    hunk_precedent: Numbers
    hunk_weight: Floats
    # A row for each context and an action that fixed it, sorted by context.
    fix_key: Keys
    fix_action: Numbers
    fix_weight: Floats
    # A row for each shape around each hunk, sorted by shape.
    shape_key: Keys
    shape_precedent: Numbers
    sites: Totals  # how often each context occurs; those that occur only once are left out
    marks: Totals

    def action(self, number: int) -> tuple[Action, Sequence[Gap]]:
        return _decode_action(self.actions[number])

    def repeats(self) -> list[bool]:
        """For each precedent, whether other precedents also use every action of its fix."""
        users = np.bincount(np.unique(np.stack([self.hunk_action, self.hunk_precedent]), axis=1)[0])
        shared = (users[self.hunk_action] > 1).tolist()
        return [any(all(shared[row] for row in rows) for rows, _ in fix.edits) for fix in self.fixes]


def gather_statistics(precedents: Sequence[Precedent], language: str, progress: Progress) -> Statistics:
    fixes: list[LearnedFix] = []
    numbers: dict[Action, int] = {}
    actions: list[str] = []
    sites: list[Keys] = []
    rows: list[tuple[Keys, int, int, float]] = []
    tokens = 0
    for past in precedents:
        if tokens > _MAX_TOKENS:
            break
        if len(fixes) % 100 == 99:
            progress.step("learning edits", len(fixes) + 1, len(precedents))
        buggy, fixed = tree_of(past.buggy, language), tree_of(past.fixed, language)
        keys, first = context_keys(buggy), len(rows)
        own: dict[tuple[int, int], int] = {}
        edits = []
        for edit in generalisations(buggy, fixed):
            whole = edit.weight * (_STARTER if past.origin == "starter" else 1)
            weight, members = whole * (1 if len(edit.hunks) == 1 else _PART), []
            for site, action, gaps in edit.hunks:
                number = numbers.setdefault(action, len(numbers))
                if number == len(actions):
                    actions.append(json.dumps([action, gaps]))
                members.append(own.setdefault((site.number, number), len(rows)))
                if members[-1] == len(rows):
                    rows.append((keys[site.number], number, len(fixes), weight))
            edits.append((tuple(members), whole))
        touched = keys[sorted({site for site, _ in own})].ravel() + TOUCHED
        fixes.append(
            LearnedFix(range(first, len(rows)), tuple(edits), np.append(_marks(buggy, fixed), touched))
        )
        sites.append(keys)
        tokens += len(buggy.ids)

    seen = Totals.of(sites)
    ids = np.array([action_id(action) for action in numbers], np.int64)
    hunk_keys = np.array([row[0] for row in rows], np.int64).reshape(-1, len(CONTEXTS))
    hunk_action, hunk_precedent = (np.array([row[column] for row in rows], np.intp) for column in (1, 2))
    hunk_weight = np.array([row[3] for row in rows], np.float32)
    _, firsts, places = np.unique(
        (hunk_keys + ids[hunk_action, None]).ravel(), return_index=True, return_inverse=True
    )
    fix_key, fix_action = hunk_keys.ravel()[firsts], hunk_action[firsts // len(CONTEXTS)]
    fix_weight = np.bincount(places, np.repeat(hunk_weight, len(CONTEXTS))).astype(np.float32)
    order = np.argsort(fix_key, kind="stable")
    order = order[fix_weight[order] >= MIN_RATE * seen[fix_key[order]]]
    shapes = hunk_keys[:, SHAPES].ravel()
    by_shape = np.argsort(shapes, kind="stable")
    return Statistics(
        language, fixes, actions, ids,
        hunk_keys, hunk_action, hunk_precedent, hunk_weight,
        fix_key[order], fix_action[order], fix_weight[order],
        shapes[by_shape], hunk_precedent[by_shape // len(SHAPES)],
        Totals(seen.keys[seen.totals > 1], seen.totals[seen.totals > 1]),
        Totals.of(fix.marks for fix in fixes),
    )  # fmt: skip


@lru_cache(maxsize=1 << 14)
def _decode_action(text: str) -> tuple[Action, Sequence[Gap]]:
    (before, more, outline, pieces, everywhere), gaps = json.loads(text)
    pieces = tuple(p if isinstance(p, str) else Copy(p[0], tuple(p[1]), *p[2:]) for p in pieces)
    return Action(before, more, tuple(outline), pieces, everywhere), [Gap(*gap) for gap in gaps]


def tree_of(code: str, language: str) -> IndexedTree:
    return IndexedTree(code if len(code) <= _MAX_CHARACTERS else "", language)


def _marks(buggy: IndexedTree, fixed: IndexedTree) -> Keys:
    before, after = (np.concatenate(token_keys(tree)) for tree in (buggy, fixed))
    keys, places = np.unique(np.append(before, after), return_inverse=True)
    change = np.bincount(places, np.repeat([-1, 1], [len(before), len(after)]))
    marks: Keys = keys + np.select([change < 0, change > 0], [LOST, GAINED], KEPT)
    return marks


class Counts:
    """The statistics without the contribution of the excluded precedents."""

    def __init__(
        self, statistics: Statistics, precedents: Sequence[Precedent], excluded: Collection[int]
    ) -> None:
        self.statistics = statistics
        self.allowed = np.ones(len(statistics.fixes), bool)
        self.allowed[list(excluded)] = False
        rows = np.array([row for number in excluded for row in statistics.fixes[number].rows], np.intp)
        pairs = statistics.hunk_keys[rows] + statistics.action_ids[statistics.hunk_action[rows], None]
        self._fixes = Totals.of([pairs], np.repeat(statistics.hunk_weight[rows], len(CONTEXTS)))
        self._marks = Totals.of(statistics.fixes[number].marks for number in excluded)
        self._sites = Totals.of(
            context_keys(tree_of(precedents[n].buggy, statistics.language)) for n in excluded
        )

    def sites(self, keys: Keys) -> Floats:
        """How often each context occurs in buggy code; at least 1."""
        return np.asarray(np.maximum(self.statistics.sites[keys] - self._sites[keys], 1), np.float32)

    def marks(self, keys: Keys) -> Floats:
        return self.statistics.marks[keys] - self._marks[keys]

    def actions_at(self, keys: Keys) -> tuple[Numbers, Numbers, Floats]:
        """Each action that fixed one of these contexts: that context's position, the action, its weight."""
        statistics = self.statistics
        places, rows = matching(statistics.fix_key, keys)
        actions = statistics.fix_action[rows]
        weights = statistics.fix_weight[rows] - self._fixes[keys[places] + statistics.action_ids[actions]]
        return places, actions, weights
