"""How much of each source the adapter is taught."""

import random
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from fixvote.models.embedded.checkpoint import Checkpoint
from lab.teaching import corpus
from lab.teaching.corpus import Fix, chance_of
from lab.teaching.lessons import lesson_of, packs
from lab.teaching.student import Lesson

LAYERS, RANK = 16, 16
# For each source: the most fixes, and how many of them make one lesson.
SHARES = {
    "small.pool": (3500, 9),
    "small.pool-no-messages": (3600, 9),
    "medium.pool": (2100, 6),
    "medium.pool-no-messages": (900, 6),
    "fixjs": (3000, 3),
    "versions": (1500, 2),
    "slips": (2600, 1),
}


def sources(data: Path, library: Path) -> dict[str, list[Fix]]:
    """`library` holds the rows that were made of Python's standard library."""
    return {
        **corpus.modit(data / "modit"),
        "fixjs": corpus.fixjs(data / "fixjs" / "fixes.jsonl.xz"),
        **{name: corpus.standard_library(library / f"{name}.jsonl") for name in ("versions", "slips")},
    }


def lessons_from(name: str, fixes: Sequence[Fix], checkpoint: Checkpoint, most: int) -> list[Lesson]:
    size, fixes = SHARES[name][1], sorted(fixes, key=lambda fix: chance_of(fix.past.id))
    return [lesson_of(pack, checkpoint) for pack in islice(packs(fixes, size), most // size)]


def course(fixes: Mapping[str, Sequence[Fix]], checkpoint: Checkpoint) -> list[Lesson]:
    """All that is taught, in its order."""
    lessons = [
        lesson
        for name, (most, _) in SHARES.items()
        for lesson in lessons_from(
            name, [fix for fix in fixes[name] if not fix.is_held_out], checkpoint, most
        )
    ]
    random.Random(0).shuffle(lessons)
    return lessons
