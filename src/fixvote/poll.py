"""One bug's poll: the samples drawn and the edits replayed for it, and their tally."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from fixvote.briefing import Briefing
from fixvote.errors import PromptTooLong
from fixvote.job import Job
from fixvote.models.protocol import FailedAtACost, Scorer
from fixvote.models.usage import Usage
from fixvote.precedents.precedent import Hit
from fixvote.precedents.search import Keep
from fixvote.proposals.prompt import estimate_tokens, prompt_tokens
from fixvote.proposals.ranking import contenders, is_out_of_reach, rank, rescore
from fixvote.proposals.replay import is_convincing
from fixvote.proposals.sampling import can_explore, draw
from fixvote.source.bug import Attempt, Bug
from fixvote.support.background import Background
from fixvote.voting.method import Method
from fixvote.voting.sample import Candidate, Sample
from fixvote.voting.stopping import is_clear, next_wave
from fixvote.voting.tally import Tally

Wave = Background[Sample]

# Room for a reply's message. Served models explain at greater length, and their tokens are quick.
_MESSAGE_TOKENS = 192
_SERVED_MESSAGE_TOKENS = 640
_LIKELY_REPEATS = 3


class Ledger(Protocol):
    """Keeps a poll's samples beyond its process, so that none is drawn twice."""

    def recall(self, index: int) -> Sample | None: ...

    def record(self, sample: Sample, usage: Usage) -> None: ...


