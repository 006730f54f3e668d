"""The fixes that the model is taught, and those that are held out to judge it."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fixvote.precedents.datasets import read_dataset, read_rows
from fixvote.precedents.precedent import Precedent
from fixvote.precedents.search import Pool
from fixvote.source.bug import Bug
from fixvote.source.matching import diff, shared
from fixvote.study.leakage import Guard
from fixvote.study.scoring import is_scored, tokens_of
from fixvote.study.spacing import as_people_write

_NEIGHBOURS, _ALIKE = 5, 0.8  # a near copy has this share of its tokens in common with a scored bug
# A longer fix is never guessed, and its loss would drown that of the others.
_MOST_NEW_TOKENS = 20
_HELD_OUT = 0.04  # of the groups
_WITH_MESSAGE = 1 / 3
_NOUNS = {"too simple": "missing case", "off by one": "wrong bound", "swapped": "wrong order"}


@dataclass(frozen=True)
class Fix:
    past: Precedent
    group: str  # a commit or a module, which is held out as a whole
    test: str = ""
    failure: str = ""

    @property
    def bug(self) -> Bug:
        return Bug(self.past.language, self.past.buggy, test=self.test, failure=self.failure)

    @property
    def is_held_out(self) -> bool:
        return chance_of(self.group) < _HELD_OUT


def chance_of(text: str) -> float:
    """A number from 0 to 1 that is the same on every machine."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4]) / 2**32


def modit(folder: Path) -> dict[str, list[Fix]]:
    """The pools by their files' names, without what gives away a bug of either size or nearly copies it."""
    pools = {path.stem: read_dataset(path) for path in sorted(folder.glob("*.pool*.jsonl"))}
    bugs = [bug for path in sorted(folder.glob("*.bugs.jsonl")) for bug in read_dataset(path)]
    barred = {past.id for past in giveaways([past for pool in pools.values() for past in pool], bugs)}
    return {
        name: [Fix(_spaced(past), past.message or past.id) for past in _short(pool) if past.id not in barred]
        for name, pool in pools.items()
    }


def fixjs(path: Path) -> list[Fix]:
    return [Fix(past, past.id.partition("_")[0]) for past in _short(read_dataset(path))]


def standard_library(path: Path) -> list[Fix]:
    rows = {row["id"]: row for _, row in read_rows(path)}
    return [
        Fix(_with_message(past, row), row["group"], row.get("test", ""), row.get("failure", ""))
        for past in _short(read_dataset(path))
        if (row := rows[past.id])
    ]


def _with_message(past: Precedent, row: Mapping[str, str]) -> Precedent:
    """Some slips say what kind they are, or no lesson would have both a failure and a message."""
    if "failure" not in row or chance_of(past.buggy) > _WITH_MESSAGE:
        return past
    name = past.buggy.partition("def ")[2].partition("(")[0]
    return replace(past, message=f"Fix a {_NOUNS.get(row['kind'], row['kind'])} in {name}")


def giveaways(precedents: Sequence[Precedent], bugs: Iterable[Precedent]) -> Iterator[Precedent]:
    guard, pool = Guard(precedents), Pool(precedents)
    for bug in bugs:
        yield from guard.barred(bug)
        for hit in pool.nearest(bug.buggy, bug.language, _NEIGHBOURS):
            past = hit.precedent
            pairs = ((own, other) for own in (bug.buggy, bug.fixed) for other in (past.buggy, past.fixed))
            if any(_are_alike(*(tokens_of(code, bug.language) for code in pair)) for pair in pairs):
                yield past


def _are_alike(a: Sequence[str], b: Sequence[str]) -> bool:
    return 2 * shared(a, b) >= _ALIKE * (len(a) + len(b))


def _short(precedents: Iterable[Precedent]) -> Iterator[Precedent]:
    for past in filter(is_scored, precedents):
        changes = diff(tokens_of(past.buggy, past.language), tokens_of(past.fixed, past.language))
        if sum(len(change.new) for change in changes) <= _MOST_NEW_TOKENS:
            yield past


def _spaced(past: Precedent) -> Precedent:
    buggy, fixed = (as_people_write(code, past.language) for code in (past.buggy, past.fixed))
    return replace(past, buggy=buggy, fixed=fixed)
