"""The search's only memory: suspects, their samples, the trials, and the steps taken."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from typing import Literal

from fixvote.errors import FixvoteError
from fixvote.search.patches import Part, Patch
from fixvote.search.suspect import Suspect
from fixvote.source.patch import Change
from fixvote.testing.failures import Failure
from fixvote.testing.verdict import Verdict
from fixvote.voting.sample import Sample

SLOW_SECONDS = 10

Stop = FixvoteError | KeyboardInterrupt | None  # what ended a search before its passes ran out


@dataclass(frozen=True)
class TrialRequest:
    patch: Patch
    # "patient" allows more time. "compare" runs all the tests on a failed patch, to see what it mends.
    mode: Literal["usual", "patient", "compare"] = "usual"


@dataclass(frozen=True)
class Trial:
    patch: Patch  # as it ran; later samples may prefer another spelling of the same code
    changes: tuple[Change, ...]
    verdict: Verdict
    passed_once: bool = False
    flaked: bool = False  # it passed, and then failed
    verified: bool = False
    comparison: Verdict | None = None  # against the user's code, from a "compare" request

    @property
    def failed(self) -> bool:
        return self.verdict.outcome != "passed"


@dataclass
class StepTaken:
    name: str  # the pass's
    suspect: Suspect | None
    samples: int  # asked of the model
    gain: int = 0  # new candidates


@dataclass(eq=False)
class Stage:
    """The search for a fix to one failure. Keeping a part of a fix starts a stage on what still fails."""

    leading: Sequence[Suspect]
    failure: Failure | None = None  # None in a run without tests
    kept: Patch = ()  # earlier stages' parts, which every trial of this stage includes
    waiting: Sized = ()  # the further suspects that are not taken yet
    further: Iterator[Suspect] = field(default_factory=lambda: iter(()))
    siblings: bool = False  # whether candidates are also made in the functions that they fit
    weak_votes: bool = False  # the embedded model's votes count for less against a replay
    taken: list[Suspect] = field(default_factory=list)
    history: list[StepTaken] = field(default_factory=list)
    requests: deque[TrialRequest] = field(default_factory=deque)
    trials: dict[Patch, Trial] = field(default_factory=dict)

    @property
    def suspects(self) -> list[Suspect]:
        return [*self.leading, *self.taken]

    @property
    def askable(self) -> list[Suspect]:
        """The suspects that fit the model."""
        return [suspect for suspect in self.suspects if not suspect.too_long]

    @property
    def is_slow(self) -> bool:
        """Whether a trial takes so long that the search should make do with few."""
        return bool(self.failure and self.failure.seconds > SLOW_SECONDS and not self.failure.timed_out)

    @property
    def saw_flake(self) -> bool:
        return any(trial.flaked for trial in self.trials.values())

    def take_suspect(self) -> Suspect | None:
        """Add the next suspect. That may cost a test run."""
        if suspect := next(self.further, None):
            self.taken.append(suspect)
        return suspect

    def steps(self, name: str, suspect: Suspect | None = None) -> list[StepTaken]:
        """The steps that this pass has taken, for any suspect or for one."""
        return [step for step in self.history if step.name == name and suspect in (None, step.suspect)]

    def trial_of(self, part: Part) -> Trial | None:
        return self.trials.get((*self.kept, part))


@dataclass(frozen=True)
class Proposal:
    suspect: Suspect
    sample: Sample


@dataclass(frozen=True)
class ScoredReplays:
    suspect: Suspect
    replays: Sequence[Sample]


Finding = Proposal | ScoredReplays | TrialRequest | Stage


@dataclass
class State:
    stages: list[Stage] = field(default_factory=list)  # empty until the failure is reproduced
    model_stop: FixvoteError | None = None  # why the model can no longer be asked

    @property
    def stage(self) -> Stage:
        return self.stages[-1]

    @property
    def suspects(self) -> list[Suspect]:
        return [suspect for stage in self.stages for suspect in stage.suspects]

    def add(self, step: StepTaken, findings: Iterable[Finding]) -> None:
        """Take in what a step finds, as it comes. The step counts as taken even if it then fails."""
        self.stage.history.append(step)
        for finding in findings:
            match finding:
                case Proposal(suspect, sample):
                    step.gain += suspect.tally.add(sample)
                case ScoredReplays(suspect, replays):
                    suspect.scored_replays = replays
                case TrialRequest():
                    self.stage.requests.append(finding)
                case Stage():
                    self.stages.append(finding)

    def record(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self.stage.trials[trial.patch] = trial
