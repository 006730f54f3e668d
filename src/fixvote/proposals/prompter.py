"""Choosing each bug's examples once, and remembering which of them the model was shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from fixvote.models.protocol import Message
from fixvote.precedents.examples import close_examples
from fixvote.precedents.precedent import Hit
from fixvote.precedents.search import Keep, Pool
from fixvote.proposals.full_prompt import build_full_prompt
from fixvote.proposals.masks import masked_prompt
from fixvote.proposals.prompt import Prompt, build_completion, build_prompt, prompt_tokens
from fixvote.proposals.shots import fit_examples, published_examples
from fixvote.source.briefing import Briefing
from fixvote.source.bug import Bug
from fixvote.support.progress import SILENT, Progress
from fixvote.support.secrets import Secrets
from fixvote.voting.method import Method

_CLOSE_EXAMPLES = 3


@dataclass(frozen=True, kw_only=True)
class Prompter:
    pool: Callable[[], Pool]  # called on first use, since it may have to mine the history
    keep: Keep | None  # which precedents may be shown
    method: Method
    shots: int
    budget: int | None
    seed: int
    served: bool  # the prompt goes to a service, so secrets are masked
    secrets: Callable[[], Secrets]  # called on first use, since it searches the project
    abridge: bool
    progress: Progress
    as_text: bool = False  # also give the prompt as plain text, if it has examples to show the form
    spaced: Callable[[str, str], str] = lambda code, _: code  # how an example's code is shown, by language
    _shown: dict[Bug, tuple[Bug, Sequence[Hit]]] = field(default_factory=dict)
    _full: dict[Bug, Prompt] = field(default_factory=dict)  # for the bugs that have a briefing
    _smaller: list[int] = field(default_factory=list)  # budgets that the model's window has forced
    _masked: dict[tuple[Bug, tuple[Message, ...]], Prompt] = field(default_factory=dict)

    def prompt(self, bug: Bug) -> Prompt:
        """What the model is sent. Masking is done here, on the whole, so that no part can be forgotten."""
        plain = self._plain(bug)
        if not self.served:
            return plain
        if (key := (bug, plain.messages)) not in self._masked:
            self._masked[key] = masked_prompt(plain, bug, self.secrets())
        return self._masked[key]

    def _plain(self, bug: Bug) -> Prompt:
        if bug.briefing:
            return self._full_prompt(bug, bug.briefing)
        if bug not in self._shown:
            fitted, hits = self._choose(bug)
            self._shown[bug] = fitted, list(map(self._spaced, hits))
        with_messages = self.method.messages != "none"
        prompt = build_prompt(*self._shown[bug], with_messages=with_messages)
        if self.as_text and prompt.examples:
            return replace(
                prompt, completion=build_completion(*self._shown[bug], with_messages=with_messages)
            )
        return prompt

    def examples(self, bug: Bug) -> Sequence[Hit]:
        """The precedents in the bug's prompt, or none if no prompt was made."""
        if bug in self._full:
            return self._full[bug].examples
        return self._shown[bug][1] if bug in self._shown else ()

    def shrink(self, bug: Bug, briefing: Briefing) -> bool:
        """Make this and every later briefing a third shorter. False if nothing more can be left out."""
        before = prompt_tokens(self._plain(bug).messages)
        budget = min([before, *self._smaller]) * 2 // 3
        shorter = self._build(bug, briefing, budget)
        if prompt_tokens(shorter.messages) >= before:
            return False
        self._smaller.append(budget)
        self._full[bug] = shorter
        return True

    def _full_prompt(self, bug: Bug, briefing: Briefing) -> Prompt:
        if bug not in self._full:
            self._full[bug] = self._build(bug, briefing, min(self._smaller, default=self.budget))
        return self._full[bug]

    def _build(self, bug: Bug, briefing: Briefing, budget: int | None) -> Prompt:
        most = min(self.shots, _CLOSE_EXAMPLES)
        near = close_examples(self.pool(), bug, most, self.keep) if most else []
        return build_full_prompt(bug, briefing, near, budget)

    def replace_examples(self, bug: Bug, examples: Sequence[Hit]) -> None:
        self._shown[bug] = self._shown[bug][0], examples

    def _spaced(self, hit: Hit) -> Hit:
        past = hit.precedent
        buggy, fixed = (self.spaced(code, past.language) for code in (past.buggy, past.fixed))
        return replace(hit, precedent=replace(past, buggy=buggy, fixed=fixed))

    def _choose(self, bug: Bug) -> tuple[Bug, list[Hit]]:
        pool, shots, keep = self.pool(), self.shots, self.keep
        if self.method.examples != "varied":
            return bug, published_examples(bug, pool, self.method, shots=shots, seed=self.seed, keep=keep)
        # The bug's first prompt has already told the user what did not fit.
        progress = SILENT if bug.attempts else self.progress
        return fit_examples(
            bug,
            pool,
            shots=shots,
            budget=self.budget,
            served=self.served,
            keep=keep,
            progress=progress,
            abridge=self.abridge,
        )
