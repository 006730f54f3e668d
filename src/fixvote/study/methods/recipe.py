"""Calling a method's functions, which may be a researcher's own, and checking what they return."""

import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from fixvote.errors import BadInput, FixvoteError
from fixvote.models.protocol import Message
from fixvote.precedents.precedent import Hit, Precedent
from fixvote.proposals.prompt import Prompt, prompt_tokens
from fixvote.proposals.prompt.taught import taught_prompt
from fixvote.source.bug import Bug
from fixvote.study.methods.fingerprint import is_own_file
from fixvote.study.methods.pool import BugPool
from fixvote.study.methods.record import StudyMethod, code_only, message_then_code
from fixvote.study.scoring import is_right, tokens_of
from fixvote.voting.sample import Group, Sample
from fixvote.voting.tally import group_of


@dataclass
class MethodRecipe:
    """Makes a method's prompt for one bug."""

    method: StudyMethod
    pool: BugPool
    shots: int
    budget: int | None
    as_text: bool = True  # whether a model may get the plain text of a published prompt
    as_edits: bool = False  # whether it gets the taught prompt instead
    chosen: int = 0  # how many examples the method chose, before any was dropped

    def examples(self, bug: Bug) -> list[Hit]:
        with users_code(f"`examples` of the method {self.method.name}"):
            chosen = list(islice(self.method.examples(bug, self.pool), self.shots))
            if not all(isinstance(past, Precedent) for past in chosen):
                raise TypeError("it must return rows of the pool, or copies made with dataclasses.replace")
        self.chosen = len(chosen)
        return [Hit(past, 0.0) for past in chosen]

    def prompt(self, bug: Bug, examples: Sequence[Hit]) -> Prompt:
        """The farthest examples are dropped until it fits the budget."""
        with users_code(f"`prompt` of the method {self.method.name}"):
            prompt = _as_prompt(self.method.prompt(bug, [hit.precedent for hit in examples]))
        if self.budget and examples and prompt_tokens(prompt.messages) > self.budget:
            return self.prompt(bug, examples[:-1])
        if self.as_edits and self.method.prompt in (code_only, message_then_code):
            shown, with_messages = [hit.precedent for hit in examples], self.method.prompt is not code_only
            prompt = replace(prompt, completion=taught_prompt(bug, shown, with_messages=with_messages))
        return replace(
            prompt, examples=tuple(examples), completion=prompt.completion if self.as_text else None
        )


def ranked(method: StudyMethod, bug: Bug, samples: Sequence[Sample]) -> Iterator[Group]:
    """The candidates in the order of the method's vote. Samples with the same code tokens are one."""
    usable = sorted((sample for sample in samples if not sample.rejection), key=lambda sample: sample.index)
    alike = defaultdict(list)
    for sample in usable:
        alike[tokens_of(sample.code, bug.language)].append(sample)
    with users_code(f"`vote` of the method {method.name}"):
        voted = method.vote(bug, usable) if usable else ()
        best = [voted] if isinstance(voted, Sample) else list(voted)
        keys = [tokens_of(each.code, bug.language) if isinstance(each, Sample) else () for each in best]
        if not all(key in alike for key in keys):
            raise TypeError("it must return one of the samples that it is given, or a list of them")
    return (group_of(alike[key]) for key in dict.fromkeys(keys))


def right_at(method: StudyMethod, bug: Bug, samples: Sequence[Sample], row: Precedent) -> tuple[bool, ...]:
    """Whether the vote is right among the first 1, 2, ... samples."""
    fixes = {code for code in {sample.code for sample in samples} if is_right(code, row)}
    return tuple(
        bool(fixes) and any(best.code in fixes for best in islice(ranked(method, bug, samples[:count]), 1))
        for count in range(1, len(samples) + 1)
    )


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Turns an error into one line that names the user's own line."""
    try:
        yield
    except FixvoteError:
        raise
    except Exception as error:
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if is_own_file(frame.filename)]
        where = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
        raise BadInput(f"{what} failed{where}: {type(error).__name__}: {error}") from error


def _as_prompt(written: Any) -> Prompt:
    if isinstance(written, Prompt):
        return written
    turns: list[Any]
    turns = [{"role": "user", "content": written}] if isinstance(written, str) else list(written or ())
    if not turns or not all(map(_is_turn, turns)):
        raise TypeError('it must return text, or a list of turns such as {"role": "user", "content": "..."}')
    return Prompt(tuple(Message(turn["role"], turn["content"]) for turn in turns), ())


def _is_turn(turn: object) -> bool:
    return (
        isinstance(turn, Mapping)
        and turn.get("role") in ("system", "user", "assistant")
        and isinstance(turn.get("content"), str)
        and bool(turn["content"])
    )
