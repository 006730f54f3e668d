"""Fit a factor for each signal of `fixvote locate`, from the runs that localisation.py --traces has stored.

python benchmarks/locating_weights.py REPO... --out FOLDER

The fit is a conditional logit. A factor near 1 means that the signal's weight in the source is right.
Each project is also scored with the factors that the other projects give.
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
from localisation import cases, stored_run
from scipy import optimize, special

from fixvote.errors import FixvoteError
from fixvote.locating import lines
from fixvote.locating.clues import gather_clues
from fixvote.locating.project import Project
from fixvote.locating.signals import FOR_FUNCTIONS

PENALTY = 0.5  # on the square of each factor


def examples(case):
    """For functions, and then for lines: each one's signals, and whether the fix changed it."""
    run = stored_run(case)
    project = Project(run.root, run.sources, (), run.failure.test_path)
    clues = gather_clues(project, run.failure, run.report)
    place = case.path, case.function.start_line
    right = [(project.path_of(target), target.function.start_line) == place for target in clues.involved]
    if any(right):
        scores = [
            [score.weight for score in signal.scores(clues.involved, clues)] for signal in FOR_FUNCTIONS
        ]
        yield "functions", np.array(scores).T, np.array(right)
        code = lines.Code(clues.involved[right.index(True)], project, run.failure, clues.coverage)
        right = [number + case.function.start_line - 1 in case.changed for number in code.tokens]
        if any(right):
            yield (
                "lines",
                np.array([[s.weight for s in signal(code)] for signal in lines.SIGNALS]).T,
                np.array(right),
            )


def fit(rows):
    def loss(factors):
        odds = [(signals @ factors, right) for _, signals, right in rows]
        return (
            sum(special.logsumexp(o) - special.logsumexp(o[r]) for o, r in odds) + PENALTY * factors @ factors
        )

    return optimize.minimize(loss, np.ones(rows[0][1].shape[1])).x


def tops(rows, factors_for):
    ranks = [
        np.argmax(right[np.argsort(-signals @ factors_for(name), kind="stable")])
        for name, signals, right in rows
    ]
    return ", ".join(f"top {top}: {sum(rank < top for rank in ranks)}" for top in (1, 3, 5))


def report(kind, rows, names):
    others = {name: fit([row for row in rows if row[0] != name]) for name in {row[0] for row in rows}}
    print(f"{kind}, {len(rows)} fixes")
    print("  as weighted now:  ", tops(rows, lambda _: np.ones(len(names))))
    print("  fitted on others: ", tops(rows, others.get))
    print(*(f"  {factor:5.2f} {name}" for name, factor in zip(names, fit(rows), strict=True)), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repos", nargs="+", type=Path, metavar="REPO")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--limit", type=int, default=22, help="commits from each repository")
    arguments = parser.parse_args()
    found = {"functions": [], "lines": []}
    for repo in arguments.repos:
        for case in islice(cases(repo.resolve(), arguments.out.resolve()), arguments.limit):
            try:
                for kind, signals, right in examples(case):
                    found[kind].append((repo.name, signals, right))
            except FixvoteError as error:
                print(f"{case.name} is left out: {error}")
    report("functions", found["functions"], [type(signal).__name__ for signal in FOR_FUNCTIONS])
    report("lines", found["lines"], [signal.__name__ for signal in lines.SIGNALS])


if __name__ == "__main__":
    main()
