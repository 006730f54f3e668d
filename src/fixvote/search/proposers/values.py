"""Search by value: other expressions in a suspect's likeliest lines, chosen by what they give there."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice

from fixvote.proposals.values.naturalness import Naturalness
from fixvote.proposals.values.places import sites_of, visiting
from fixvote.proposals.values.proposer import alternatives, value_fixes
from fixvote.runners.focus import neighbours, spread_of
from fixvote.runners.harness import Harness
from fixvote.runners.reports import evaluations
from fixvote.runners.request import Alternatives, Selection
from fixvote.search import policy, ranker
from fixvote.search.candidate import Candidate
from fixvote.search.offer import Offer
from fixvote.search.state import Stage
from fixvote.search.suspect import Suspect
from fixvote.source.languages import language_named
from fixvote.voting.sample import Group
from fixvote.voting.tally import group_of

_EVALUATING = policy.Price(2.0, 2.0)
_BEST_SHARE = 0.05  # about what a function's best expression has of the odds
_MOST_LINES, _UNEDITED_LINES = 12, 3
_FAILING_TESTS, _PASSING_TESTS = 3, 12


@dataclass(frozen=True)
class Values:
    """Each step costs one run of a few tests, which evaluates the expressions for one suspect."""

    harness: Harness
    name = "values"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        if stage.failure.is_early or stage.failure.timed_out:
            return
        seconds = stage.price(self.name, _EVALUATING) + stage.trial_seconds()
        for suspect in stage.suspects:
            if language_named(suspect.bug.language).is_traced and not stage.taken(self.name, suspect):
                ranks = range(1, policy.DRAW + 1)
                usual = (self._features(suspect, rank, math.log(_BEST_SHARE / rank), 0.5) for rank in ranks)
                chances = [stage.chance_at(suspect, features) for features in usual]
                yield Offer(self.name, partial(self._draw, stage, suspect), seconds, chances, suspect=suspect)

    def _features(self, suspect: Suspect, rank: int, score: float, agreement: float) -> dict[str, float]:
        return ranker.proposer_features(
            self.name, rank, score=score, agreement=agreement, edited=bool(suspect.edited)
        )

    def _draw(self, stage: Stage, suspect: Suspect) -> Iterator[Candidate]:
        code, file_text, lines = suspect.bug.code, suspect.target.file.text, _likeliest_lines(suspect)
        if not (sites := sites_of(code, lines)):
            return
        failing = spread_of(stage.failure.failing, _FAILING_TESTS)
        passing = spread_of(self._passing_through(suspect), _PASSING_TESTS) if failing else ()
        words = sorted(set(re.findall(r"\w+", f"{file_text} {suspect.bug.test}")))
        run = self.harness.record(
            stage.base.with_code(suspect, Group(visiting(code, sites))).changes,
            Selection([*failing, *passing], to_the_end=True),
            Alternatives([list(map(asdict, site.places)) for site in sites], passing, words),
        )
        natural, seen = Naturalness(suspect.bug, file_text), evaluations(run.report)
        found = [
            alternative
            for index, site in enumerate(sites)
            for number, place in enumerate(site.places)
            for alternative in alternatives(place, seen[index, number], natural)
        ]
        for sample, agreement in islice(value_fixes(code, suspect.name, found), policy.DRAW):
            features = self._features(suspect, sample.index + 1, sample.score, agreement)
            yield from stage.propose(suspect, group_of([sample]), self.name, features)

    def _passing_through(self, suspect: Suspect) -> Sequence[str]:
        """Without a trace, the failing tests' neighbours are the likeliest to."""
        harness, function = self.harness, suspect.target.function
        path, passed = (
            harness.bench.scratch.name_of(suspect.target.file.path),
            set(harness.failed_run.passed_tests),
        )
        reaching = harness.traced.reaching(
            {(path, line) for line in range(function.start_line, function.end_line + 1)}
        )
        return [test for test in reaching if test in passed] or neighbours(harness.failed_run)


def _likeliest_lines(suspect: Suspect) -> list[int]:
    """What the user has just written comes first."""
    ranked = suspect.lines or range(1, suspect.bug.code.count("\n") + 2)
    edited = [line for line in dict.fromkeys([*ranked, *suspect.edited]) if line in suspect.edited]
    others = [line for line in ranked if line not in edited]
    return [*edited, *others[: _UNEDITED_LINES if edited else _MOST_LINES]]
