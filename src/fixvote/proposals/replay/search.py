"""Finding where past edits apply to a function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fixvote.proposals.replay.actions import apply_action
from fixvote.proposals.replay.contexts import CONTEXTS, SHAPES, Floats, context_keys
from fixvote.proposals.replay.layout import Splice, spliced
from fixvote.proposals.replay.sites import IndexedTree
from fixvote.proposals.replay.statistics import MIN_RATE, Counts, Numbers, matching
from fixvote.source.nodes import token_id

_MAX_RESULTS = 100  # from single actions
_MAX_TRIES = 500
_MAX_SAME_SHAPE = 12
_COMMON = 100  # a shape or an action seen this often does not single out a precedent
_PLACEMENTS = 2

Neighbours = Sequence[tuple[int, float]]  # a precedent's number and its BM25 score, best first


@dataclass
class Result:
    """The function after an edit, with every way that led to it."""

    ids: tuple[int, ...]
    splices: tuple[Splice, ...]
    rates: Floats  # for each context: how often this was the fix there
    uses: list[tuple[int, int]]  # site and action
    # For the precedents that were replayed whole: how alike the surroundings are, from 0 to 1.
    matches: dict[int, float] = field(default_factory=dict)


class Search:
    def __init__(self, tree: IndexedTree, counts: Counts, neighbours: Neighbours) -> None:
        self.tree, self.counts, self.neighbours = tree, counts, neighbours
        self.keys = context_keys(tree)
        self.seen = counts.sites(self.keys)
        # Sharing a rare context says more than sharing a common one.
        self._rarity = 1 / np.log2(self.seen + 1)
        self._found: dict[tuple[int, ...], Result] = {}
        # The rows of each action's hunks, cached because many results share an action.
        self._hunks: dict[int, Numbers] = {}
        if tree.sites:
            self._apply_actions()
            for number in dict.fromkeys([*(number for number, _ in neighbours), *self._same_shape()]):
                self._replay(number)
        self.results = list(self._found.values())

    def _apply_actions(self) -> None:
        """Try the pairs of a site and an action that were most often the fix."""
        statistics = self.counts.statistics
        places, numbers, weights = self.counts.actions_at(self.keys.ravel())
        seen = self.seen.ravel()[places]
        # Pairs below MIN_RATE were dropped while all precedents counted. With twice that threshold here, the
        # dropping reveals nothing about an excluded precedent.
        kept = weights > 2 * MIN_RATE * seen
        sites, contexts = np.divmod(places[kept], len(CONTEXTS))
        pairs, rows = np.unique(sites * len(statistics.actions) + numbers[kept], return_inverse=True)
        rates = np.zeros((len(pairs), len(CONTEXTS)), np.float32)
        rates[rows, contexts] = weights[kept] / (seen[kept] + 1)
        for row in np.argsort(-np.sqrt(rates).sum(axis=1), kind="stable")[:_MAX_TRIES].tolist():
            site, number = divmod(int(pairs[row]), len(statistics.actions))
            splices = apply_action(self.tree, self.tree.sites[site], statistics.action(number)[0], number)
            self._add(splices, rates[row], [(site, number)])
            if len(self._found) == _MAX_RESULTS:
                break

    def _same_shape(self) -> list[int]:
        """The precedents whose fixes touched code of the same shape; BM25 misses them if the names differ."""
        statistics = self.counts.statistics
        shapes = self.keys[:, SHAPES].ravel()
        seen = self.seen[:, SHAPES].ravel()
        places, rows = matching(statistics.shape_key, shapes[seen < _COMMON])
        likeness = np.bincount(
            statistics.shape_precedent[rows], 1 / seen[seen < _COMMON][places], len(statistics.fixes)
        )
        scores = likeness * self.counts.allowed
        found = np.flatnonzero(scores)
        mean = scores[found] / [len(statistics.fixes[number].rows) for number in found.tolist()]
        return list(found[np.argsort(-mean, kind="stable")[:_MAX_SAME_SHAPE]].tolist())

    def _replay(self, number: int) -> None:
        """Apply one precedent's whole fix where the surroundings are most like its own."""
        statistics = self.counts.statistics
        fix = statistics.fixes[number]
        shared = statistics.hunk_keys[fix.rows.start : fix.rows.stop, None] == self.keys
        likeness = (shared * self._rarity).sum(axis=2) / self._rarity.sum(axis=1)
        best = np.argsort(-likeness, axis=1, kind="stable")[:, :6].tolist()
        for rows, weight in fix.edits:
            options = [
                list(self._placements(row, best[row - fix.rows.start], likeness[row - fix.rows.start]))
                for row in rows
            ]
            for first in options[0][:_PLACEMENTS]:
                chosen = [first]
                for others in options[1:]:
                    chosen += [other for other in others if other[1][0].start >= chosen[-1][1][-1].end][:1]
                if len(chosen) < len(rows):
                    continue
                sites, places = [site for site, _ in chosen], [row - fix.rows.start for row in rows]
                rates = (shared[places, sites] * (weight / (self.seen[sites] + 1))).mean(axis=0)
                uses = list(zip(sites, statistics.hunk_action[list(rows)].tolist(), strict=True))
                if result := self._add([s for _, splices in chosen for s in splices], rates, uses):
                    match = weight * float(likeness[places, sites].mean())
                    result.matches[number] = max(match, result.matches.get(number, 0))

    def _placements(self, row: int, sites: list[int], likeness: Floats) -> Iterator[tuple[int, list[Splice]]]:
        number = int(self.counts.statistics.hunk_action[row])
        action, floor = self.counts.statistics.action(number)[0], likeness[sites[0]] / 2
        for site in sites:
            if likeness[site] > floor and (
                splices := apply_action(self.tree, self.tree.sites[site], action, number)
            ):
                yield site, splices

    def _add(self, splices: list[Splice], rates: Floats, uses: list[tuple[int, int]]) -> Result | None:
        if not splices:
            return None
        ids = tuple(spliced(self.tree.ids, splices, token_id))
        if ids == self.tree.ids or not ids:
            return None
        if result := self._found.get(ids):
            result.rates = np.maximum(result.rates, rates)
            result.uses += [use for use in uses if use not in result.uses]
            return result
        return self._found.setdefault(ids, Result(ids, tuple(splices), rates, uses))

    def sources(self, result: Result, limit: int) -> list[int]:
        """The precedents that made this edit, those with the most similar surroundings first."""
        statistics = self.counts.statistics
        scores = dict(result.matches)
        # A precedent that made only one of a result's several actions is not listed as its source.
        whole = len({splice.action for splice in result.splices}) == 1 or not scores
        uses = result.uses[:2] if whole else []
        for site, action in uses:
            if action not in self._hunks:
                rows = np.flatnonzero(statistics.hunk_action == action)
                self._hunks[action] = rows[self.counts.allowed[statistics.hunk_precedent[rows]]][:_COMMON]
            rows = self._hunks[action]
            rarity = self._rarity[site] / self._rarity[site].sum()
            likeness = (statistics.hunk_keys[rows] == self.keys[site]) @ rarity * statistics.hunk_weight[rows]
            for place in np.argsort(-likeness, kind="stable")[:limit].tolist():
                number = int(statistics.hunk_precedent[rows[place]])
                scores[number] = max(float(likeness[place]), scores.get(number, 0))
        return sorted((n for n in scores if scores[n] > 0), key=lambda n: (-scores[n], n))[:limit]
