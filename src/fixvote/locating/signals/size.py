"""A longer constant has more ways to be wrong."""

import math
from collections.abc import Iterator, Sequence

from fixvote.locating.clues import Clues
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target
from fixvote.source.tokens import code_tokens


class Size:
    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        for target in targets:
            yield Score(0.5 * math.log(len(code_tokens(target.function.code, target.file.language))))
