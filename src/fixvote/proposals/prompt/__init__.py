"""The prompt: an instruction, precedents, and a list of sections on the bug that is fitted to a budget."""

import difflib
import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from fixvote.models.protocol import Completion, Message
from fixvote.precedents.precedent import Hit, Precedent
from fixvote.proposals.prompt.excerpts import briefing_sections, excerpts, requested_sections
from fixvote.proposals.prompt.sections import Priority, Section
from fixvote.source.briefing import Briefing
from fixvote.source.bug import Attempt, Bug
from fixvote.source.definitions import is_among
from fixvote.source.statements import as_statement
from fixvote.source.targets import Target

# Run folders record these. Take a new number when a bug and its examples come to give another prompt.
PROMPT_VERSION, TAUGHT_PROMPT_VERSION = 2, 3

_BRIEFED = """\
You fix bugs. Reply with a commit message that says what is wrong, then each definition that you change or \
add, whole, in a fenced block under a line with its path::Name. Put new imports at the top of the block. \
You may change any function or constant that is shown whole, and add functions, methods and classes. \
Mend the cause with the smallest change. You cannot change tests or create files. \
To read other definitions first, reply only with lines such as "SHOW Class.method"."""
_PIECE = re.compile(r"[A-Z]?[a-z]{1,8}|[A-Z]{1,3}|\n *|[!-/:-@\[-`{-~]{1,2}|\S")
_TURN_TOKENS = 5
_GAP_TOKENS = 2  # the blank line between two sections
_MESSAGE_LENGTH, _BRIEF_MESSAGE_LENGTH = 400, 200
_TESTS_NAMED = 5
_PRECEDENT_SHARE = 1 / 8  # of a briefing


@dataclass(frozen=True)
class Prompt:
    messages: tuple[Message, ...]
    examples: tuple[Hit, ...]  # nearest first
    shown: tuple[Target, ...] = ()  # of a briefing: the definitions that a reply may change
    completion: Completion | None = None
    # By their masks, the secrets that are put back in a reply.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def turns(self) -> tuple[Message, ...]:
        """As it is shown to the user: plain text is one turn."""
        return (Message("user", self.completion.text),) if self.completion else self.messages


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


def build_prompt(
    bug: Bug, examples: Sequence[Hit], *, with_messages: bool = True, budget: float = math.inf
) -> Prompt:
    """`budget` is for the instruction and the question.

    A briefing shows its examples as diffs within the question. Otherwise they are turns of their own.
    """
    # The examples are functions even when the bug is not.
    is_statement = as_statement(bug.code, bug.language) is not None
    wanted = "a commit message that says what is wrong, then the" if with_messages else "the"
    noun = "code" if is_statement else "function"
    plain = f"You fix bugs. Reply with {wanted} whole fixed {noun} in a fenced block."
    system = Message("system", _BRIEFED if bug.briefing else plain)
    room = budget - prompt_tokens([system]) - _TURN_TOKENS + _GAP_TOKENS
    turns: list[Message] = []
    if bug.briefing:
        sections = _briefed(bug, bug.briefing, examples, room, is_statement)
        examples = [section.precedent for section in sections if section.precedent]
    else:
        sections = _fit(_bug_sections(bug, is_statement), room, may_skip=False)
        # The nearest example goes last, where a model heeds it most.
        for hit in reversed(examples):
            turns += example_turns(hit.precedent, with_message=with_messages)
    shown = _shown_in(sections)
    return Prompt((system, *turns, Message("user", _text(*sections))), tuple(examples), tuple(shown))


def example_turns(past: Precedent, *, with_message: bool = True) -> tuple[Message, Message]:
    answer = (f"{_message(past)}\n\n" if with_message else "") + fenced(past.fixed, past.language)
    return Message("user", _text(_task(past.buggy, past.language))), Message("assistant", answer)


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


def _fit(
    sections: Sequence[Section], room: float, above: Sequence[Section] = (), *, may_skip: bool = True
) -> list[Section]:
    """Give room by priority, to each section in the longest form that fits. Nothing is shown twice.

    Unless `may_skip`, the first section that does not fit leaves no room for lesser ones.
    """
    kept: dict[int, Section] = {}
    for place, section in sorted(enumerate(sections), key=lambda pair: pair[1].priority):
        if section.code == "" or _is_repeat(section, [*above, *kept.values()]):
            continue
        form: Section | None = section
        while form and form.priority != Priority.ALWAYS and _cost(form) > room * form.share:
            form = form.shorter
        if form:
            kept[place], room = form, room - _cost(form)
        elif not may_skip:
            break
    return [kept[place] for place in sorted(kept)]


def _is_repeat(section: Section, others: Sequence[Section]) -> bool:
    if section.whole:
        return is_among(section.whole, _shown_in(others))
    return bool(section.code) and (section.words, section.code) in ((s.words, s.code) for s in others)


