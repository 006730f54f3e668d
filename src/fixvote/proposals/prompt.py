"""The prompt: precedents, then the bug, as chat turns or as plain text."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from fixvote.models.protocol import Completion, Message
from fixvote.precedents.precedent import Hit, Precedent
from fixvote.source.bug import Attempt, Bug
from fixvote.source.statements import as_statement
from fixvote.source.targets import Target

# Run folders record this. Raise it when a bug and its examples come to give another prompt.
PROMPT_VERSION = 2

_PIECE = re.compile(r"[A-Z]?[a-z]{1,8}|[A-Z]{1,3}|\n *|[!-/:-@\[-`{-~]{1,2}|\S")
_TURN_TOKENS = 5
_MESSAGE_LENGTH = 400
_TESTS_NAMED = 5


@dataclass(frozen=True)
class Prompt:
    messages: tuple[Message, ...]
    examples: tuple[Hit, ...]  # nearest first
    shown: tuple[Target, ...] = ()  # of a briefing: the definitions that a reply may change
    completion: Completion | None = None
    # By their masks, the secrets that are put back in a reply.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)


def estimate_tokens(text: str) -> int:
    """A count that needs no tokenizer, so that a dry run shows the prompt that any model would get."""
    return len(_PIECE.findall(text))


def prompt_tokens(messages: Sequence[Message]) -> int:
    return sum(estimate_tokens(message.content) + _TURN_TOKENS for message in messages)


def fence(code: str) -> str:
    """Backticks that outnumber any run of them in the code."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])


def fenced(code: str, language: str = "") -> str:
    return f"{fence(code)}{language}\n{code}\n{fence(code)}"


def build_prompt(bug: Bug, examples: Sequence[Hit], *, with_messages: bool = True) -> Prompt:
    wanted = "a commit message that says what is wrong, then the" if with_messages else "the"
    # The examples are functions even when the bug is not.
    is_statement = as_statement(bug.code, bug.language) is not None
    noun = "code" if is_statement else "function"
    turns = [Message("system", f"You fix bugs. Reply with {wanted} whole fixed {noun} in a fenced block.")]
    # The nearest example goes last, where a model heeds it most.
    for hit in reversed(examples):
        turns.extend(example_turns(hit.precedent, with_message=with_messages))
    return Prompt((*turns, Message("user", _question(bug, is_statement=is_statement))), tuple(examples))


def example_turns(past: Precedent, *, with_message: bool = True) -> tuple[Message, Message]:
    answer = (f"{_message(past)}\n\n" if with_message else "") + fenced(past.fixed, past.language)
    return Message("user", _question(Bug(past.language, past.buggy))), Message("assistant", answer)


def build_completion(bug: Bug, examples: Sequence[Hit], *, with_messages: bool) -> Completion:
    """The published prompt. In a chat, a small model often ends its turn after the message, with no fix."""

    def question(code: str, language: str) -> str:
        return f"Buggy:\n{fenced(code, language)}\n" + ("Commit message:" if with_messages else "Fixed:\n")

    text = ""
    for past in (hit.precedent for hit in reversed(examples)):
        message = f" {_message(past)}\nFixed:\n" if with_messages else ""
        text += f"{question(past.buggy, past.language)}{message}{fenced(past.fixed, past.language)}\n\n"
    # A message that is well past the longest that an example can have is rambling.
    return Completion(text + question(bug.code, bug.language), fence(bug.code), _MESSAGE_LENGTH * 5 // 4)


def _message(past: Precedent) -> str:
    # An example without a message would teach the model to skip its own.
    return textwrap.shorten(past.message, _MESSAGE_LENGTH, placeholder=" ...") or "Fix a bug"


def fit_bug(bug: Bug, budget: int) -> Bug:
    """Drop what is known about a bug, least useful first, until it fits. The function and hint stay whole."""
    while prompt_tokens(build_prompt(bug, ()).messages) > budget:
        if bug.context:
            bug = replace(bug, context=bug.context[:-1])
        elif bug.before:
            bug = replace(bug, before="")
        elif bug.test:
            bug = replace(bug, test="")
        elif len(bug.attempts) > 1:
            bug = replace(bug, attempts=bug.attempts[:-1])
        else:
            break
    return bug


def attempt_text(attempt: Attempt, language: str) -> str:
    code = fenced(attempt.diff, "diff") if attempt.diff else fenced(attempt.code, language)
    lines = [f"This fix was tried:\n{code}"]
    for effect, tests in (
        ("It mended", attempt.mended),
        ("It broke tests that passed before", attempt.broken),
    ):
        more = f", and {len(tests) - _TESTS_NAMED} more" * (len(tests) > _TESTS_NAMED)
        lines += [f"{effect}: {', '.join(tests[:_TESTS_NAMED])}{more}"] if tests else []
    return "\n".join([*lines, f"It failed:\n{fenced(attempt.failure)}"])


def _question(bug: Bug, *, is_statement: bool = False) -> str:
    parts = []
    if bug.context:
        heading = "Code that it uses, or that uses it" if is_statement else "Definitions that it uses"
        parts.append(f"{heading}:\n" + fenced("\n\n".join(bug.context), bug.language))
    noun = "statement" if is_statement else "function"
    parts.append(f"Fix the bug in this {noun}:\n" + fenced(bug.code, bug.language))
    if bug.before:
        heading = "It worked before a recent edit. Keep what the edit was meant to add. Before the edit:\n"
        parts.append(heading + fenced(bug.before, bug.language))
    if bug.test:
        parts.append("This test fails:\n" + fenced(bug.test, bug.language))
    if bug.failure:
        parts.append("The failure:\n" + fenced(bug.failure))
    parts.extend(attempt_text(attempt, bug.language) for attempt in bug.attempts)
    if bug.hint:
        parts.append(f"Hint: {bug.hint}")
    return "\n\n".join(parts)
