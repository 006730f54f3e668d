"""Fitting how likely each template's edit is to be the fix, on bugs whose fix is known. No test is run."""

import json
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import optimize, sparse

from fixvote.proposals.templates import History, ranking
from fixvote.proposals.templates.edit import TemplateEdit
from fixvote.proposals.templates.families import FAMILIES
from fixvote.proposals.templates.ranking import Features
from fixvote.proposals.templates.scene import Scene, scene_of
from fixvote.source.nodes import Node
from fixvote.source.tokens import parses
from lab.examples import Example, letters

WEIGHTS = Path(ranking.__file__).with_name("weights.json")
_WRONG_EDITS_KEPT = 200  # of each bug; each stands for the others too
_LINES_AROUND = 10  # of a longer function, only those near the fix compete with it
_PENALTY = 1.5  # on the square of each weight
_LEAST_WEIGHT = 0.1  # smaller ones are left out of the table
# Slips are few, and they are what users have most. The exercises hold each bug in six languages.
_SHARES = {"slip": 3.0, "fix": 1.0, "exercise": 0.25}
_TOPS = (100,)  # a rank is estimated from a sample, which cannot tell the first from the tenth


@dataclass(frozen=True)
class Choice:
    """The edits that compete for one bug. It has none if no template gives the fix."""

    name: str
    project: str
    kind: str
    right: Sequence[Features] = ()
    wrong: Sequence[Features] = ()
    thinning: float = 1  # how many wrong edits each one here stands for
    template: str = ""  # of a right edit


def choice_of(example: Example) -> Choice:
    bug, names = example.bug, (example.name, example.project, example.kind)
    # Reading the other files is slow, and few fixes need them to be proposed at all.
    is_worth_it = example.kind == "slip" or _is_reached(example, scene_of(bug, example.file_text))
    if not is_worth_it or not (
        scene := scene_of(bug, example.file_text, example.project_text(), example.work)
    ):
        return Choice(*names)
    ranker = ranking.Ranker(scene, History(example.earlier))
    # The search weighs the lines. Here the edits compete on lines that are about as likely as the fix's own.
    reach = 1 if example.edited else _LINES_AROUND
    lines = {*example.edited, *(line + step for line in example.lines for step in range(-reach, reach + 1))}
    near = [node for node in scene.nodes if node.line in lines or _holds(node, example.lines)]
    edits = {True: [], False: []}
    for node in near:
        for family, edit, features in ranker.edits_at(node):
            edits[_is_right(example, edit)].append((edit, family, features))
    if not (edits[True] and edits[False]):
        return Choice(*names)
    kept = random.Random(0).sample(edits[False], min(_WRONG_EDITS_KEPT, len(edits[False])))
    right, wrong = ([ranker.completed(*edit) for edit in each] for each in (edits[True], kept))
    return Choice(*names, right, wrong, len(edits[False]) / len(kept), edits[True][0][0].template)


def _is_reached(example: Example, scene: Scene | None) -> bool:
    if not scene or not parses(example.fixed, example.bug.language):
        return False
    near = {line + step for line in example.lines for step in (-1, 0, 1)}
    nodes = (node for node in scene.nodes if _holds(node, near))
    edits = (edit for node in nodes for edits_of in FAMILIES.values() for edit in edits_of(node, scene))
    return any(_is_right(example, edit) for edit in edits)


def _holds(node: Node, lines: Iterable[int]) -> bool:
    return any(0 <= line - node.line <= node.text.count("\n") for line in lines)


def _is_right(example: Example, edit: TemplateEdit) -> bool:
    """Nearly every edit is told from the fix by its length alone, which is quick."""
    code = example.bug.code
    growth = len(letters(edit.text)) - len(letters(code[edit.start : edit.end]))
    is_possible = len(letters(code)) + growth == len(letters(example.fixed))
    return is_possible and example.is_right(edit.applied_to(code))


def fitted(choices: Iterable[Choice]) -> dict[str, float]:
    """A conditional logit: the right edits get the largest possible share of their function's odds."""
    columns: dict[str, int] = {}
    cells, offsets, is_right, starts, shares = [], [], [], [], []
    for choice in (choice for choice in choices if choice.right):
        starts.append(len(offsets))
        shares.append(_SHARES[choice.kind])
        for place, features in enumerate((*choice.right, *choice.wrong)):
            own = ((name, x) for name, x in features.items() if x and name not in ranking.UNFITTED)
            cells += [(len(offsets), columns.setdefault(name, len(columns)), x) for name, x in own]
            is_right.append(place < len(choice.right))
            thinning = 0 if is_right[-1] else math.log(choice.thinning)
            offsets.append(thinning + ranking.score(features, ranking.UNFITTED))
    rows, places, values = zip(*cells, strict=True)
    matrix = sparse.csr_array((np.array(values, float), (rows, places)), (len(offsets), len(columns)))
    bug_of = np.repeat(np.arange(len(starts)), np.diff([*starts, len(offsets)]))
    offset, is_fix, share = np.array(offsets), np.array(is_right), np.array(shares)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(matrix @ point + offset)
        every, right = np.add.reduceat(odds, starts), np.add.reduceat(odds * is_fix, starts)
        slope = share[bug_of] * odds * (1 / every[bug_of] - is_fix / right[bug_of])
        value = share @ np.log(every / right) + _PENALTY * point @ point
        return value, matrix.T @ slope + 2 * _PENALTY * point

    point = optimize.minimize(loss, np.zeros(len(columns)), jac=True, method="L-BFGS-B", tol=1e-6).x
    table = {name: round(float(point[place]), 2) for name, place in sorted(columns.items())}
    return {name: weight for name, weight in table.items() if abs(weight) >= _LEAST_WEIGHT}


def write(weights: Mapping[str, float]) -> None:
    WEIGHTS.write_text(json.dumps(weights, indent=0) + "\n")


def comparison(choices: Sequence[Choice], folds: int = 4) -> Iterator[str]:
    """Where the fix stands among the edits near it, under weights that never saw its project."""
    projects = sorted({choice.project for choice in choices})
    ranks: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for left_out in (projects[fold::folds] for fold in range(min(folds, len(projects)))):
        others = [choice for choice in choices if choice.right and choice.project not in left_out]
        weights = (fitted(others) if others else {}) | ranking.UNFITTED
        for choice in (choice for choice in choices if choice.right and choice.project in left_out):
            ranks[choice.kind].append(standing(choice, weights))
    yield f"| kind | bugs | proposed | {' | '.join(f'in the first {n}' for n in _TOPS)} | loss for a bug |"
    yield "|" + " --- |" * (len(_TOPS) + 4)
    for kind, count in sorted(Counter(choice.kind for choice in choices).items()):
        tops = (sum(rank <= top for rank, _ in ranks[kind]) for top in _TOPS)
        loss = sum(loss for _, loss in ranks[kind]) / max(1, len(ranks[kind]))
        yield f"| {kind} | {count} | {len(ranks[kind])} | {' | '.join(map(str, tops))} | {loss:.2f} |"


def standing(choice: Choice, weights: Mapping[str, float]) -> tuple[float, float]:
    """The fix's rank, and how surprising it is, in nats."""
    right, wrong = ([ranking.score(each, weights) for each in side] for side in (choice.right, choice.wrong))
    rank = 1 + choice.thinning * sum(score > max(right) for score in wrong)
    own = sum(map(math.exp, right))
    return rank, math.log1p(choice.thinning * sum(map(math.exp, wrong)) / own)
