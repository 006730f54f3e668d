"""What the pool says: which actions fixed which contexts, and how often those contexts were left alone."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fixvote.precedents.precedent import Precedent
from fixvote.proposals.replay.contexts import CONTEXTS, SHAPES, Keys, context_keys
from fixvote.proposals.replay.edits import Action, action_id, edits_of
from fixvote.proposals.replay.layout import Gap
from fixvote.proposals.replay.tree import Tree, token_id, word_ids
from fixvote.support.progress import Progress

Floats = NDArray[np.float32]
Numbers = NDArray[np.intp]

# Added to a key, these name other counts about it, so that one tally holds them all.
TOUCHED, LOST, GAINED, KEPT = (hash((token_id(name),)) for name in ("touched", "lost", "gained", "kept"))
# The lengths of the runs of tokens that are counted.
GRAMS = (1, 2, 4)
_GRAM_MIX = [hash((place, place)) | 1 for place in range(max(GRAMS))]
# An action is not considered in a context where it was the fix less often than this.
MIN_RATE = 0.001
# A hunk that was only a part of its fix says less about being a whole one. Powers of two add up exactly.
_PART = 0.25
# A starter precedent says less than one of the project's own.
_STARTER = 0.5
# The newest precedents that fit are learned from, which bounds the time and memory of learning.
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


def wording(tree: Tree) -> list[Keys]:
    """A function's runs of tokens of each length, and then its words."""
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
class Tally:
    """A total for each key, looked up in bulk."""

    keys: Keys
    totals: Floats

    @classmethod
    def of(cls, parts: Iterable[Keys], weights: Floats | None = None) -> "Tally":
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


class Lesson(NamedTuple):
    """What one precedent adds to the evidence."""

    rows: range  # its hunks
    edits: tuple[tuple[tuple[int, ...], float], ...]  # the hunks and weight of each reading
    marks: Keys  # its wording, each key plus LOST, GAINED or KEPT, and its sites plus TOUCHED


@dataclass(frozen=True)
class Evidence:
    language: str
    lessons: tuple[Lesson, ...]  # of the first precedents, in their order
    actions: tuple[tuple[Action, tuple[Gap, ...]], ...]
    action_ids: Keys
    # A row for each hunk of each precedent.
    hunk_keys: Keys
    hunk_action: Numbers
    hunk_lesson: Numbers
    hunk_weight: Floats
    # A row for each context and an action that fixed it, sorted by context.
    fix_key: Keys
    fix_action: Numbers
    fix_weight: Floats
    # A row for each shape around each hunk, sorted by shape.
    shape_key: Keys
    shape_lesson: Numbers
    sites: Tally  # most contexts occur once; those are left out
    marks: Tally

    def repeats(self) -> list[bool]:
        """For each precedent, whether others took all the actions of its fix too."""
        users = np.bincount(np.unique(np.stack([self.hunk_action, self.hunk_lesson]), axis=1)[0])
        shared = (users[self.hunk_action] > 1).tolist()
        return [any(all(shared[row] for row in rows) for rows, _ in lesson.edits) for lesson in self.lessons]


def gather_evidence(precedents: Sequence[Precedent], language: str, progress: Progress) -> Evidence:
    lessons: list[Lesson] = []
    numbers: dict[Action, int] = {}
    actions: list[tuple[Action, tuple[Gap, ...]]] = []
    sites: list[Keys] = []
    rows: list[tuple[Keys, int, int, float]] = []
    tokens = 0
    for past in precedents:
        if tokens > _MAX_TOKENS:
            break
        if len(lessons) % 100 == 99:
            progress.step("learning edits", len(lessons) + 1, len(precedents))
        buggy, fixed = tree_of(past.buggy, language), tree_of(past.fixed, language)
        keys, first = context_keys(buggy), len(rows)
        own: dict[tuple[int, int], int] = {}
        edits = []
        for edit in edits_of(buggy, fixed):
            whole = edit.weight * (_STARTER if past.origin == "starter" else 1)
            weight, members = whole * (1 if len(edit.hunks) == 1 else _PART), []
            for site, action, gaps in edit.hunks:
                number = numbers.setdefault(action, len(numbers))
                if number == len(actions):
                    actions.append((action, gaps))
                members.append(own.setdefault((site.number, number), len(rows)))
                if members[-1] == len(rows):
                    rows.append((keys[site.number], number, len(lessons), weight))
            edits.append((tuple(members), whole))
        touched = keys[sorted({site for site, _ in own})].ravel() + TOUCHED
        lessons.append(
            Lesson(range(first, len(rows)), tuple(edits), np.append(_marks(buggy, fixed), touched))
        )
        sites.append(keys)
        tokens += len(buggy.ids)

    seen = Tally.of(sites)
    ids = np.array([action_id(action) for action, _ in actions], np.int64)
    hunk_keys = np.array([row[0] for row in rows], np.int64).reshape(-1, len(CONTEXTS))
    hunk_action, hunk_lesson = (np.array([row[column] for row in rows], np.intp) for column in (1, 2))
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
    return Evidence(
        language, tuple(lessons), tuple(actions), ids,
        hunk_keys, hunk_action, hunk_lesson, hunk_weight,
        fix_key[order], fix_action[order], fix_weight[order],
        shapes[by_shape], hunk_lesson[by_shape // len(SHAPES)],
        Tally(seen.keys[seen.totals > 1], seen.totals[seen.totals > 1]),
        Tally.of(lesson.marks for lesson in lessons),
    )  # fmt: skip


def tree_of(code: str, language: str) -> Tree:
    return Tree(code if len(code) <= _MAX_CHARACTERS else "", language)


def _marks(buggy: Tree, fixed: Tree) -> Keys:
    before, after = (np.concatenate(wording(tree)) for tree in (buggy, fixed))
    keys, places = np.unique(np.append(before, after), return_inverse=True)
    change = np.bincount(places, np.repeat([-1, 1], [len(before), len(after)]))
    marks: Keys = keys + np.select([change < 0, change > 0], [LOST, GAINED], KEPT)
    return marks


class Counts:
    """The evidence as it would be had some precedents never been in the pool."""

    def __init__(
        self, evidence: Evidence, precedents: Sequence[Precedent], excluded: Collection[int]
    ) -> None:
        self.evidence = evidence
        self.allowed = np.ones(len(evidence.lessons), bool)
        self.allowed[list(excluded)] = False
        rows = np.array([row for number in excluded for row in evidence.lessons[number].rows], np.intp)
        pairs = evidence.hunk_keys[rows] + evidence.action_ids[evidence.hunk_action[rows], None]
        self._fixes = Tally.of([pairs], np.repeat(evidence.hunk_weight[rows], len(CONTEXTS)))
        self._marks = Tally.of(evidence.lessons[number].marks for number in excluded)
        self._sites = Tally.of(
            context_keys(tree_of(precedents[n].buggy, evidence.language)) for n in excluded
        )

    def sites(self, keys: Keys) -> Floats:
        """How often each context occurs in buggy code; at least 1."""
        return np.asarray(np.maximum(self.evidence.sites[keys] - self._sites[keys], 1), np.float32)

    def marks(self, keys: Keys) -> Floats:
        return self.evidence.marks[keys] - self._marks[keys]

    def fixes(self, keys: Keys) -> tuple[Numbers, Numbers, Floats]:
        """Each action that fixed one of these contexts: that context's position, the action, its weight."""
        evidence = self.evidence
        places, rows = matching(evidence.fix_key, keys)
        actions = evidence.fix_action[rows]
        weights = evidence.fix_weight[rows] - self._fixes[keys[places] + evidence.action_ids[actions]]
        return places, actions, weights
