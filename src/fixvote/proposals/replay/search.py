"""Finding where past edits apply to a function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fixvote.proposals.replay.contexts import CONTEXTS, SHAPES, context_keys
from fixvote.proposals.replay.edits import apply_action
from fixvote.proposals.replay.evidence import MIN_RATE, Counts, Floats, Numbers, matching
from fixvote.proposals.replay.layout import Splice
from fixvote.proposals.replay.tree import Tree, token_id

_RESULTS = 100  # from single actions
_TRIES = 500
_LOOKALIKES = 12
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
    def __init__(self, tree: Tree, counts: Counts, neighbours: Neighbours) -> None:
        self.tree, self.counts, self.neighbours = tree, counts, neighbours
        self.keys = context_keys(tree)
        self.seen = counts.sites(self.keys)
        # Sharing a rare context says more than sharing a common one.
        self._rarity = 1 / np.log2(self.seen + 1)
        self._found: dict[tuple[int, ...], Result] = {}
        self._hunks: dict[int, Numbers] = {}  # by action, which many results share
        if tree.sites:
            self._apply_actions()
            for number in dict.fromkeys([*(number for number, _ in neighbours), *self._lookalikes()]):
                self._replay(number)
        self.results = list(self._found.values())

    def _apply_actions(self) -> None:
        """Try the pairs of a site and an action that have the best record."""
        actions = self.counts.evidence.actions
        places, numbers, weights = self.counts.fixes(self.keys.ravel())
        seen = self.seen.ravel()[places]
        # Twice the rate at which the evidence was cut, so that the cut does not betray an excluded precedent.
        kept = weights > 2 * MIN_RATE * seen
        sites, contexts = np.divmod(places[kept], len(CONTEXTS))
        pairs, rows = np.unique(sites * len(actions) + numbers[kept], return_inverse=True)
        rates = np.zeros((len(pairs), len(CONTEXTS)), np.float32)
        rates[rows, contexts] = weights[kept] / (seen[kept] + 1)
        for row in np.argsort(-np.sqrt(rates).sum(axis=1), kind="stable")[:_TRIES].tolist():
            site, number = divmod(int(pairs[row]), len(actions))
            splices = apply_action(self.tree, self.tree.sites[site], actions[number][0], number)
            self._add(splices, rates[row], [(site, number)])
            if len(self._found) == _RESULTS:
                break

    def _lookalikes(self) -> list[int]:
        """The precedents whose fixes touched code of the same shape; BM25 misses them if the names differ."""
        evidence = self.counts.evidence
        shapes = self.keys[:, SHAPES].ravel()
        seen = self.seen[:, SHAPES].ravel()
        places, rows = matching(evidence.shape_key, shapes[seen < _COMMON])
        likeness = np.bincount(
            evidence.shape_lesson[rows], 1 / seen[seen < _COMMON][places], len(evidence.lessons)
        )
        scores = likeness * self.counts.allowed
        found = np.flatnonzero(scores)
        mean = scores[found] / [len(evidence.lessons[number].rows) for number in found]
        return list(found[np.argsort(-mean, kind="stable")[:_LOOKALIKES]].tolist())

    def _replay(self, number: int) -> None:
        """Apply one precedent's whole fix where the surroundings are most like its own."""
        evidence = self.counts.evidence
        lesson = evidence.lessons[number]
        shared = evidence.hunk_keys[lesson.rows.start : lesson.rows.stop, None] == self.keys
        likeness = (shared * self._rarity).sum(axis=2) / self._rarity.sum(axis=1)
        best = np.argsort(-likeness, axis=1, kind="stable")[:, :6].tolist()
        for rows, weight in lesson.edits:
            options = [
                list(self._placements(row, best[row - lesson.rows.start], likeness[row - lesson.rows.start]))
                for row in rows
            ]
            for first in options[0][:_PLACEMENTS]:
                chosen = [first]
                for others in options[1:]:
                    chosen += [other for other in others if other[1][0].start >= chosen[-1][1][-1].end][:1]
                if len(chosen) < len(rows):
                    continue
                sites, places = [site for site, _ in chosen], [row - lesson.rows.start for row in rows]
                rates = (shared[places, sites] * (weight / (self.seen[sites] + 1))).mean(axis=0)
                uses = list(zip(sites, evidence.hunk_action[list(rows)].tolist(), strict=True))
                if result := self._add([s for _, splices in chosen for s in splices], rates, uses):
                    match = weight * float(likeness[places, sites].mean())
                    result.matches[number] = max(match, result.matches.get(number, 0))

    def _placements(self, row: int, sites: list[int], likeness: Floats) -> Iterator[tuple[int, list[Splice]]]:
        number = int(self.counts.evidence.hunk_action[row])
        action, floor = self.counts.evidence.actions[number][0], likeness[sites[0]] / 2
        for site in sites:
            if likeness[site] > floor and (
                splices := apply_action(self.tree, self.tree.sites[site], action, number)
            ):
                yield site, splices

    def _add(self, splices: list[Splice], rates: Floats, uses: list[tuple[int, int]]) -> Result | None:
        if not splices:
            return None
        old, at = self.tree.ids, 0
        new: list[int] = []
        for splice in splices:
            new += old[at : splice.start]
            for piece in splice.pieces:
                new += (token_id(piece),) if isinstance(piece, str) else old[piece.start : piece.stop]
            at = splice.end
        ids = (*new, *old[at:])
        if ids == old or not ids:
            return None
        if result := self._found.get(ids):
            result.rates = np.maximum(result.rates, rates)
            result.uses += [use for use in uses if use not in result.uses]
            return result
        return self._found.setdefault(ids, Result(ids, tuple(splices), rates, uses))

    def sources(self, result: Result, limit: int) -> list[int]:
        """The precedents that made this edit, those with the most similar surroundings first."""
        evidence = self.counts.evidence
        scores = dict(result.matches)
        # A part of a fix does not vouch for a result that has several.
        whole = len({splice.action for splice in result.splices}) == 1 or not scores
        for site, action in result.uses[:2] if whole else ():
            if action not in self._hunks:
                rows = np.flatnonzero(evidence.hunk_action == action)
                self._hunks[action] = rows[self.counts.allowed[evidence.hunk_lesson[rows]]][:_COMMON]
            rows = self._hunks[action]
            rarity = self._rarity[site] / self._rarity[site].sum()
            likeness = (evidence.hunk_keys[rows] == self.keys[site]) @ rarity * evidence.hunk_weight[rows]
            for place in np.argsort(-likeness, kind="stable")[:limit].tolist():
                number = int(evidence.hunk_lesson[rows[place]])
                scores[number] = max(float(likeness[place]), scores.get(number, 0))
        return sorted((n for n in scores if scores[n] > 0), key=lambda n: (-scores[n], n))[:limit]
