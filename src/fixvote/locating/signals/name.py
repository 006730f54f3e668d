"""A function is more suspect if its name shares rare words with the failing test's name."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fixvote.locating.clues import Clues
from fixvote.locating.signals.measures import rarity_in, title_words, words_in
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target


@dataclass(frozen=True)
class NamedLikeTest:
    weight: float

    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        titles = title_words(clues.failure) - {"test"}
        names = [words_in(re.sub(r"__\w+__", "", target.function.name)) for target in targets]
        rarity = rarity_in(names)
        for name in names:
            shared = math.fsum(rarity[word] for word in name & titles)
            yield Score(self.weight * shared, "named like the failing test" if shared else "")
