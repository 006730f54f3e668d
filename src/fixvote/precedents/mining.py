"""Mining many commits in batches, on all cores."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from fixvote.precedents.history import Clone, isolated_view
from fixvote.precedents.lineage import NOT_IN_CLONE, Mined
from fixvote.precedents.rules import MiningRules
from fixvote.precedents.workers import cores, on_all_cores

_SMALLEST_BATCH, _LARGEST_BATCH = 120, 500  # commits
_FIRST, _CRASHED = "first commit", "crashed the parser"


def is_final(mined: Mined | None, parents: Sequence[str]) -> bool:
    """Whether mining a commit again would change nothing. A fetch may bring missing parents or files."""
    if mined is None:
        return False
    return not parents if mined.skipped == _FIRST else mined.skipped not in (NOT_IN_CLONE, _CRASHED)


def mine(
    clone: Clone, commits: Mapping[str, Sequence[str]], rules: MiningRules
) -> Generator[dict[str, Mined], None, None]:
    """Yield the fixes of each batch as it finishes. `commits` maps each commit to its parents."""
    if firsts := {commit: Mined(_FIRST) for commit, parents in commits.items() if not parents}:
        yield firsts
    rest = [commit for commit in commits if commit not in firsts]
    if not rest:
        return
    batches = list(_batches(rest))
    with (
        isolated_view(clone) as view,
        closing(on_all_cores(partial(mine_batch, view, rules), batches)) as done,
    ):
        for batch, mined in done:
            yield dict.fromkeys(batch, Mined(_CRASHED)) if mined is None else mined


def _batches(commits: list[str]) -> Iterator[list[str]]:
    """Batches start large, since each starts a git process, and shrink so that workers finish together."""
    start = 0
    while start < len(commits):
        size = min(max((len(commits) - start) // (3 * cores()), _SMALLEST_BATCH), _LARGEST_BATCH)
        yield commits[start : start + size]
        start += size


def mine_batch(view: Path, rules: MiningRules, hashes: Sequence[str]) -> dict[str, Mined]:
    from fixvote.precedents.fixes import read_fixes  # only the workers need the parsers

    return read_fixes(view, rules, hashes)
