"""From fixes to lessons: text as the model will be prompted, with a loss on what it is to write."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.precedents.search import Pool
from fixvote.proposals.prompt.messages import is_uninformative
from fixvote.proposals.prompt.taught import MESSAGE, answer, message_line, question
from fixvote.source.matching import common_ends
from fixvote.study.leakage import Guard
from lab.teaching.corpus import Fix, chance_of
from lab.teaching.student import Lesson

MESSAGE_WEIGHT = 0.1  # a message is far harder to foresee than a fix, and matters less
# The model must not learn to write people's names, addresses or the numbers of issues.
_PERSONAL = re.compile(r"[#@/]|\d\d|^Merge|\b(?:by|thanks)\b", re.I)
_MOST_LINES = 18


def packs(fixes: Sequence[Fix], size: int) -> Iterator[list[Fix]]:
    """Each fix once, after the nearest to it that was left, so that each is a precedent for the next.

    As in a study, no fix is shown with one that gives it away.
    """
    left = {fix.past.id: fix for fix in fixes}
    pool, guard = Pool(fix.past for fix in fixes), Guard(fix.past for fix in fixes)
    while left:
        pack, barred = [left.pop(next(iter(left)))], set()
        while len(pack) < size:
            last = pack[-1].past
            barred |= {past.id for past in guard.barred(last)}
            hits = pool.nearest(last.buggy, last.language, 1, lambda p: p.id in left and p.id not in barred)  # noqa: B023
            if not hits:
                break
            pack.append(left.pop(hits[0].precedent.id))
        yield pack[::-1]


def lesson_of(pack: Sequence[Fix], checkpoint: Checkpoint) -> Lesson:
    parts: list[tuple[str, float]] = []
    for fix in map(near_its_change, pack):
        parts.append((question(fix.bug), 0))
        if fix.past.message:
            line = message_line(fix.past.message)
            is_worth_writing = not (is_uninformative(line) or _PERSONAL.search(line))
            parts += [(MESSAGE, 0), (line, MESSAGE_WEIGHT * is_worth_writing)]
        parts += [(answer(fix.past), 1), ("\n\n", 0)]
    text = "".join(part for part, _ in parts)
    weights = [weight for part, weight in parts for _ in part]
    return Lesson(checkpoint.encode(text), [weights[start] for start, _ in checkpoint.offsets(text)])


def near_its_change(fix: Fix) -> Fix:
    """Of a long function, its first line and a run of lines that has the change at any place in it."""
    old, new = fix.past.buggy.split("\n"), fix.past.fixed.split("\n")
    head, tail = common_ends(old, new)
    lowest, highest = max(len(old) - tail - _MOST_LINES, 1), max(min(head - 1, len(old) - _MOST_LINES), 1)
    first = random.Random(chance_of(fix.past.id)).randint(min(lowest, highest), highest)
    dropped = min(max(len(old) - first - _MOST_LINES, 0), tail)
    buggy, fixed = ("\n".join([*lines[:1], *lines[first : len(lines) - dropped]]) for lines in (old, new))
    return replace(fix, past=replace(fix.past, buggy=buggy, fixed=fixed))
