"""Searching at a fix's line until the maintainer's code comes, and summing such searches up."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from fixvote.models.protocol import Filler, Gap
from fixvote.proposals.model.known_names import KnownNames
from fixvote.proposals.model.lines import LineProposer
from fixvote.search.policy import DRAW
from fixvote.study.statistics import mcnemar, wilson
from lab.lines.fixes import LANGUAGES, OneLineFix
from lab.running import Row

_FIRST = (1, 10, 100)


def load(model: Filler) -> None:
    """A model loads at its first request, which must not be a timed one."""
    next(model.fill(Gap("def one():\n", "", "\n", lambda _: 0.0)), None)


def search(
    model: Filler, fix: OneLineFix, seconds: float, clock: Callable[[], float] = time.perf_counter
) -> Row:
    """The row's `rank` is None unless the maintainer's code was proposed in time."""
    bug, target, start = fix.bug, fix.target, clock()
    names = KnownNames(bug.language, target.file.text, target.function.start_line, bug.test)
    proposer = LineProposer(model, bug, names, [fix.line], lambda _: True, lambda _: None)
    rank, proposals, spent = None, 0, 0.0
    while not rank and spent <= seconds and proposer.next_cost < math.inf:
        samples = list(proposer.propose(bug, range(DRAW)))
        if (spent := clock() - start) <= seconds:
            rank = next((n for n, each in enumerate(samples, proposals + 1) if fix.is_right(each.code)), None)
            proposals += len(samples)
    language = LANGUAGES[bug.language]
    return {
        "commit": fix.commit,
        "language": language,
        "rank": rank,
        "proposals": proposals,
        "seconds": spent,
    }


def table(rows: Sequence[Row]) -> Iterator[str]:
    columns = [
        "fixes",
        "found",
        "95% interval",
        *(f"first {n}" for n in _FIRST),
        "median time of those found",
    ]
    yield f"| language | {' | '.join(columns)} |"
    yield "|" + " --- |" * (len(columns) + 1)
    for language, group in _by_language(rows):
        found = [row for row in group if row["rank"]]
        share = wilson(len(found), len(group))
        cells = [
            *(
                language,
                len(group),
                f"{len(found)} ({share.rate:.0%})",
                f"{share.low:.0%} to {share.high:.0%}",
            ),
            *(sum(row["rank"] <= first for row in found) for first in _FIRST),
            f"{median(row['seconds'] for row in found):.1f} s" if found else "",
        ]
        yield f"| {' | '.join(map(str, cells))} |"


def comparison(rows: Sequence[Row], others: Sequence[Row]) -> Iterator[str]:
    """On the fixes that both runs have tried."""
    ranks = {row["commit"]: row["rank"] for row in others}
    yield "| language | tried by both | only this run | only the other | points more | McNemar's p |"
    yield "|" + " --- |" * 6
    for language, group in _by_language([row for row in rows if row["commit"] in ranks]):
        pairs = [(bool(row["rank"]), bool(ranks[row["commit"]])) for row in group]
        won, lost = pairs.count((True, False)), pairs.count((False, True))
        points = 100 * (won - lost) / len(group)
        yield f"| {language} | {len(group)} | {won} | {lost} | {points:+.1f} | {mcnemar(won, lost):.3g} |"


def _by_language(rows: Sequence[Row]) -> Iterator[tuple[str, Sequence[Row]]]:
    for language in sorted({row["language"] for row in rows}):
        yield language, [row for row in rows if row["language"] == language]
    if rows:
        yield "all", rows
