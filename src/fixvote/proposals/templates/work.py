"""What the user has just written, which tells a slip from the code around it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Work:
    new_words: frozenset[str]  # that the changed files did not have before
    earlier: str  # the function's file as it was; code often moves within it

    @staticmethod
    def between(versions: Iterable[tuple[str, str]], earlier: str) -> "Work":
        """From each changed file's text, as it was and as it is."""
        new = (set(_WORD.findall(now)).difference(_WORD.findall(was)) for was, now in versions)
        return Work(frozenset().union(*new), earlier)
