"""Locating, beyond what opening a stage has done: further suspects, and probes of their lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from fixvote.locating.probing import planned_probes, run_probes
from fixvote.proposals.probes import Probe
from fixvote.runners.sifting import Trials
from fixvote.search import policy, ranker
from fixvote.search.contenders import contenders
from fixvote.search.offer import Offer
from fixvote.search.proposers.templates import Templates, usual_features
from fixvote.search.state import Probed, Stage
from fixvote.search.suspect import Suspect
from fixvote.source.patch import Change
from fixvote.support.progress import Progress
from fixvote.voting.sample import Group


class TakeSuspect:
    """Its worth is that of the first guesses at the suspect. Its price may be a run, to see it reached."""

    name = "take a suspect"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        if upcoming := stage.waiting.first_waiting:
            suspicion = stage.suspicion(upcoming, len(stage.suspects) + 1)
            proposer = Templates.FOR_EDITS if upcoming.edited else Templates.FOR_ALL
            guesses = [ranker.chance(features | suspicion) for features in usual_features(proposer)]
            seconds = policy.QUICK.first + stage.run_seconds * stage.waiting.needs_check(upcoming)
            yield Offer(self.name, partial(self._run, stage), seconds, guesses)

    def _run(self, stage: Stage) -> Iterator[Suspect]:
        target = stage.waiting.take()
        if target and (suspect := stage.suspect_at(target)) not in stage.suspects:
            yield suspect


@dataclass(frozen=True)
class Probes:
    """A probe is a blunt edit, such as a forced condition. One that mends a test points at its line."""

    trials: Trials
    progress: Progress
    seconds: float = policy.PROBING_SECONDS
    name = "probes"

    def offers(self, stage: Stage) -> Iterator[Offer]:
        can_help = policy.FEWEST_PROBES * stage.trial_seconds() <= self.seconds
        if can_help and not (stage.failure.is_early or stage.taken(self.name) or contenders(stage)):
            yield Offer(
                self.name,
                partial(self._run, stage),
                self.seconds,
                other_chance=policy.PROBES_CHANCE,
            )

    def _run(self, stage: Stage) -> Iterator[Probed]:
        self.progress.step("probing")
        suspects = [suspect for suspect in stage.suspects if suspect.located]
        probes = planned_probes([(suspect.located, suspect.bug) for suspect in suspects if suspect.located])

        def changes(place: int, probe: Probe) -> Sequence[Change]:
            return stage.base.with_code(
                suspects[place], Group(probe.applied_to(suspects[place].bug.code))
            ).changes

        for place, mutant in run_probes(self.trials, probes, changes, self.seconds):
            if mutant.effect != "nothing":
                yield Probed(suspects[place], mutant)
