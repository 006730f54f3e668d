"""Narrowing the user's change to the hunks, and then the tokens, that cause the failure."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from fixvote.errors import BadInput
from fixvote.runners.verdict import Verdict
from fixvote.source.edits import Edit, edits_of, lines_of
from fixvote.source.files import SourceFile, decode_source
from fixvote.source.matching import line_diff
from fixvote.source.patch import changes_of
from fixvote.source.snapshot import is_sound

TRIED_ALONE_FIRST = 3
_MOST_TOKENS_ALONE = 12
Undo = tuple[Edit, ...]  # the edits that take back one piece of the user's change

_TOKEN = re.compile(r"""\w+|\s+|[-+*/%<>=!&|^]+|.""", re.DOTALL)


@dataclass(frozen=True)
class Culprit:
    edits: tuple[Edit, ...]  # the least that was found to mend failing tests, when taken back
    verdict: Verdict

    @property
    def explains_most(self) -> bool:
        """Taking back sound work can mend the odd test by chance."""
        return len(self.verdict.mended) >= len(set(self.verdict.failing) - set(self.verdict.broken))


def narrow(
    hunks: Sequence[Undo],
    functions: Iterable[Sequence[Sequence[Undo]]],
    run: Callable[[Sequence[Edit]], Verdict],
    has_time: Callable[[], bool],
) -> Culprit | None:
    """`hunks` come likeliest first. None if taking back no part of them mends a test.

    `functions` has the same hunks by function, since a few lines of one seldom work without the others:
    first for the functions that are likely to hold the slip, and then for all.
    """
    verdicts: dict[frozenset[Undo], Verdict] = {}
    best: Sequence[Undo] = ()
    verdict = Verdict("failed")

    def improves(pieces: Sequence[Undo]) -> bool:
        """Keeps the pieces if they do better than the best so far, or as well with less."""
        nonlocal best, verdict
        edits, key = [edit for piece in pieces for edit in piece], frozenset(pieces)
        if key not in verdicts:
            if not has_time() or not still_parses(edits):
                return False
            verdicts[key] = run(edits)
        new, old = _merit(verdicts[key]), _merit(verdict)
        if is_better := new > old or (new == old and len(edits) < sum(map(len, best))):
            best, verdict = pieces, verdicts[key]
        return is_better

    def shrink() -> None:
        """Delta debugging: leave out halves, then quarters, and so on down to single pieces."""
        size = len(best) // 2
        while size and has_time():
            starts = reversed(range(0, len(best), size))
            rests = ([*best[:start], *best[start + size :]] for start in starts)
            size = min(size, len(best) // 2) if any(map(improves, filter(None, rests))) else size // 2

    alone = [[[hunk]] for hunk in hunks]
    # New tests may need a part of the change just to load, so taking back all of it can show nothing.
    for groups in chain(alone[:TRIED_ALONE_FIRST], functions, alone[TRIED_ALONE_FIRST:]):
        joined = {tuple(chain.from_iterable(group)): group for group in groups}
        if joined and improves(list(joined)):
            shrink()
            best = [hunk for piece in best for hunk in joined[piece]]
            shrink()
        if verdict.outcome == "passed" or not has_time():
            break
    best = [token for hunk in best for token in _tokens_of(hunk)]
    shrink()
    # The tokens of a rename work only all together, so none of them can be left out alone.
    for token in best if len(best) <= _MOST_TOKENS_ALONE else ():
        improves([token])
    return Culprit(tuple(edit for piece in best for edit in piece), verdict) if best else None


def _merit(verdict: Verdict) -> tuple[bool, int, int]:
    if verdict.outcome == "passed":
        return True, 0, 0
    return False, len(verdict.mended), -len(verdict.broken) if verdict.mended else 0


def still_parses(edits: Sequence[Edit]) -> bool:
    try:
        return all(
            is_sound(decode_source(c.after, c.path)) or not is_sound(decode_source(c.before, c.path))
            for c in changes_of(edits)
        )
    except BadInput:
        return False


def hunks_of(file: SourceFile, earlier: str) -> list[Undo]:
    """Each changed line is its own hunk, so that a slip is told from the new lines next to it.

    Lines that were moved are one hunk with the place that they left.
    """
    pieces: list[Undo] = []
    half_moves: dict[tuple[bool, str], int] = {}  # by whether the lines are here now, and their text
    for edit in edits_of(file, lines_of(file.text), lines_of(earlier), compare=line_diff):
        here = file.text[edit.start : edit.end]
        if not (moved := "".join((here + edit.text).split())):
            continue
        if not (here and edit.text) and (other := half_moves.pop((bool(here), moved), None)) is not None:
            pieces[other] += (edit,)
        else:
            half_moves[not here, moved] = len(pieces)
            pieces.append((edit,))
    return pieces


def anchored(edit: Edit) -> Edit:
    """The same edit, but lines that are added at the end of a block belong to the line above them."""
    text, start, added = edit.file.text, edit.start, edit.text
    end = "\r\n" if added.endswith("\r\n") else "\n"
    if start != edit.end or not (added.endswith(end) and text.endswith(end, 0, start)):
        return edit
    margin = added[: len(added) - len(added.lstrip(" \t"))]
    if text.startswith(margin, start):
        return edit
    return Edit(edit.file, start - len(end), start - len(end), end + added.removesuffix(end))


def _tokens_of(hunk: Undo) -> list[Undo]:
    """The hunk's runs of changed tokens."""
    if len(hunk) > 1:
        return [hunk]
    (edit,) = hunk
    new, old = _TOKEN.findall(edit.file.text[edit.start : edit.end]), _TOKEN.findall(edit.text)
    return [(part,) for part in edits_of(edit.file, new, old, start=edit.start)]
