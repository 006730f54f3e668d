"""The prompt of a model that was taught to fix. Its lessons are written by the same functions."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from fixvote.models.protocol import Completion
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.prompt.edits import edit_between, with_edit
from fixvote.source.bug import Bug
from fixvote.source.tokens import CLOSERS, OPENERS, lex

FENCE, OPENING, MESSAGE = "```", "```diff\n", "Message:"
# In characters. Each token of the prompt slows every later one.
_MESSAGE, _CONTEXT, _TEST, _FAILURE_LINE = 100, 400, 450, 120
_FAILURE_LINES = 4


def taught_prompt(bug: Bug, examples: Sequence[Precedent], *, with_messages: bool) -> Completion:
    """The nearest example is given first, and goes last. A hint stands in for the message."""
    text = ""
    for past in reversed(examples):
        text += question(Bug(past.language, past.buggy))
        text += f"{MESSAGE}{message_line(past.message)}" * with_messages + answer(past) + "\n\n"
    text += question(bug)
    if with_messages or bug.hint:
        text += MESSAGE + (f" {' '.join(bug.hint.split())}\n" if bug.hint else "")
    return Completion(text, FENCE, 2 * _MESSAGE, of_edit=True)


def line_prompt(bug: Bug, above: Sequence[str], gone: Sequence[str], below: Sequence[str]) -> str:
    """It ends within an edit, where the lines come that take the place of those that are `gone`."""
    code = "\n".join([*above, *gone, *below])
    *quoted, _ = edit_between(code, "\n".join([*above, "\0", *below]))
    prompt = taught_prompt(replace(bug, code=code), (), with_messages=False).text
    return prompt + OPENING + "".join(f"{line}\n" for line in quoted)


def read_edit(text: str, bug: Bug) -> tuple[str, str | None]:
    """A reply's message, and the code as its edit leaves it. That is None if the edit does not fit."""
    message, opened, block = text.partition(OPENING)
    shown = in_lines(bug.code, bug.language)
    code = with_edit(shown, f"\n{block}".partition(f"\n{FENCE}")[0].split("\n")[1:]) if opened else None
    return message.strip() or bug.hint, code.replace("\n", "") if code and shown != bug.code else code


def question(bug: Bug) -> str:
    context, test = start_of("\n\n".join(bug.context), _CONTEXT), start_of(bug.test, _TEST)
    failure = "\n".join(line[:_FAILURE_LINE] for line in bug.failure.split("\n")[:_FAILURE_LINES])
    parts = (("", context), ("Test:\n", test), ("Failure:\n", failure))
    known = "".join(f"{label}{part}\n" for label, part in parts if part)
    return f"{known}{FENCE}{bug.language}\n{in_lines(bug.code, bug.language)}\n{FENCE}\n"


def message_line(message: str) -> str:
    return f" {textwrap.shorten(message, _MESSAGE, placeholder='') or 'Fix a bug'}\n"


def answer(past: Precedent) -> str:
    edit = edit_between(*(in_lines(code, past.language) for code in (past.buggy, past.fixed)))
    return OPENING + "".join(f"{line}\n" for line in edit) + FENCE


def in_lines(code: str, language: str) -> str:
    """A function that is on one line, with each statement on its own. Deleting the line breaks undoes it."""
    if "\n" in code:
        return code
    text, done, opened = "", 0, list[str]()
    for token in lex(code, language):
        opened = (
            [*opened, token.text] if token.text in OPENERS else opened[: -(token.text in CLOSERS) or None]
        )
        if token.text in (";", "{", "}") and opened[-1:] == ["{"] and code.startswith(" ", token.end):
            text, done = f"{text}{code[done : token.end]}\n", token.end
    return text + code[done:]


def start_of(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[:characters].rpartition("\n")[0]
