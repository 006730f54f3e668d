"""Fitting the ranker on the records, and judging a ranker by searching them again in its order."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median

import numpy as np

from fixvote.search import policy, ranker
from fixvote.search.confidence import PASSES, vote_features
from fixvote.search.ranker import Features
from lab.records import Record, Row

WEIGHTS = Path(ranker.__file__).with_name("weights.json")
# The weights by judgement. The records hold few right fixes, and none by a service, so the fit starts here.
PRIOR: Features = json.loads(Path(__file__).with_name("prior.json").read_bytes())

_PRIOR_SPREAD = 0.5  # how far a weight is expected to lie from the prior, as a share of it or of 1
_OPINION = f"{PASSES}: model's opinion"
_OUTCOMES = (
    "right",
    "wrong",
    "right, but a guess",
    "outranked",
    "not reached",
    "not proposed",
    "not located",
)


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

    def trials(self) -> Iterator[tuple[Features, bool]]:
        """Each candidate, and whether it is right. A proposer's other spellings of the fix are left out."""
        found = set()
        for key, row in self.record.rows.items():
            if key not in self.right or row.proposer not in found:
                yield row.features, key in self.right
            if key in self.right:
                found.add(row.proposer)

    def passes(self, weights: Features) -> dict[str, Features]:
        """The features of the patches that were examined, with the vote that these weights give."""
        rows = {key: row for key, row in self.record.rows.items() if row.after_a_pass}
        chances = {key: ranker.chance(row.features, weights) for key, row in rows.items()}
        found = {}
        for key, row in rows.items():
            group = [chances[other] for other in rows if rows[other].group == row.group]
            rivals = sum(chances[other] for other in rows if rows[other].group != row.group)
            found[key] = row.after_a_pass | vote_features(chances[key], group, rivals)
        return found

    def leader(self, weights: Features) -> tuple[str, float]:
        """The hash of the surest patch that passes, if any does, and its confidence."""
        found = ((key, ranker.chance(seen, weights)) for key, seen in self.passes(weights).items())
        return max(found, key=lambda pair: pair[1], default=("", 0))

    def without(self, proposer: str) -> "Case":
        rows = {key: row for key, row in self.record.rows.items() if row.proposer != proposer}
        return replace(self, record=replace(self.record, rows=rows), right=self.right.intersection(rows))


def fitted(cases: Sequence[Case]) -> Features:
    """First the chance before a trial, and with that the confidence after a pass."""
    later = {name: weight for name, weight in PRIOR.items() if name.startswith(PASSES)}
    first = {name: weight for name, weight in PRIOR.items() if name not in later}
    weights = _likeliest([(*trial, 1.0) for case in cases for trial in case.trials()], first)
    rows = []
    for case, passes in ((case, case.passes(weights)) for case in cases):
        for key, seen in passes.items():
            # A search without the model has no opinion, so each patch is also shown without one.
            versions = seen, {name: x for name, x in seen.items() if name != _OPINION}
            # The patches for one bug are much alike, so together they count for less than their number.
            rows += [(each, key in case.right, 0.5 / math.sqrt(len(passes))) for each in versions]
    return weights | _likeliest(rows, later)


def _likeliest(rows: Sequence[tuple[Features, bool, float]], priors: Features) -> dict[str, float]:
    """The likeliest weights, under a normal prior, by Newton's method. Each row says what it counts for."""
    x = np.array([[row[0].get(name, 0) for name in priors] for row in rows]).reshape(-1, len(priors))
    y, shares = (np.array([row[place] for row in rows]) for place in (1, 2))
    weights = prior = np.array(list(priors.values()))
    # One odd candidate must not overturn the weight of a feature whose values lie far apart.
    widths = np.array([max(1, column[column != 0].std()) if column.any() else 1 for column in x.T])
    precision = (widths / (_PRIOR_SPREAD * np.clip(abs(prior), 1, 2))) ** 2
    for _ in range(50):
        chances = 1 / (1 + np.exp(-x @ weights))
        slope = x.T @ (shares * (y - chances)) - precision * (weights - prior)
        curvature = (x.T * shares * chances * (1 - chances)) @ x + np.diag(precision)
        weights = weights + np.linalg.solve(curvature, slope) / 2  # a whole step can overshoot
    return {name: round(float(weight), 2) for name, weight in zip(priors, weights, strict=True)}


def replayed(case: Case, weights: Features) -> tuple[str, int]:
    """How a search ends that takes the surest patch that passes, and the trials up to that one."""
    record, (leader, confidence) = case.record, case.leader(weights)
    if leader and confidence >= policy.LEAST_CONFIDENCE:
        order = sorted(record.rows, key=lambda key: -ranker.chance(record.rows[key].features, weights))
        return "right" if leader in case.right else "wrong", 1 + order.index(leader)
    if case.right.intersection(case.passes(weights)):
        return "right, but a guess" if leader in case.right else "outranked", 0
    return "not reached" if case.right else "not proposed" if record.is_located else "not located", 0


def left_out(cases: Sequence[Case]) -> dict[str, Features]:
    """For each project, the weights that the other projects give."""
    projects = {case.project for case in cases}
    return {project: fitted([case for case in cases if case.project != project]) for project in projects}


def comparison(cases: Sequence[Case], unseen: Mapping[str, Features]) -> Iterator[str]:
    rankers: dict[str, Callable[[Case], Features]] = {
        "by judgement": lambda _: PRIOR,
        "fitted, with the bug's project left out": lambda case: unseen[case.project],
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
    yield "| without | its candidates | seconds of their trials | right | wrong |"
    yield "|" + " --- |" * 5
    rows = [row for case in cases for row in case.record.rows.values()]
    for proposer in ("nothing", *sorted({row.proposer for row in rows})):
        own = [row.seconds for row in rows if row.proposer == proposer]
        ends = Counter(replayed(case.without(proposer), ranker.weights())[0] for case in cases)
        yield f"| {proposer} | {len(own)} | {sum(own):.0f} | {ends['right']} | {ends['wrong']} |"


def _loss(case: Case, weights: Features) -> float:
    """How surprising it is which candidates are right, in nats."""

    def surprise(key: str, row: Row) -> float:
        chance = ranker.chance(row.features, weights)
        return -math.log(chance if key in case.right else 1 - chance)

    return sum(surprise(key, row) for key, row in case.record.rows.items())
