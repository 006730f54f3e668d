"""Choosing each bug's examples and budget once, and remembering the prompt that they gave."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Protocol

from fixvote.precedents.examples import choose_examples, close_examples
from fixvote.precedents.precedent import Hit, Precedent
from fixvote.precedents.search import Keep, Pool
from fixvote.proposals.prompt import Prompt, build_prompt, example_turns, prompt_tokens
from fixvote.proposals.prompt.examples import abridged
from fixvote.proposals.prompt.masks import masked_prompt
from fixvote.proposals.prompt.taught import taught_prompt
from fixvote.source.bug import Bug
from fixvote.support.progress import SILENT, Progress
from fixvote.support.secrets import Secrets
from fixvote.voting.method import Method

# The default budgets, and the room that each leaves beside a long function.
_EMBEDDED_BUDGET, _SERVICE_BUDGET, _LEAST_ROOM = 900, 12_000, 700  # a CPU reads about 200 tokens a second
_BRIEFING_BUDGET, _LEAST_BRIEFING_ROOM = 8_000, 1_500
_CLOSE_EXAMPLES = 3


class Recipe(Protocol):
    """A study method's own choice of examples and wording, in place of fixvote's."""

    def examples(self, bug: Bug) -> list[Hit]: ...

    def prompt(self, bug: Bug, examples: Sequence[Hit]) -> Prompt: ...


@dataclass(frozen=True, kw_only=True)
class Prompter:
    pool: Callable[[], Pool]  # called on first use, since it may have to mine the history
    keep: Keep | None  # which precedents may be shown
    method: Method
    shots: int
    budget: int | None
    served: bool  # the prompt goes to a service, so secrets are masked
    secrets: Callable[[], Secrets]  # called on first use, since it searches the project
    abridge: bool  # for a model that decodes only edits; any other might take to leaving out lines itself
    taught: bool = False  # the model is asked for an edit, in the words that it has learned
    progress: Progress
    recipe: Recipe | None = None
    spaced: Callable[[str, str], str] = lambda code, _: code  # how an example's code is shown, by language
    _made: dict[Bug, tuple[Prompt, float]] = field(default_factory=dict)  # each with its question's budget
    _smaller: list[int] = field(default_factory=list)  # budgets that the model's window has forced

    def prompt(self, bug: Bug) -> Prompt:
        """What the model is sent."""
        if bug not in self._made:
            examples, budget = self._choose(bug)
            self._make(bug, list(map(self._spaced, examples)), budget)
        return self._made[bug][0]

    def examples(self, bug: Bug) -> Sequence[Hit]:
        """The precedents in the bug's prompt, or none if no prompt was made."""
        return self.prompt(bug).examples if bug in self._made else ()

    def replace_examples(self, bug: Bug, examples: Sequence[Hit]) -> None:
        self._make(bug, examples, self._made[bug][1])

    def shorten(self, bug: Bug) -> str | None:
        """Drop a third of the examples, or of this and every later briefing. Says what went, if anything."""
        old = self.prompt(bug)
        if not bug.briefing:
            count, kept = len(old.examples), len(old.examples) * 2 // 3
            self.replace_examples(bug, old.examples[:kept])
            return f"dropped {count - kept} of {count} examples" if count else None
        budget = min([prompt_tokens(old.messages), *self._smaller]) * 2 // 3
        if prompt_tokens(self._make(bug, old.examples, budget).messages) >= prompt_tokens(old.messages):
            return None
        self._smaller.append(budget)
        return "it is cut; --prompt-budget sets its size"

    def _make(self, bug: Bug, examples: Sequence[Hit], budget: float) -> Prompt:
        recipe = self.recipe
        prompt = recipe.prompt(bug, examples) if recipe else build_prompt(bug, examples, budget=budget)
        if self.taught and not (recipe or bug.attempts):  # it has not learned to read what attempts did
            shown = [hit.precedent for hit in examples]
            prompt = replace(prompt, completion=taught_prompt(bug, shown, with_messages=True))
        # Masking is done here, on the whole, so that no part can be forgotten.
        prompt = masked_prompt(prompt, bug, self.secrets()) if self.served else prompt
        self._made[bug] = prompt, budget
        return prompt

    def _choose(self, bug: Bug) -> tuple[list[Hit], float]:
        """The examples, and the budget for the question."""
        if self.recipe:
            return self.recipe.examples(bug), math.inf
        shots, keep = self.shots, self.keep
        least = Bug(bug.language, bug.code, bug.hint, briefing=bug.briefing)
        bare = prompt_tokens(build_prompt(least, (), budget=0).messages)
        if bug.briefing:
            budget = self.budget or max(_BRIEFING_BUDGET, bare + _LEAST_BRIEFING_ROOM)
            examples = close_examples(self.pool(), bug, min(shots, _CLOSE_EXAMPLES), keep) if shots else []
            return examples, min([budget, *self._smaller])
        budget = self.budget or max(_SERVICE_BUDGET if self.served else _EMBEDDED_BUDGET, bare + _LEAST_ROOM)
        # What is known about this bug may take half of the room that the function leaves.
        half = (bare + budget) // 2
        room = budget - prompt_tokens(build_prompt(bug, (), budget=half).messages)
        return self._examples_within(max(0, room), bug), half

    def _examples_within(self, room: int, bug: Bug) -> list[Hit]:
        @cache
        def shown(past: Precedent) -> Precedent:
            return abridged(past) if self.abridge and _cost(past) * self.shots > 2 * room else past

        # The bug's first prompt has already told the user what did not fit.
        progress = SILENT if bug.attempts else self.progress
        hits = choose_examples(
            self.pool(), bug, self.shots, room, lambda p: _cost(shown(p)), self.keep, progress
        )
        return [replace(hit, precedent=shown(hit.precedent)) for hit in hits]

    def _spaced(self, hit: Hit) -> Hit:
        past = hit.precedent
        buggy, fixed = (self.spaced(code, past.language) for code in (past.buggy, past.fixed))
        return replace(hit, precedent=replace(past, buggy=buggy, fixed=fixed))


def _cost(past: Precedent) -> int:
    return prompt_tokens(example_turns(past))
