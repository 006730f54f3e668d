"""Whether the failure shows a constant's text word for word."""

import re

from fixvote.runners.failures import Failure
from fixvote.source.targets import Target
from fixvote.source.tokens import lex

QUOTED = "the failure shows its text"
_PHRASE = re.compile(r"\w[\w ,.:-]{4,} [\w ,.:-]{3,}\w")


def is_quoted(target: Target, failure: Failure) -> bool:
    """Text that the test itself holds is what it expects, so the code has that part right."""
    strings = (
        token.text for token in lex(target.function.code, target.file.language) if token.kind == "string"
    )
    phrases = (phrase for text in strings for phrase in _PHRASE.findall(text[:400]))
    return any(phrase in failure.details and phrase not in failure.test_source for phrase in phrases)
