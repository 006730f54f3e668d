"""Running probes, and weighing lines and suspects by what they mend."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import tee
from typing import Literal

from fixvote.locating.lines import in_order
from fixvote.locating.ranking import RankedSuspect
from fixvote.proposals.probes import Probe, probes_of
from fixvote.runners.sifting import Entry, Trials
from fixvote.runners.verdict import Verdict
from fixvote.source.bug import Bug
from fixvote.source.patch import Change

PROBED_SUSPECTS = 8
MOST_PROBES = 250

Effect = Literal["passes", "mends", "trades", "nothing"]

# In log-odds that the fault is on the line.
_WEIGHTS: dict[Effect, float] = {"passes": 2.5, "mends": 1.5, "trades": 1.0, "nothing": 0}
_WORDS: dict[Effect, str] = {
    "passes": "makes the tests pass",
    "mends": "mends some of the failing tests",
    "trades": "mends a failing test, but breaks another",
}
_KIND_RATES = {"true": 1.0, "false": 1.0, "skip": 1.0, "exit": 0.4, "value": 0.3}


@dataclass(frozen=True)
class Mutant:
    """A probe or a failed candidate, and what it did to the tests."""

    line: int  # within the suspect's code, from 1
    summary: str
    verdict: Verdict
    probe: Probe | None = None

    @property
    def effect(self) -> Effect:
        verdict = self.verdict
        if verdict.outcome == "passed":
            return "passes"
        return "nothing" if not verdict.mended else "trades" if verdict.broken else "mends"


def planned_probes(suspects: Sequence[tuple[RankedSuspect, Bug]]) -> list[tuple[int, Probe]]:
    """Each with its suspect's place, those on the likeliest lines first. Only lines that may run have any."""
    chances = []
    for place, (suspect, bug) in enumerate(suspects[:PROBED_SUSPECTS]):
        shares = {line.number: line.share for line in suspect.lines if line.ran is not False}
        earlier: Counter[tuple[int, str]] = Counter()
        for probe in (probe for probe in probes_of(bug) if probe.line in shares):
            earlier[probe.line, probe.kind] += 1
            chance = suspect.score * shares[probe.line] * _KIND_RATES[probe.kind]
            chances.append((chance / earlier[probe.line, probe.kind], place, probe))
    chances.sort(key=lambda entry: -entry[0])
    return [(place, probe) for _, place, probe in chances[:MOST_PROBES]]


def run_probes(
    trials: Trials,
    probes: Sequence[tuple[int, Probe]],
    changes_of: Callable[[int, Probe], Sequence[Change]],
    seconds: float,
) -> Iterator[tuple[int, Mutant]]:
    """As many as fit in `seconds`, at what a trial has lately cost."""
    until = time.monotonic() + seconds

    def in_time() -> Iterator[tuple[int, Probe, Sequence[Change]]]:
        for place, probe in probes:
            if time.monotonic() + trials.trial_seconds > until:
                return
            if changes := changes_of(place, probe):
                yield place, probe, changes

    own, ahead = tee(in_time())
    with closing(trials.sift((Entry(changes, True) for *_, changes in ahead), confirm=False)) as verdicts:
        for (place, probe, _), verdict in zip(own, verdicts, strict=False):
            yield place, Mutant(probe.line, probe.summary, verdict, probe)


def reweighed(suspect: RankedSuspect, mutants: Sequence[Mutant]) -> RankedSuspect:
    """Each line gains by its best mutant, and the suspect by what its lines gain."""
    by_line = defaultdict(list)
    for mutant in mutants:
        by_line[mutant.line].append(mutant)
    lines, shown = [], []
    for line in suspect.lines:
        best = max(by_line[line.number], key=_weight, default=None)
        if best and _weight(best) > 0:
            reason = f"{best.summary} {_WORDS[best.effect]}"
            line = replace(line, share=line.share * math.exp(_weight(best)), reasons=(reason, *line.reasons))
            shown.append(best)
        lines.append(line)
    if not shown:
        return suspect
    reason = f"a change to one line {_WORDS[max(shown, key=_weight).effect]}"
    score = suspect.score * math.fsum(line.share for line in lines)
    return replace(suspect, score=score, reasons=(reason, *suspect.reasons), lines=in_order(lines))


def outranks(
    suspect: RankedSuspect, mutants: Sequence[Mutant], other: RankedSuspect, others: Sequence[Mutant]
) -> bool:
    """Whether mutants lift a suspect above one that was ahead of it. A named or proven one stays put."""
    own, theirs = reweighed(suspect, mutants).score, reweighed(other, others).score
    gained_more = own * other.score > theirs * suspect.score
    return own > theirs and gained_more and not (other.named or other.proven)


def _weight(mutant: Mutant) -> float:
    return _WEIGHTS[mutant.effect]
