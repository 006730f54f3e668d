"""Applying a probe that mends tests only under a condition, which is built from the values at its line."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from fixvote.proposals.conditions.proposer import conditional_fixes
from fixvote.proposals.conditions.watching import watched
from fixvote.runners.reports import Report
from fixvote.search import policy, ranker
from fixvote.search.candidate import Candidate
from fixvote.search.offer import Offer
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.source.languages import language_named
from fixvote.source.patch import Change
from fixvote.voting.sample import Group
from fixvote.voting.tally import group_of

_MOST_PLACES = 12


@dataclass(frozen=True)
class Conditions:
    """Each step costs one run of all the tests, which records the values in one suspect."""

    watch: Callable[[Sequence[Change]], Report]
    name = "conditions"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        for suspect in stage.suspects:
            has_lead = any(mutant.probe and mutant.verdict.mended for mutant in suspect.mutants)
            if (
                has_lead
                and language_named(suspect.bug.language).is_traced
                and not stage.taken(self.name, suspect)
            ):
                ranks = range(1, policy.DRAW + 1)
                chances = [
                    stage.chance_at(suspect, ranker.proposer_features(self.name, rank)) for rank in ranks
                ]
                run = partial(self._draw, stage, suspect)
                yield Offer(self.name, run, stage.run_seconds + 1, chances, suspect=suspect)

    def _draw(self, stage: Stage, suspect: Suspect) -> Iterator[Candidate]:
        mending = [(m.probe, m.verdict.mended) for m in suspect.mutants if m.probe and m.verdict.mended]
        mending = sorted(mending, key=lambda pair: -len(pair[1]))[:_MOST_PLACES]
        places = {place: probe for place, (probe, _) in enumerate(mending)}
        code = watched(suspect.bug.code, places, stage.failure.failing)
        report = self.watch(stage.base.with_code(suspect, Group(code)).changes)
        passing, samples = set(report.named("passed")), []
        for place, (probe, mended) in enumerate(mending):
            seen = [sighting for sighting in report.sightings if sighting.place == place]
            found = conditional_fixes(
                suspect.bug, suspect.name, suspect.target.file.text, probe, seen, set(mended), passing
            )
            samples += [(len(mended), sample) for sample in found]
        samples.sort(key=lambda pair: (-pair[0], -pair[1].score))
        for rank, (_, sample) in enumerate(samples[: policy.LARGEST_BATCH], 1):
            yield from stage.propose(
                suspect, group_of([sample]), self.name, ranker.proposer_features(self.name, rank)
            )
