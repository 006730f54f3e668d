"""The search's only memory: suspects, their samples, the trials, and the steps taken."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from typing import Literal

from fixvote.errors import FixvoteError
from fixvote.locating.leads import Leads
from fixvote.locating.probing import Mutant
from fixvote.proof.behaviour import Behaviour
from fixvote.proof.doubts.doubt import Doubt
from fixvote.proof.prover import Proof
from fixvote.runners.failures import Failure
from fixvote.runners.verdict import Verdict
from fixvote.search.patches import Part, Patch
from fixvote.search.suspect import Suspect
from fixvote.source.patch import Change
from fixvote.source.targets import Target
from fixvote.voting.sample import Sample

SLOW_SECONDS = 10
# Once a patch is verified, the search for a better one may add this share of the time that it took.
_SPARE_SHARE = 0.25
_LEAST_SPARE_SECONDS = 1.0
_FAILED_TEMPLATES_KEPT = 10

Stop = FixvoteError | KeyboardInterrupt | None  # what ended a search before its passes ran out


@dataclass(frozen=True)
class TrialRequest:
    patch: Patch
    # "patient" allows more time. "compare" runs all the tests on a failed patch, to see what it mends.
    # "prove" confirms a patch that has passed once.
    mode: Literal["usual", "patient", "compare", "prove"] = "usual"
    trims: Patch = ()  # the verified patch of which this one is a smaller version


@dataclass(frozen=True)
class Trial:
    patch: Patch  # as it ran; later samples may prefer another spelling of the same code
    changes: tuple[Change, ...]
    verdict: Verdict
    passed_once: bool = False
    doubts: tuple[Doubt, ...] = ()
    proof: Proof | None = None
    undoes: str = ""  # what of the user's recent work it loses; such a patch is never verified
    trims: Patch = ()
    comparison: Verdict | None = None  # against the user's code, from a "compare" request

    @property
    def failed(self) -> bool:
        return self.verdict.outcome != "passed"

    @property
    def verified(self) -> bool:
        return self.proof is not None and not self.failed

    @property
    def flaked(self) -> bool:
        return self.proof is not None and self.proof.flaked

    @property
    def is_suspicious(self) -> bool:
        return self.proof is not None and self.proof.is_suspicious


@dataclass
class StepTaken:
    name: str  # the pass's
    suspect: Suspect | None
    samples: int  # asked of the model
    gain: int = 0  # new candidates
    seconds: float = 0.0  # with the trials that followed it


@dataclass(eq=False)
class Stage:
    """The search for a fix to one failure. Keeping a part of a fix starts a stage on what still fails."""

    leading: Sequence[Suspect]
    failure: Failure | None = None  # None in a run without tests
    kept: Patch = ()  # earlier stages' parts, which every trial of this stage includes
    queue: Sized = ()  # what `further` has left
    further: Iterator[Suspect] = field(default_factory=lambda: iter(()))
    new_suspect: Callable[[Target], Suspect] | None = None  # for code that a reply changes unasked
    siblings: bool = False  # whether candidates are also made in the functions that they fit
    weak_votes: bool = False  # the embedded model's votes count for less against a replay
    leads: Leads | None = None
    taken: list[Suspect] = field(default_factory=list)
    ahead: list[Suspect] = field(default_factory=list)  # further suspects that only templates have reached
    history: list[StepTaken] = field(default_factory=list)
    requests: deque[TrialRequest] = field(default_factory=deque)
    trials: dict[Patch, Trial] = field(default_factory=dict)
    behaviours: dict[Patch, Behaviour] = field(default_factory=dict)  # () stands for the user's code
    gains: dict[Patch, float] = field(default_factory=dict)  # how much the model prefers each to the bug
    opened_at: float = field(default_factory=time.monotonic)
    verified_at: float | None = None  # when the first patch was verified
    passed: dict[Patch, tuple[str, float]] = field(default_factory=dict)  # from which pass, and when
    proposed_by: dict[tuple[Suspect, str], str] = field(default_factory=dict)  # passes, by a candidate's key
    templates_tried: int = 0
    forgotten: int = 0  # candidates of templates that failed, and are no longer kept
    trial_seconds: float = 0.0  # what a trial has lately cost; it drops once trials run warm

    def __post_init__(self) -> None:
        if self.failure and not self.trial_seconds:
            self.trial_seconds = self.failure.seconds

    @property
    def suspects(self) -> list[Suspect]:
        return [*self.leading, *self.taken, *self.ahead]

    @property
    def waiting(self) -> int:
        """How many further suspects are not taken yet."""
        return len(self.ahead) + len(self.queue)

    @property
    def askable(self) -> list[Suspect]:
        """The suspects that fit the model."""
        return [suspect for suspect in (*self.leading, *self.taken) if not suspect.too_long]

    @property
    def is_slow(self) -> bool:
        """Whether a trial takes so long that the search should make do with few."""
        return bool(self.failure and self.failure.seconds > SLOW_SECONDS and not self.failure.timed_out)

    @property
    def saw_flake(self) -> bool:
        return any(trial.flaked for trial in self.trials.values())

    def has_spare_time(self, times: float = 1) -> bool:
        """Whether to go on although a patch is verified. `times` stretches the allowance."""
        found = self.verified_at or time.monotonic()
        allowed = max(_LEAST_SPARE_SECONDS, _SPARE_SHARE * (found - self.opened_at))
        return time.monotonic() - found < times * allowed

    def take_suspect(self) -> Suspect | None:
        """Add the next suspect. That may cost a test run."""
        if not (self.ahead or self.look_ahead()):
            return None
        self.taken.append(self.ahead.pop(0))
        return self.taken[-1]

    def look_ahead(self) -> Suspect | None:
        """Add the next suspect, and leave its turn with the model and the replays for later."""
        known = [suspect.target for suspect in self.suspects]
        if suspect := next((suspect for suspect in self.further if suspect.target not in known), None):
            self.ahead.append(suspect)
        return suspect

    def lift(self, suspect: Suspect) -> None:
        """Move a suspect ahead of those that it now outranks."""
        order, leading, taken = self.suspects, len(self.leading), len(self.leading) + len(self.taken)
        place = order.index(suspect)
        while place and suspect.outranks(order[place - 1]):
            order[place - 1 : place + 1], place = (suspect, order[place - 1]), place - 1
        self.leading, self.taken, self.ahead = order[:leading], order[leading:taken], order[taken:]

    def suspect_at(self, target: Target) -> Suspect:
        """Code that a reply changes becomes a suspect, if it was none."""
        suspect = next((suspect for suspect in self.suspects if suspect.target == target), None)
        if suspect is None:
            assert self.new_suspect
            self.taken.append(suspect := self.new_suspect(target))
        return suspect

    def forget_failed_templates(self) -> None:
        """Thousands fail in a search. Only the few that came nearest stay in the ranking and the result."""
        trials: dict[tuple[Suspect, str], list[Trial]] = {}
        for trial in self.trials.values():
            suspect, key = trial.patch[-1].suspect, trial.patch[-1].candidate.key
            if suspect.tally.is_only_template(key):
                trials.setdefault((suspect, key), []).append(trial)
        # A flake is evidence about the tests, and a suspicious patch may be the result, so they stay.
        failed = [
            name
            for name, own in trials.items()
            if all(t.failed and not (t.flaked or t.is_suspicious) for t in own)
        ]
        failed.sort(key=lambda name: max(map(_nearness, trials[name])), reverse=True)
        for suspect, key in failed[_FAILED_TEMPLATES_KEPT:]:
            suspect.tally.forget(key)
            self.proposed_by.pop((suspect, key), None)
            self.forgotten += 1
            for trial in trials[suspect, key]:
                del self.trials[trial.patch]

    def steps(self, name: str, suspect: Suspect | None = None) -> list[StepTaken]:
        """The steps that this pass has taken, for any suspect or for one."""
        return [step for step in self.history if step.name == name and suspect in (None, step.suspect)]

    def trial_of(self, part: Part) -> Trial | None:
        return self.trials.get((*self.kept, part))


def _nearness(trial: Trial) -> tuple[int, bool]:
    verdict = trial.comparison or trial.verdict
    return 0 if verdict.broken or trial.passed_once else len(verdict.mended), trial.passed_once


@dataclass(frozen=True)
class Proposal:
    suspect: Suspect
    sample: Sample


@dataclass(frozen=True)
class ScoredReplays:
    suspect: Suspect
    replays: Sequence[Sample]


@dataclass(frozen=True)
class Observed:
    patch: Patch
    behaviour: Behaviour


@dataclass(frozen=True)
class Weighed:
    patch: Patch
    gain: float


@dataclass(frozen=True)
class Mutated:
    suspect: Suspect
    mutant: Mutant  # it mended a test


Finding = Proposal | Mutated | ScoredReplays | Observed | Weighed | TrialRequest | Stage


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
                    suspect = self.stage.suspect_at(sample.target) if sample.target else suspect
                    if sample.edits and suspect not in self.stage.suspects:  # exact edits may lie anywhere
                        self.stage.leading = [*self.stage.leading, suspect]
                    if suspect.tally.add(sample):
                        step.gain += 1
                        self.stage.proposed_by[suspect, suspect.tally.key_of(sample)] = step.name
                    self.stage.templates_tried += sample.origin == "template"
                case Mutated(suspect, mutant):
                    suspect.learn(mutant)
                    self.stage.lift(suspect)
                case ScoredReplays(suspect, replays):
                    suspect.scored_replays = replays
                case Observed(patch, behaviour):
                    self.stage.behaviours[patch] = behaviour
                case Weighed(patch, gain):
                    self.stage.gains[patch] = gain
                case TrialRequest():
                    self.stage.requests.append(finding)
                case Stage():
                    self.stages.append(finding)

    def record(self, trial: Trial) -> None:
        stage, part = self.stage, trial.patch[-1]
        stage.trials[trial.patch] = trial
        if not trial.failed:
            # A patch of several new parts is the work of the pass that put them together.
            is_alone = trial.patch[:-1] == stage.kept
            proposer = is_alone and stage.proposed_by.get((part.suspect, part.candidate.key))
            now = proposer or stage.history[-1].name, time.monotonic()
            stage.passed.setdefault(trial.patch, stage.passed.get(trial.trims, now))
        if trial.verified and not stage.verified_at:
            stage.verified_at = time.monotonic()