class Poll:
    def __init__(
        self, job: Job, bug: Bug, method: Method, keep: Keep | None = None, ledger: Ledger | None = None
    ) -> None:
        """`keep` tells which precedents this bug may see."""
        self.job = job
        self.bug = bug
        self.method = method
        self.tally = Tally(bug, method)
        self.asked = 0  # votes asked for, whether or not they are in yet
        self._keep = keep
        self._ledger = ledger
        self._next_index = 0
        self._exhausted = False
        self._longest_reply = estimate_tokens(bug.code) + 50
        self._decided: list[Candidate] | None = None

    @cached_property
    def briefing(self) -> Briefing:
        return Briefing(self.job, self.bug, self.method, self._keep)

    @property
    def examples(self) -> Sequence[Hit]:
        """The precedents in the prompt, if one was made."""
        return self.briefing.prompt.examples if "briefing" in vars(self) else ()

    @property
    def can_explore(self) -> bool:
        model = self.job.model
        return model is not None and not self._exhausted and can_explore(model, self.method)

    def candidates(self) -> list[Candidate]:
        """Best first."""
        return self.tally.candidates() if self._decided is None else self._decided

    def decide(self) -> None:
        """Without tests: draw the votes, and weigh them against the replays."""
        model, replays = self.job.model, self._replays
        if model:
            self._vote()
        if not replays:
            return
        admitted = list(filter(is_convincing, replays))
        if isinstance(model, Scorer) and (self.tally.votes() or self._trusts_replays):
            # The embedded model is weak enough that a fair replay may beat its votes.
            self.job.progress.step("scoring replays")
            if not self.asked:
                self.briefing.keep_nearest()
            replays = rescore(model, self.briefing.prompt, self.bug, replays)
            admitted = contenders(replays)
        voted = {candidate.key for candidate in self.tally.candidates()}
        for sample in replays:
            if sample in admitted or self.tally.key(sample.code) in voted:
                self.tally.add(sample)
        self._decided = rank(self.bug, self.tally.candidates(), replays, served=not isinstance(model, Scorer))

    def add_replays(self, most: int, *, likely_only: bool) -> None:
        """Put the best of the past edits, as applied to this bug, into the tally."""
        for sample in self._replays[:most]:
            # A repeated bug in a longer function ranks first, although little around it matches.
            repeats = sample.index < _LIKELY_REPEATS and any(p.origin != "starter" for p in sample.precedents)
            if (repeats or is_convincing(sample) or not likely_only) and sample not in self.tally.samples:
                self.tally.add(sample)

    def start(self, count: int) -> Wave:
        """Begin to draw votes."""
        indices = self._reserve(count, self.briefing)
        self.asked += len(indices)
        return self._start(self.briefing, indices)

    def collect(self, wave: Wave, total: int | None = None, label: str = "sampling") -> None:
        """Add a wave's samples to the tally as they come. `total` is how many votes there may be."""
        self._report(label, total)
        for sample in wave:
            self.tally.add(sample)
            self._report(label, total)

    def explore(self, count: int) -> None:
        """Draw candidates that the tally does not have yet."""
        tried = [candidate.code for candidate in self.tally.candidates()]
        self.collect(
            self._start(self.briefing, self._reserve(count, self.briefing), tried), label="exploring"
        )
        self._exhausted = len(self.tally.candidates()) == len(tried)

    def retry(self, count: int, attempts: Sequence[Attempt]) -> None:
        """Draw again, showing the model these failures."""
        briefing = Briefing(self.job, self.bug, self.method, self._keep, attempts)
        self.collect(self._start(briefing, self._reserve(count, briefing)), label="sampling with feedback")

    @cached_property
    def _replays(self) -> list[Sample]:
        return self.job.replayer.propose(self.bug, self._keep) if self.method.replay else []

    @cached_property
    def _trusts_replays(self) -> bool:
        """Whether their scores may spare the embedded model its draws. A replay cannot heed a hint."""
        weighable = isinstance(self.job.model, Scorer) and self.method.stop_early and not self.bug.hint
        return weighable and bool(self._replays) and self.job.replayer.is_trained(self.bug.language)

    def _vote(self) -> None:
        """Draw until the leader is clear or cannot catch up with a replay, or all the samples are in."""
        total = 1 if self.method.sampler == "greedy" else self.job.settings.samples
        while self.asked < total:
            leader, runner_up, *_ = [*self.tally.votes(), 0, 0]
            if self.method.stop_early and is_clear(leader, runner_up):
                break
            if self._trusts_replays and is_out_of_reach(self._replays, leader, self.asked):
                self.job.progress.note("past fixes outweigh the model's votes; --all-samples draws them all")
                break
            size = next_wave(self.asked, leader, runner_up) if self.method.stop_early else total
            self.collect(self.start(min(total - self.asked, size)), total)

    def _reserve(self, count: int, briefing: Briefing) -> range:
        """The indices of the next samples, as many as the budgets allow."""
        count = self.job.affordable(count, prompt_tokens(briefing.prompt.messages) + self._longest_reply)
        self._next_index += count
        return range(self._next_index - count, self._next_index)

    def _start(self, briefing: Briefing, indices: range, tried: Collection[str] | None = None) -> Wave:
        # An embedded model must finish its pass before Python exits; a service need not be waited for.
        return Background(self._draw(briefing, indices, tried), self.job.deadline, daemon=self.job.served)

    def _draw(self, briefing: Briefing, indices: range, tried: Collection[str] | None) -> Iterator[Sample]:
        job, settings = self.job, self.job.settings
        room = _SERVED_MESSAGE_TOKENS if job.served else _MESSAGE_TOKENS
        briefing.rewrite_messages()
        missing = []
        for index in indices:
            if self._ledger and (stored := self._ledger.recall(index)):
                yield stored
            else:
                missing.append(index)
        while missing:
            try:
                for sample, usage in draw(
                    job.required_model,
                    briefing.prompt,
                    self.bug,
                    self.method,
                    tuple(missing),
                    seed=settings.seed,
                    temperature=settings.temperature,
                    max_tokens=settings.max_tokens or estimate_tokens(self.bug.code) * 3 // 2 + room,
                    tried=tried,
                ):
                    missing.remove(sample.index)
                    # Counted here, since a wave that is never collected is still paid for.
                    job.usage += usage
                    self._longest_reply = max(self._longest_reply, usage.completion_tokens)
                    if self._ledger:
                        self._ledger.record(sample, usage)
                    yield replace(sample, origin="explored") if briefing.bug.attempts else sample
                return
            except PromptTooLong as error:
                briefing.shorten(error)
            except FailedAtACost as error:
                job.usage += error.usage
                raise

    def _report(self, label: str, total: int | None) -> None:
        votes = "-".join(map(str, self.tally.votes()[:6]))
        done = self.tally.count("vote" if total else "explored")
        self.job.progress.step(label, done, total, f"votes {votes}" if votes and total else "")
