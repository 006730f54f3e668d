"""One bug's poll: its prompt, the samples drawn for it, and their tally."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from fixvote.background import Background
from fixvote.errors import BadInput, PromptTooLong
from fixvote.job import Job
from fixvote.method import Method
from fixvote.progress import SILENT, Progress
from fixvote.proposals.prompt import Prompt, build_prompt, estimate_tokens, prompt_tokens
from fixvote.proposals.replay import is_convincing
from fixvote.proposals.rewriting import with_better_message
from fixvote.proposals.sampling import can_explore, draw
from fixvote.proposals.shots import Keep, fit_examples, masked_bug, masked_hit, published_examples
from fixvote.values import Attempt, Bug, Candidate, Hit, Sample, Usage
from fixvote.voting.stopping import is_clear, next_wave
from fixvote.voting.tally import Tally

Wave = Background[Sample]

_REPLAYS_UNTESTED = 20


class FunctionTooLong(BadInput):
    """The model cannot hold the function, even with no examples."""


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
        self._most_examples = job.settings.shots
        self._completion_tokens: list[int] = []

    @property
    def has_prompt(self) -> bool:
        return "_shown" in vars(self)

    @property
    def prompt(self) -> Prompt:
        return self._prompt(*self._shown)

    @property
    def can_explore(self) -> bool:
        model = self.job.model
        return model is not None and not self._exhausted and can_explore(model, self.method)

    def candidates(self) -> list[Candidate]:
        """Best first."""
        return self.tally.candidates()

    def decide(self) -> None:
        """Gather all that can be known without tests."""
        self.add_replays(_REPLAYS_UNTESTED, convincing_only=True)
        if self.job.model:
            self.vote()

    def add_replays(self, most: int, *, convincing_only: bool) -> None:
        """Put the best of the past edits, as applied to this bug, into the tally."""
        for sample in self._replays[:most]:
            if (is_convincing(sample) or not convincing_only) and sample not in self.tally.samples:
                self.tally.add(sample)

    def explore(self, count: int) -> None:
        """Draw candidates that the tally does not have yet."""
        tried = [candidate.code for candidate in self.tally.candidates()]
        self.collect(self.start(count, tried=tried), label="exploring")
        self._exhausted = len(self.tally.candidates()) == len(tried)

    def vote(self) -> None:
        """Draw until the leader is clear, or all the samples are in."""
        total = 1 if self.method.sampler == "greedy" else self.job.settings.samples
        while self.asked < total:
            leader, runner_up, *_ = [*self.tally.votes(), 0, 0]
            if self.method.stop_early and is_clear(leader, runner_up):
                break
            size = next_wave(self.asked, leader, runner_up) if self.method.stop_early else total
            self.collect(self.start(min(total - self.asked, size)), total)

    def start(
        self, count: int, *, tried: Collection[str] | None = None, attempts: Sequence[Attempt] = ()
    ) -> Wave:
        """Begin to draw. With `tried` code to avoid or failed `attempts` to show, these are not votes."""
        bug, examples = (
            self._show(replace(self.bug, attempts=tuple(attempts)), SILENT) if attempts else self._shown
        )
        if self.method.messages == "rewritten" or (
            self.job.settings.rewrite_messages and self.method.examples == "varied"
        ):
            # In place, so that the result cites what was shown; here, so that a dry run calls no model.
            examples[:] = map(self._with_better_message, examples)
        reply_tokens = max([estimate_tokens(bug.code) + 50, *self._completion_tokens])
        count = self.job.affordable(count, prompt_tokens(self._prompt(bug, examples).messages) + reply_tokens)
        indices = range(self._next_index, self._next_index + count)
        self._next_index += count
        self.asked += count if tried is None and not attempts else 0
        # An embedded model must finish its pass before Python exits; a service need not be waited for.
        return Background(
            self._draw(bug, examples, indices, tried), self.job.deadline, daemon=self.job.served
        )

    def collect(self, wave: Wave, total: int | None = None, label: str = "sampling") -> None:
        """Add a wave's samples to the tally as they come."""
        self._report(label, total)
        for sample in wave:
            self.tally.add(sample)
            self._report(label, total)

    @cached_property
    def _replays(self) -> list[Sample]:
        return self.job.replayer.propose(self.bug, self._keep) if self.method.replay else []

    @cached_property
    def _shown(self) -> tuple[Bug, list[Hit]]:
        return self._show(self.bug, self.job.progress)

    def _show(self, bug: Bug, progress: Progress) -> tuple[Bug, list[Hit]]:
        job, shots, keep = self.job, self.job.settings.shots, self._keep
        if self.method.examples == "varied":
            budget = job.settings.prompt_budget
            bug, examples = fit_examples(
                bug, job.pool, shots=shots, budget=budget, served=job.served, keep=keep, progress=progress
            )
        else:
            examples = published_examples(
                bug, job.pool, self.method, shots=shots, seed=job.settings.seed, keep=keep
            )
        return (masked_bug(bug), list(map(masked_hit, examples))) if job.served else (bug, examples)

    def _with_better_message(self, hit: Hit) -> Hit:
        if self.job.model is None:
            return hit
        past, usage = with_better_message(hit.precedent, self.job.model)
        self.job.usage += usage
        if past.message_by:
            self.job.progress.note(f"messages that said too little were rewritten by {past.message_by}")
        return replace(hit, precedent=past)

    def _prompt(self, bug: Bug, examples: Sequence[Hit]) -> Prompt:
        return build_prompt(
            bug, examples[: self._most_examples], with_messages=self.method.messages != "none"
        )

    def _draw(
        self, bug: Bug, examples: Sequence[Hit], indices: Sequence[int], tried: Collection[str] | None
    ) -> Iterator[Sample]:
        model, settings = self.job.model, self.job.settings
        if model is None:
            raise BadInput(f"the method {self.method.name} needs a model; name one with --model")
        # Served models explain at greater length, and their tokens are quick.
        max_tokens = settings.max_tokens or estimate_tokens(bug.code) * 3 // 2 + (
            640 if self.job.served else 192
        )
        temperature = 0.0 if self.method.sampler == "greedy" else settings.temperature
        missing = []
        for index in indices:
            if self._ledger and (stored := self._ledger.recall(index)):
                yield stored
            else:
                missing.append(index)
        while missing:
            prompt = self._prompt(bug, examples)
            try:
                for sample, usage in draw(
                    *(model, prompt, self.bug, self.method, tuple(missing)),
                    seed=settings.seed,
                    temperature=temperature,
                    max_tokens=max_tokens,
                    tried=tried,
                ):
                    missing.remove(sample.index)
                    # Counted here, since a wave that is never collected is still paid for.
                    self.job.usage += usage
                    self._completion_tokens.append(usage.completion_tokens)
                    if self._ledger:
                        self._ledger.record(sample, usage)
                    yield replace(sample, origin="explored") if bug.attempts else sample
                return
            except PromptTooLong as error:
                self._drop_examples(len(prompt.examples), error)

    def _drop_examples(self, shown: int, error: PromptTooLong) -> None:
        if not shown:
            raise FunctionTooLong(
                "the function is too long for the model, even with no examples (the hint and "
                f"--max-tokens count too): {error}"
            )
        self._most_examples = shown * 2 // 3
        self.job.progress.note(
            f"the prompt is too long for the model: dropped {shown - self._most_examples} of {shown} examples"
        )

    def _report(self, label: str, total: int | None) -> None:
        votes = "-".join(map(str, self.tally.votes()[:6]))
        done = self.tally.count("vote" if total else "explored")
        self.job.progress.step(label, done, total, f"votes {votes}" if votes and total else "")
