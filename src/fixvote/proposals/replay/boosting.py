"""Boosted trees that pick one of a bug's candidates, or none of them.

Each tree asks the same question at every node of a level, so a whole forest is applied in three array
operations. The loss is a softmax over a bug's candidates and "none", whose score is fixed at zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_TREES = 300
_DEPTH = 5
_RATE = 0.07
_BINS = 32
_FEATURE_SHARE = 0.25
_SMOOTHING = 5.0
_CERTAIN = 0.02  # rows with a smaller gradient than this are sampled


@dataclass(frozen=True)
class Case:
    """A bug's candidates. The first feature is the score that the trees correct."""

    features: Floats
    right: int | None
    weight: float = 1.0


@dataclass(frozen=True)
class Forest:
    features: NDArray[np.intp]  # by tree and level
    thresholds: Floats
    leaves: Floats  # by tree and leaf

    def scores(self, features: Floats) -> Floats:
        leaves = (features[:, self.features] > self.thresholds) @ (1 << np.arange(_DEPTH)[::-1])
        scores: Floats = features[:, 0] + self.leaves[np.arange(len(self.leaves)), leaves].sum(axis=1)
        return scores


def chances(scores: Floats) -> Floats:
    odds = np.exp(np.minimum(scores, 30))
    shares: Floats = odds / (1 + odds.sum())
    return shares


def grow_forest(cases: Sequence[Case]) -> Forest:
    """With no cases, a forest that changes nothing."""
    # A few cases support only a few trees.
    trees = min(_TREES, sum(case.right is not None for case in cases) // 2)
    forest = Forest(
        np.zeros((trees, _DEPTH), np.intp),
        np.zeros((trees, _DEPTH), np.float32),
        np.zeros((trees, 1 << _DEPTH), np.float32),
    )
    if not trees:
        return forest
    table = np.concatenate([case.features for case in cases])
    case = np.repeat(np.arange(len(cases)), [len(case.features) for case in cases])
    right = np.concatenate([np.arange(len(case.features)) == case.right for case in cases])
    weights = np.array([case.weight for case in cases])[case]
    edges = _edges(table, right)
    bins = np.array([np.searchsorted(*pair).astype(np.uint8) for pair in zip(edges, table.T, strict=True)])
    scores, random = table[:, 0].astype(np.float64), np.random.default_rng(0)
    for tree in range(trees):
        odds = np.exp(np.minimum(scores, 30))
        chance = odds / (1 + np.bincount(case, odds))[case]
        gradient, curvature = weights * (right - chance), weights * chance * (1 - chance)
        share = np.minimum(np.abs(gradient) / _CERTAIN, 1)
        rows = np.flatnonzero(random.random(len(share)) < share)
        offered = random.permutation(len(bins))[: round(len(bins) * _FEATURE_SHARE)]
        sample = bins[offered][:, rows], gradient[rows] / share[rows], curvature[rows] / share[rows]
        leaf = np.zeros(len(table), np.uint8)
        for level in range(_DEPTH):
            place, cut = _best_split(*sample, leaf[rows].astype(np.intp), 1 << level)
            forest.features[tree, level], forest.thresholds[tree, level] = (
                offered[place],
                edges[offered[place], cut],
            )
            leaf = leaf * 2 + (bins[offered[place]] > cut)
        pull, inertia = (np.bincount(leaf, values, 1 << _DEPTH) for values in (gradient, curvature))
        forest.leaves[tree] = _RATE * np.clip(pull / (inertia + _SMOOTHING), -3, 3)
        scores += forest.leaves[tree][leaf]
    return forest


def _edges(table: Floats, right: NDArray[np.bool_]) -> Floats:
    """Bin edges that resolve the few right candidates as finely as the many wrong ones."""
    sample = np.concatenate([table[right], table[:: max(len(table) // int(right.sum()), 1)]])
    edges: Floats = np.quantile(sample, np.arange(1, _BINS) / _BINS, axis=0, method="lower").T
    return edges


def _best_split(
    bins: NDArray[np.uint8],
    gradient: NDArray[np.float64],
    curvature: NDArray[np.float64],
    leaf: NDArray[np.intp],
    leaves: int,
) -> tuple[int, int]:
    cells = bins + leaf * _BINS
    pull, inertia = (
        np.array([np.bincount(row, values, leaves * _BINS) for row in cells])
        .reshape(len(bins), leaves, _BINS)
        .cumsum(axis=2)
        for values in (gradient, curvature)
    )
    left = pull**2 / (inertia + _SMOOTHING)
    right = (pull[..., -1:] - pull) ** 2 / (inertia[..., -1:] - inertia + _SMOOTHING)
    return divmod(int((left + right).sum(axis=1)[:, :-1].argmax()), _BINS - 1)
