"""A network of one hidden layer that picks one of a bug's candidates, or none of them.

The loss is a softmax over the candidates and "none", whose score is fixed at zero. So a candidate's share
estimates the chance that it is the fix.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fixvote.proposals.replay.contexts import Floats

_HIDDEN = 96
_EPOCHS = 8
_BATCH = 32
_RATE = 0.003
_DECAY = 0.05
_DROPOUT = 0.15


class Case(NamedTuple):
    """A bug's candidates. The first feature is the score that the network corrects."""

    features: Floats
    right: int | None
    weight: float = 1.0


class Ranker(NamedTuple):
    # Features are rates, counts and scores: each is squashed beyond its typical size, then standardised.
    typical: Floats
    mean: Floats
    spread: Floats
    first: Floats  # the weights from the inputs to the hidden layer
    second: Floats  # from the hidden layer to the score
    direct: Floats  # from the inputs to the score

    def inputs(self, features: Floats) -> Floats:
        scaled = np.clip((np.arcsinh(features / self.typical) - self.mean) / self.spread, -5, 5)
        return np.column_stack([scaled, np.ones(len(features), np.float32)])

    def scores(self, features: Floats) -> Floats:
        inputs = self.inputs(features)
        hidden = np.maximum(inputs @ self.first, 0)
        scores: Floats = features[:, 0] + hidden @ self.second + inputs @ self.direct
        return scores


def chances(scores: Floats) -> Floats:
    odds = np.exp(np.minimum(scores, 30))
    shares: Floats = odds / (1 + odds.sum())
    return shares


def train_ranker(cases: Sequence[Case]) -> Ranker | None:
    """Trains with Adam and a learning rate that falls to zero. None if the cases do not fill one batch."""
    batches = len(cases) // _BATCH
    if not batches:
        return None
    random = np.random.default_rng(0)
    ranker = _untrained(np.concatenate([case.features for case in cases[::4]]), random)
    inputs = [ranker.inputs(case.features) for case in cases]
    weights = ranker.first, ranker.second, ranker.direct
    moments = [(np.zeros_like(weight), np.zeros_like(weight)) for weight in weights]
    order = np.concatenate([random.permutation(len(cases))[: batches * _BATCH] for _ in range(_EPOCHS)])
    for step, batch in enumerate(order.reshape(-1, _BATCH), 1):
        rows = np.concatenate([inputs[number] for number in batch])
        gradients = _gradients(ranker, [cases[number] for number in batch], rows, random)
        rate = _RATE * (1 - step / (_EPOCHS * batches))
        for weight, (mean, square), gradient in zip(weights, moments, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            move = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
            weight -= rate * (move + _DECAY * weight)
    return ranker


def _untrained(sample: Floats, random: np.random.Generator) -> Ranker:
    """A ranker whose score is simply the first feature."""
    typical = np.array([np.median(np.abs(c[c != 0])) if c.any() else 1 for c in sample.T], np.float32)
    squashed, size = np.arcsinh(sample / typical), sample.shape[1] + 1
    first = random.normal(scale=size**-0.5, size=(size, _HIDDEN)).astype(np.float32)
    weights = first, np.zeros(_HIDDEN, np.float32), np.zeros(size, np.float32)
    return Ranker(typical, squashed.mean(axis=0), squashed.std(axis=0) + 0.001, *weights)


def _gradients(
    ranker: Ranker, cases: Sequence[Case], inputs: Floats, random: np.random.Generator
) -> list[Floats]:
    first, second, direct = ranker.first, ranker.second, ranker.direct
    owner = np.repeat(np.arange(len(cases)), [len(case.features) for case in cases])
    right = np.concatenate([np.arange(len(case.features)) == case.right for case in cases])
    base = np.concatenate([case.features[:, 0] for case in cases])
    # Dropout removes the same units for all of a bug's candidates, so that they stay comparable.
    kept = ((random.random((len(cases), _HIDDEN)) > _DROPOUT) / (1 - _DROPOUT)).astype(np.float32)[owner]
    hidden = np.maximum(inputs @ first, 0) * kept
    odds = np.exp(np.minimum(base + hidden @ second + inputs @ direct, 30))
    weights = np.array([case.weight for case in cases])[owner] / len(cases)
    error = (weights * (odds / (1 + np.bincount(owner, odds))[owner] - right)).astype(np.float32)
    return [inputs.T @ (np.outer(error, second) * (hidden > 0) * kept), error @ hidden, error @ inputs]
