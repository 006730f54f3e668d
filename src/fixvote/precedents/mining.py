"""Mining many commits: in batches, on all cores."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from fixvote.precedents.history import Clone, borrowed_objects
from fixvote.precedents.lineage import NOT_IN_CLONE, Mined
from fixvote.precedents.rules import MiningRules
from fixvote.precedents.workers import on_all_cores

_BATCH = 120  # commits
_FIRST, _CRASHED = "first commit", "crashed the parser"


def is_settled(mined: Mined | None, parents: Sequence[str]) -> bool:
    """Whether mining a commit again would give the same. A fetch may have brought its parents or files."""
    if mined is None:
        return False
    return not parents if mined.skipped == _FIRST else mined.skipped not in (NOT_IN_CLONE, _CRASHED)


def mine(
    clone: Clone, commits: Mapping[str, Sequence[str]], rules: MiningRules
) -> Generator[dict[str, Mined], None, None]:
    """What each of `commits`, given with its parents, holds; in batches, as they are finished."""
    if firsts := {commit: Mined(_FIRST) for commit, parents in commits.items() if not parents}:
        yield firsts
    rest = [commit for commit in commits if commit not in firsts]
    if not rest:
        return
    batches = [rest[start : start + _BATCH] for start in range(0, len(rest), _BATCH)]
    with (
        borrowed_objects(clone) as view,
        closing(on_all_cores(partial(mine_batch, view, rules), batches)) as done,
    ):
        for batch, mined in done:
            yield dict.fromkeys(batch, Mined(_CRASHED)) if mined is None else mined


def mine_batch(view: Path, rules: MiningRules, hashes: Sequence[str]) -> dict[str, Mined]:
    from fixvote.precedents.fixes import read_fixes  # only the workers need the parsers

    return read_fixes(view, rules, hashes)