def _cost(section: Section) -> int:
    return estimate_tokens(_text(section)) + _GAP_TOKENS


def _shown_in(sections: Iterable[Section]) -> list[Target]:
    return [section.whole for section in sections if section.whole]


def _text(*sections: Section) -> str:
    return "\n\n".join(
        s.words if s.code is None else f"{s.words}\n{fenced(s.code, s.language)}" for s in sections
    )


def _bug_sections(bug: Bug, is_statement: bool) -> list[Section]:
    language = bug.language
    heading = "Code that it uses, or that uses it:" if is_statement else "Definitions that it uses:"
    context = None
    # Each shorter form has one definition fewer.
    for code in accumulate(bug.context, "{}\n\n{}".format):
        context = Section(Priority.CONTEXT, heading, code, language, shorter=context)
    before = "It worked before a recent edit. Keep what the edit was meant to add. Before the edit:"
    return [
        *([context] if context else []),
        _task(bug.code, language, "statement" if is_statement else "function"),
        Section(Priority.RECENT_EDIT, before, bug.before, language),
        Section(Priority.TEST, "This test fails:", bug.test, language),
        Section(Priority.ALWAYS, "The failure:", bug.failure),
        *(_attempt(attempt, language, Priority.ALWAYS) for attempt in bug.attempts[:1]),
        *(_attempt(attempt, language, Priority.FEEDBACK) for attempt in bug.attempts[1:]),
        *([Section(Priority.ALWAYS, f"Hint: {bug.hint}")] if bug.hint else []),
    ]


def _briefed(
    bug: Bug, briefing: Briefing, examples: Sequence[Hit], room: float, is_statement: bool
) -> list[Section]:
    """What later rounds add has room of its own and comes last, so a provider's cache holds all the rest."""
    name = briefing.definitions.spell(briefing.target)
    where = f"The bug may be in {name}. If it is elsewhere, fix it there."
    edit = "It worked before this recent edit. Keep what the edit was meant to add:"
    first = _fit(
        [
            *briefing_sections(briefing, bug.test),
            *_fit([_precedent(hit) for hit in examples], room * _PRECEDENT_SHARE),
            Section(Priority.ALWAYS, where, whole=briefing.target),
            *_bug_sections(Bug(bug.language, bug.code, bug.hint), is_statement),
            Section(Priority.RECENT_EDIT, edit, bug.before and _diff(bug.before, bug.code), "diff"),
        ],
        room,
    )
    shown = _shown_in(first)
    later = [section for name in bug.requests for section in requested_sections(briefing, name, shown)]
    later += [_attempt(attempt, bug.language, Priority.FEEDBACK) for attempt in bug.attempts]
    # A broken test explains what the code must go on doing.
    for test in dict.fromkeys(test for attempt in bug.attempts for test in attempt.broken[:1]):
        later += excerpts(briefing, briefing.requested(test.partition("[")[0]), Priority.TEST)
    if bug.requests:
        later.append(Section(Priority.ALWAYS, "Ask to see more only if you cannot fix the bug without it."))
    # What was asked for may be a long table.
    return first + _fit(later, room if bug.requests else room / 2, first)


def _task(code: str, language: str, noun: str = "function") -> Section:
    return Section(Priority.ALWAYS, f"Fix the bug in this {noun}:", code, language)


def _attempt(attempt: Attempt, language: str, priority: Priority) -> Section:
    code = fenced(attempt.diff, "diff") if attempt.diff else fenced(attempt.code, language)
    lines = [f"This fix was tried:\n{code}"]
    for effect, tests in (
        ("It mended", attempt.mended),
        ("It broke tests that passed before", attempt.broken),
    ):
        more = f", and {len(tests) - _TESTS_NAMED} more" * (len(tests) > _TESTS_NAMED)
        lines += [f"{effect}: {', '.join(tests[:_TESTS_NAMED])}{more}"] if tests else []
    return Section(priority, "\n".join([*lines, f"It failed:\n{fenced(attempt.failure)}"]))


def _precedent(hit: Hit) -> Section:
    past = hit.precedent
    words = f"A past fix to similar code: {_message(past, _BRIEF_MESSAGE_LENGTH)}"
    return Section(Priority.PRECEDENT, words, _diff(past.buggy, past.fixed), "diff", precedent=hit)


def _message(past: Precedent, length: int = _MESSAGE_LENGTH) -> str:
    # An example without a message would teach the model to skip its own.
    return textwrap.shorten(past.message, length, placeholder=" ...") or "Fix a bug"


def _diff(before: str, after: str) -> str:
    return "\n".join(list(difflib.unified_diff(before.split("\n"), after.split("\n"), n=2, lineterm=""))[3:])
