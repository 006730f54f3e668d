"""Code is more suspect if the failure shows one of its strings word for word, and the test does not."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fixvote.locating.clues import Clues
from fixvote.locating.signals.protocol import Score
from fixvote.source.targets import Target
from fixvote.source.tokens import Token, lex
from fixvote.testing.failures import Failure

QUOTED = "the failure shows a string of it"
_WEIGHT = 2.0
_PHRASE = re.compile(r"\w[\w ,.:-]{4,} [\w ,.:-]{3,}\w")


class QuotedByFailure:
    def scores(self, targets: Sequence[Target], clues: Clues) -> Iterator[Score]:
        for target in targets:
            is_shown = is_quoted(lex(target.function.code, target.file.language), clues.failure)
            yield Score(_WEIGHT, QUOTED) if is_shown else Score(0)


def is_quoted(tokens: Iterable[Token], failure: Failure) -> bool:
    """Text that the test itself holds is what it expects, so the code has that part right."""
    phrases = (p for token in tokens if token.kind == "string" for p in _PHRASE.findall(token.text[:400]))
    return any(phrase in failure.details and phrase not in failure.test_source for phrase in phrases)
