"""Having a model rewrite commit messages that say nothing, such as "fix bug", from the fix's diff."""

import difflib
import hashlib
import json
import re
from contextlib import suppress
from dataclasses import astuple, replace

from fixvote.errors import PromptTooLong
from fixvote.models.protocol import Message, Model, Request
from fixvote.models.usage import Usage
from fixvote.precedents.precedent import Precedent
from fixvote.proposals.prompt import fenced
from fixvote.proposals.prompt.masks import masked_messages
from fixvote.support.secrets import Secrets
from fixvote.support.storage import cache_folder, write_atomically

_VERSION = 1
_MAX_TOKENS = 64
_MAX_DIFF_LINES = 40
_TELLING_WORDS = 2
_EMPTY_WORD = re.compile(
    r"(?:bug|hot|quick)?fix(?:e[sd]|ing)?|(?:re)?solv(?:e[sd]?|ing)|clos(?:e[sd]?|ing)|(?:updat|chang)(?:e[sd]?|ing)"
    r"|correct(?:ed|ions?|s)?|repair(?:ed|s)?|(?:bug|issue|error|problem|mistake|thing|commit|test|patch)s?"
    r"|minor|major|small|little|tiny|big|simple|stupid|silly|quick|some|few|more|another|other|various|several"
    r"|couple|many|all|last|again|stuff|code|wip|misc|oops|the|an|and|of|in|on|to|for|with|this|that|it|is|was"
)
_INSTRUCTION = "You write commit messages. Reply with one sentence that says what the diff fixes."
# A small model needs to be shown the form.
_SHOWN = (
    (
        " def last(items):\n-    return items[len(items)]\n+    return items[len(items) - 1]",
        "Fix an index that was one past the end of the list in last",
    ),
    (
        " void close() {\n+    if (socket == null) return;\n     socket.close();",
        "Return early from close when the socket is null",
    ),
)


def is_uninformative(message: str) -> bool:
    """Whether fewer than two of its words could not stand in the message of any fix."""
    # Scripts without spaces, such as Chinese, say about a word in two characters.
    words = re.findall(r"[\u3040-\u9fff]{1,2}|[^\W\d_]{2,}", message.lower())
    return sum(not _EMPTY_WORD.fullmatch(word) for word in words) < _TELLING_WORDS


def with_better_message(
    past: Precedent, model: Model, secrets: Secrets | None = None
) -> tuple[Precedent, Usage]:
    """The precedent as it is, or with a message that the model wrote and that is marked as such.

    `secrets` are given for a service, and for no other model.
    """
    if past.message_by or not is_uninformative(past.message):
        return past, Usage()
    turns = [Message("system", _INSTRUCTION)]
    for diff, answer in _SHOWN:
        turns += [Message("user", fenced(diff, "diff")), Message("assistant", answer)]
    turns.append(Message("user", fenced(_diff(past), "diff")))
    if secrets:
        masked, _ = masked_messages(turns, secrets.with_those_in([past.buggy, past.fixed]))
        # The sample cache keeps a service's replies, and tells apart servers that give their models one name.
        message, usage = _ask(model, masked)
    else:
        message, usage = _ask_once(model, tuple(turns))
    if is_uninformative(message):
        return past, usage
    return replace(past, message=message, message_by=model.name), usage


def _ask_once(model: Model, turns: tuple[Message, ...]) -> tuple[str, Usage]:
    name = hashlib.sha256(json.dumps([model.name, list(map(astuple, turns))]).encode()).hexdigest()
    with suppress(OSError, ValueError):
        return str(json.loads((cache_folder("messages", f"v{_VERSION}") / name).read_bytes())), Usage()
    message, usage = _ask(model, turns)
    # A cache that cannot be written only costs time.
    with suppress(OSError):
        write_atomically(cache_folder("messages", f"v{_VERSION}") / name, json.dumps(message).encode())
    return message, usage


def _ask(model: Model, turns: tuple[Message, ...]) -> tuple[str, Usage]:
    try:
        # Greedy, so that every seed, bug and machine sees the same message.
        (reply,) = model.sample(Request(turns, (0,), 0, 0.0, _MAX_TOKENS))
    except PromptTooLong:
        return "", Usage()
    if reply.finish not in ("stop", "length"):
        return "", reply.usage
    return _first_line(reply.text, cut_off=reply.finish == "length"), reply.usage


def _first_line(text: str, *, cut_off: bool) -> str:
    """The sentence asked for, or "" if the reply is code, reasoning or unfinished."""
    line, end, _ = text.rpartition("</think>")[2].lstrip().partition("\n")
    if cut_off and not end:
        line = line.rpartition(". ")[0]
    return "" if line.startswith(("```", "<think>")) else line.strip().strip('"')


def _diff(past: Precedent) -> str:
    # Datasets may hold a function on one line, whose diff would be the whole of it twice.
    before, after = (
        code.split("\n") if "\n" in code else re.split(r"(?<=[;{}]) ", code)
        for code in (past.buggy, past.fixed)
    )
    lines = [line for line in difflib.unified_diff(before, after, n=2, lineterm="") if line[:2] != "@@"][2:]
    signature = [] if lines and lines[0][1:] == before[0] else [f" {before[0]}"]
    return "\n".join([*signature, *lines][:_MAX_DIFF_LINES])
