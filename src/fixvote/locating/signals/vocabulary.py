"""Code is more suspect if it shares rare words with the failing test and its output."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fixvote.locating.clues import Clues
from fixvote.locating.signals.measures import rarity_in, title_words, words_in
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target

_CLEAR_LIKENESS = 5.0  # a word or two in common is a weak sign, even if no function has more


@dataclass(frozen=True)
class SharesWords:
    weight: float

    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterable[Score]:
        titles = title_words(clues.failure)
        query = titles | words_in(f"{clues.failure.test_source} {clues.failure.output}")
        vocabularies = [words_in(f"{target.function.name} {target.function.code}") for target in targets]
        rarity = rarity_in(vocabularies)

        def likeness(words: set[str]) -> float:
            shared = math.fsum(rarity[word] ** 2 * (2 if word in titles else 1) for word in words & query)
            return shared / (math.hypot(*(rarity[word] for word in sorted(words))) or 1)

        likenesses = list(map(likeness, vocabularies))
        best = max([_CLEAR_LIKENESS, *likenesses])
        return [Score(self.weight * value / best) for value in likenesses]
