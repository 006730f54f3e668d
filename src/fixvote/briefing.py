"""What the model is told about one bug under one method."""

from collections.abc import Sequence
from dataclasses import replace

from fixvote.errors import BadInput, PromptTooLong
from fixvote.job import Job
from fixvote.models.protocol import Editor
from fixvote.precedents.precedent import Hit
from fixvote.precedents.search import Keep
from fixvote.proposals.prompt import Prompt, build_prompt
from fixvote.proposals.rewriting import with_better_message
from fixvote.proposals.shots import fit_examples, masked_bug, masked_hit, published_examples
from fixvote.source.bug import Attempt, Bug
from fixvote.support.progress import SILENT
from fixvote.voting.method import Method


class FunctionTooLong(BadInput):
    """The model cannot hold the function, even with no examples."""


class Briefing:
    def __init__(
        self, job: Job, bug: Bug, method: Method, keep: Keep | None, attempts: Sequence[Attempt] = ()
    ) -> None:
        """Retrieves the examples, and calls no model."""
        self._job, self._method = job, method
        bug, settings = replace(bug, attempts=tuple(attempts)), job.settings
        if method.examples == "varied":
            bug, examples = fit_examples(
                bug,
                job.pool,
                shots=settings.shots,
                budget=settings.prompt_budget,
                served=job.served,
                keep=keep,
                progress=SILENT if attempts else job.progress,
                abridge=method.sampler == "fast" and isinstance(job.model, Editor),
            )
        else:
            examples = published_examples(
                bug, job.pool, method, shots=settings.shots, seed=settings.seed, keep=keep
            )
        self.bug = masked_bug(bug) if job.served else bug
        self._examples = list(map(masked_hit, examples)) if job.served else examples

    @property
    def prompt(self) -> Prompt:
        return build_prompt(self.bug, self._examples, with_messages=self._method.messages != "none")

    def rewrite_messages(self) -> None:
        """Where the method asks for it, have the model replace the messages that say nothing."""
        if self._method.messages == "rewritten":
            self._examples = list(map(self._with_better_message, self._examples))

    def keep_nearest(self) -> None:
        """Enough for scoring, and far quicker to read."""
        del self._examples[1:]

    def shorten(self, error: PromptTooLong) -> None:
        shown = len(self._examples)
        if not shown:
            raise FunctionTooLong(
                "the function is too long for the model, even with no examples (the hint and "
                f"--max-tokens count too): {error}"
            )
        del self._examples[shown * 2 // 3 :]
        self._job.progress.note(
            f"the prompt is too long for the model: dropped {shown - len(self._examples)} of {shown} examples"
        )

    def _with_better_message(self, hit: Hit) -> Hit:
        past, usage = with_better_message(hit.precedent, self._job.required_model, served=self._job.served)
        self._job.usage += usage
        if past.message_by:
            self._job.progress.note(f"messages that said too little were rewritten by {past.message_by}")
        return replace(hit, precedent=past)
