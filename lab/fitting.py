"""Fitting the ranker on the records, and judging a ranker by searching them again in its order."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median

import numpy as np

from fixvote.search import ranker
from fixvote.search.ranker import Features
from lab.records import Record, Row

WEIGHTS = Path(ranker.__file__).with_name("weights.json")
# The weights by judgement. The records hold few right fixes, and none by a service, so the fit starts here.
PRIOR: Features = json.loads(Path(__file__).with_name("prior.json").read_bytes())

_PRIOR_SPREAD = 0.5  # how far a weight is expected to lie from the prior, as a share of it or of 1
_SECONDS = 60
_OUTCOMES = ("right", "outranked", "not reached", "not proposed", "not located")


@dataclass(frozen=True)
class Case:
    project: str
    kind: str
    record: Record
    right: frozenset[str]  # the hashes of the patches that are right

    @staticmethod
    def of(project: str, kind: str, record: Record, labels: Mapping[str, Mapping[str, object]]) -> "Case":
        right = (key for key, row in record.rows.items() if row.is_authors or labels.get(key, {}).get("same"))
        return Case(project, kind, record, frozenset(right))

    def without(self, proposer: str) -> "Case":
        rows = {key: row for key, row in self.record.rows.items() if row.proposer != proposer}
        return replace(self, record=replace(self.record, rows=rows), right=self.right.intersection(rows))


def fitted(cases: Sequence[Case]) -> Features:
    """The likeliest weights, under a normal prior, by Newton's method."""
    rows = [(row, key in case.right) for case in cases for key, row in case.record.rows.items()]
    x = np.array([[row.features.get(name, 0) for name in PRIOR] for row, _ in rows]).reshape(-1, len(PRIOR))
    y = np.array([is_right for _, is_right in rows])
    weights = prior = np.array(list(PRIOR.values()))
    # One odd candidate must not overturn the weight of a feature whose values lie far apart.
    widths = np.array([max(1, column[column != 0].std()) if column.any() else 1 for column in x.T])
    precision = (widths / (_PRIOR_SPREAD * np.clip(abs(prior), 1, 2))) ** 2
    for _ in range(50):
        chances = 1 / (1 + np.exp(-x @ weights))
        slope = x.T @ (y - chances) - precision * (weights - prior)
        curvature = (x.T * chances * (1 - chances)) @ x + np.diag(precision)
        weights = weights + np.linalg.solve(curvature, slope) / 2  # a whole step can overshoot
    return {name: round(float(weight), 2) for name, weight in zip(PRIOR, weights, strict=True)}


def replayed(case: Case, weights: Features) -> tuple[str, int]:
    """How a search ends that takes the likeliest candidate that passes, and after how many trials."""
    record = case.record
    if not case.right:
        return "not proposed" if record.is_located else "not located", 0
    usual = median([row.seconds for row in record.rows.values() if row.verdict != "not_run"] or [_SECONDS])
    seconds = record.seconds_to_start
    order = sorted(record.rows.items(), key=lambda pair: -ranker.chance(pair[1].features, weights))
    for trials, (key, row) in enumerate(order, 1):
        if (seconds := seconds + (row.seconds or usual)) > _SECONDS:
            break
        if key in case.right or row.verdict == "passed":
            return "right" if key in case.right else "outranked", trials
    return "not reached", 0


def comparison(cases: Sequence[Case]) -> Iterator[str]:
    left_out = {
        project: fitted([case for case in cases if case.project != project])
        for project in {case.project for case in cases}
    }
    rankers: dict[str, Callable[[Case], Features]] = {
        "by judgement": lambda _: PRIOR,
        "fitted, with the bug's project left out": lambda case: left_out[case.project],
        "as shipped": lambda _: ranker.weights(),
    }
    yield f"| weights | bugs | {' | '.join(_OUTCOMES)} | median trials to the right fix | loss for a bug |"
    yield "|" + " --- |" * (len(_OUTCOMES) + 4)
    for name, weights_for in rankers.items():
        for kind in sorted({case.kind for case in cases}):
            own = [case for case in cases if case.kind == kind]
            ends = [replayed(case, weights_for(case)) for case in own]
            counts = Counter(end for end, _ in ends)
            trials = median([trials for end, trials in ends if end == "right"] or [math.nan])
            loss = fmean(_loss(case, weights_for(case)) for case in own)
            cells = (f"{len(own)}, {kind}", *(counts[end] for end in _OUTCOMES), f"{trials:g}", f"{loss:.2f}")
            yield f"| {name} | {' | '.join(map(str, cells))} |"


def leaving_out(cases: Sequence[Case]) -> Iterator[str]:
    """A candidate counts for its first proposer. A later one might give it too, so less may be lost."""
    yield "| without | its candidates | seconds of their trials | right | outranked |"
    yield "|" + " --- |" * 5
    rows = [row for case in cases for row in case.record.rows.values()]
    for proposer in ("nothing", *sorted({row.proposer for row in rows})):
        own = [row.seconds for row in rows if row.proposer == proposer]
        ends = Counter(replayed(case.without(proposer), ranker.weights())[0] for case in cases)
        yield f"| {proposer} | {len(own)} | {sum(own):.0f} | {ends['right']} | {ends['outranked']} |"


def _loss(case: Case, weights: Features) -> float:
    """How surprising it is which candidates are right, in nats."""

    def surprise(key: str, row: Row) -> float:
        chance = ranker.chance(row.features, weights)
        return -math.log(chance if key in case.right else 1 - chance)

    return sum(surprise(key, row) for key, row in case.record.rows.items())
