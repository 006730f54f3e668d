"""Telling a slip of the fingers from another word."""

from collections.abc import Iterable

from fixvote.source.matching import common_ends

_SHORTEST = 3


def is_misspelling(written: str, meant: str) -> bool:
    """One letter added, lost or changed, two neighbours swapped, or only case and underscores differ."""
    if written == meant or max(len(written), len(meant)) < _SHORTEST:
        return False
    head, tail = common_ends(written, meant)
    a, b = written[head : len(written) - tail], meant[head : len(meant) - tail]
    is_slip = max(len(a), len(b)) == 1 or (len(a) == 2 and a == b[::-1])
    return is_slip or written.lower().replace("_", "") == meant.lower().replace("_", "")


def spellings(written: str, words: Iterable[str]) -> list[str]:
    """The words that may have been meant, in their order."""
    return [word for word in dict.fromkeys(words) if is_misspelling(written, word)]
