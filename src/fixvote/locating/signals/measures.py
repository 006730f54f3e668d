"""The arithmetic that several signals share."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from fixvote.locating.clues import Clues
from fixvote.runners.failures import Failure
from fixvote.source.targets import Target
from fixvote.source.tokens import WORD_IN_NAME


def reliance(target: Target, clues: Clues) -> int:
    """Stacks and calls count for more where coverage says nothing."""
    return 1 if target in clues.coverage.functions else 3


def mean_reciprocal_rank(target: Target, rankings: Sequence[Sequence[Target]]) -> float:
    """1 for a target that is first in every ranking, and 0 for one that is in none."""
    return sum(1 / (1 + ranking.index(target)) / len(rankings) for ranking in rankings if target in ranking)


def words_in(text: str) -> set[str]:
    return {re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word.lower()) for word in WORD_IN_NAME.findall(text)}


def title_words(failure: Failure) -> set[str]:
    """The words in the names of the failing tests, without their files and parameters."""
    return words_in(" ".join(re.sub(r"^\S*?(?:::| > )|\[.*", "", test) for test in failure.failing[:20]))


def rarity_in(documents: Sequence[set[str]]) -> dict[str, float]:
    """The inverse document frequency of each word."""
    counts = Counter(word for document in documents for word in document)
    return {word: math.log(1 + len(documents) / count) for word, count in counts.items()}
