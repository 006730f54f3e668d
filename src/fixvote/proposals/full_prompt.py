"""The prompt of a bug that has a briefing. Its room goes to the bug first, and to precedents last."""

import difflib
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from fixvote.models.protocol import Message
from fixvote.precedents.precedent import Hit
from fixvote.proposals.excerpts import Excerpt, excerpt_of, other_excerpts, suspect_excerpts, test_excerpts
from fixvote.proposals.prompt import Prompt, attempt_text, estimate_tokens, fenced
from fixvote.source.briefing import Briefing
from fixvote.source.bug import Bug
from fixvote.source.targets import Target

_BUDGET = 8_000
_SYSTEM = """\
You fix bugs. Reply with a commit message that says what is wrong, then each definition that you change or \
add, whole, in a fenced block under a line with its path::Name. Put new imports at the top of the block. \
You may change any function or constant that is shown whole, and add functions, methods and classes. \
Mend the cause with the smallest change. You cannot change tests or create files."""
_MAY_ASK = 'To read other definitions first, reply only with lines such as "SHOW Class.method".'
_LEAST_ROOM = 1_500  # beside a long function, unless the user set the budget
_LARGEST_SHARE = 1.5  # one lesser excerpt may take two thirds of the room that is left
_PRECEDENT_SHARE = 8
_MESSAGE_LENGTH = 200
_MOST_WITH_VALUES = 8


def build_full_prompt(bug: Bug, briefing: Briefing, near: Sequence[Hit], budget: int | None) -> Prompt:
    """What later rounds add comes last, so that a provider's cache holds all that comes before."""
    noun = "statement" if briefing.target.function.is_statement else "function"
    name = briefing.definitions.spell(briefing.target)
    failure = "The failure:\n" + fenced(briefing.failure)
    question = [
        f"The bug may be in {name}. If it is elsewhere, fix it there.\n"
        f"Fix the bug in this {noun}:\n{fenced(bug.code, bug.language)}",
        *([f"Hint: {bug.hint}"] if bug.hint else []),
    ]
    fixed = estimate_tokens("\n".join([_SYSTEM, _MAY_ASK, failure, *question]))
    total = budget or max(_BUDGET, fixed + _LEAST_ROOM)
    room = _Room(total - fixed, briefing)

    kept = room.take(_titled("This partial fix is in place already:", briefing.kept, "diff"))
    tests = room.excerpts(test_excerpts(briefing))
    # A script or a callback is no definition, and a huge test does not fit. Its failing part is known.
    if not (briefing.tests and briefing.tests[0] in room.shown):
        tests[:0] = room.take(_titled("This test fails:", bug.test, bug.language))
    code = room.excerpts(suspect_excerpts(briefing))
    values = room.take(_titled("Values in the failing test:", "\n".join(_values(briefing))))
    edit = _diff(bug.before, bug.code) if bug.before else ""
    recent = room.take(
        _titled("It worked before this recent edit. Keep what the edit was meant to add:", edit, "diff")
    )
    spare = _Room(min(room.left, total // _PRECEDENT_SHARE), briefing)
    past = {hit: texts[0] for hit in near if (texts := spare.take(_precedent(hit)))}
    room.left -= sum(map(estimate_tokens, past.values()))
    code += room.excerpts(other_excerpts(briefing), share=_LARGEST_SHARE)

    first = [failure, *kept, *tests, *values, *code, *past.values(), *question, *recent]
    room.left = total if bug.requests else total // 2  # what was asked for may be a long table
    later = _later_rounds(bug, briefing, room)
    messages = (Message("system", f"{_SYSTEM} {_MAY_ASK}"), Message("user", "\n\n".join([*first, *later])))
    return Prompt(messages, tuple(past), tuple(room.shown))


def _later_rounds(bug: Bug, briefing: Briefing, room: "_Room") -> list[str]:
    texts = []
    for name in bug.requests:
        found = briefing.requested(name)
        shown = room.excerpts(excerpt_of(briefing, target) for target in found)
        is_above = any(map(room.shows, found))
        why = "is shown above" if is_above else "is too long to show" if found else "is not in the project"
        texts += shown or [f"{name} {why}."]
    for attempt in bug.attempts:
        texts += room.take(attempt_text(attempt, bug.language))
    # A broken test explains what the code must go on doing.
    for test in dict.fromkeys(test for attempt in bug.attempts for test in attempt.broken[:1]):
        found = briefing.requested(test.partition("[")[0])
        texts += room.excerpts(excerpt_of(briefing, target) for target in found)
    return texts + ["Ask to see more only if you cannot fix the bug without it."] * bool(bug.requests)


class _Room:
    """Hands out tokens."""

    def __init__(self, tokens: int, briefing: Briefing) -> None:
        self.left, self.shown = tokens, [briefing.target]
        self._mended = briefing.mended
        self._headings: set[str] = set()

    def shows(self, target: Target) -> bool:
        start, end = target.function.start, target.function.end
        return any(
            t.overlaps(target) and t.function.start <= start and end <= t.function.end for t in self.shown
        )

    def take(self, text: str, share: float = 1) -> list[str]:
        """The text, if it fits in that share of the room."""
        # No token is longer than this, so a huge text is refused without counting.
        if not text or len(text) > 40 * self.left or (cost := estimate_tokens(text)) * share > self.left:
            return []
        self.left -= cost
        return [text]

    def excerpts(self, excerpts: Iterable[Excerpt], share: float = 1) -> list[str]:
        texts = []
        for excerpt in excerpts:
            whole = excerpt.whole
            # The partial fix has changed the mended code, so the user's version of it would mislead.
            is_stale = whole and any(map(whole.overlaps, self._mended))
            if is_stale or (self.shows(whole) if whole else excerpt.heading in self._headings):
                continue
            if taken := self.take(_titled(excerpt.heading, excerpt.text, excerpt.language), share):
                texts += taken
                self.shown += [whole] if whole else []
                self._headings.add(excerpt.heading)
        return texts


def _titled(title: str, text: str, language: str = "") -> str:
    return f"{title}\n{fenced(text, language)}" if text else ""


def _values(briefing: Briefing) -> Iterator[str]:
    ran = briefing.ran()
    wanted = dict.fromkeys(chain(briefing.tests[:1], [briefing.target], briefing.suspects))
    with_values = [ran[target].values for target in wanted if target in ran and ran[target].values]
    for place, values in enumerate(with_values[:_MOST_WITH_VALUES]):
        # The last call is the likeliest to have failed.
        yield from values if place < _MOST_WITH_VALUES // 2 else values[-1:]


def _precedent(hit: Hit) -> str:
    past = hit.precedent
    message = textwrap.shorten(past.message, _MESSAGE_LENGTH, placeholder=" ...")
    return _titled(f"A past fix to similar code: {message}", _diff(past.buggy, past.fixed), "diff")


def _diff(before: str, after: str) -> str:
    return "\n".join(list(difflib.unified_diff(before.split("\n"), after.split("\n"), n=2, lineterm=""))[3:])
