"""A function with more branches has more ways to be wrong."""

import math
from collections.abc import Iterator, Sequence

from fixvote.locating.clues import Clues
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target
from fixvote.source.tokens import code_tokens

_BRANCHES = frozenset({"if", "elif", "for", "while", "except", "catch", "case", "and", "or", "&&", "||"})


class Branches:
    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        for target in targets:
            tokens = code_tokens(target.function.code, target.file.language)
            yield Score(0.7 * math.log(1 + sum(token in _BRANCHES for token in tokens)))
