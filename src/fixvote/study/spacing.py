"""Datasets such as MODIT hold a function on one line, with a space between tokens.

A model has read little code like that: it takes more tokens, and the model predicts it less well.
"""

from fixvote.source.matching import matches
from fixvote.source.tokens import code_tokens, lex

_TIGHT_BEFORE = frozenset([".", ",", ";", ")", "]", "[", "++", "--"])
_TIGHT_AFTER = frozenset(["(", "[", ".", "@", "!", "~"])
_NOT_CALLED = frozenset(["if", "for", "while", "switch", "catch", "return", "synchronized"])


def is_tokenised(code: str, language: str) -> bool:
    openers = [token for token in lex(code, language) if token.text == "("]
    return "\n" not in code and bool(openers) and all(code[: token.start].endswith(" ") for token in openers)


def as_people_write(code: str, language: str) -> str:
    """The same tokens with the usual spacing, if they are spaced out."""
    if not is_tokenised(code, language):
        return code
    text, before, depth = "", "(", 0
    for word in (token.text for token in lex(code, language)):
        opens_types = word == "<" and before[0].isupper() and not before.isupper()
        is_call = word == "(" and before.isidentifier() and before not in _NOT_CALLED
        in_types = depth and (before == "<" or word[0] == ">")
        tight = opens_types or is_call or in_types or word in _TIGHT_BEFORE or before in _TIGHT_AFTER
        depth = max(depth + opens_types - (len(word) if set(word) == {">"} else 0), 0)
        text, before = text + " " * (not tight) + word, word
    return text if code_tokens(text, language) == code_tokens(code, language) else code


def spaced_like(original: str, code: str, language: str) -> str:
    """`code` in the spacing of a tokenised `original`, so that an answer reads like the dataset."""
    if not is_tokenised(original, language):
        return code
    old, new = lex(original, language), lex(code, language)
    words = [token.text for token in new]
    for start, place, size in reversed(matches([token.text for token in old], words)):
        words[place : place + size] = [original[old[start].start : old[start + size - 1].end]]
    text = " ".join(words)
    return text if code_tokens(text, language) == code_tokens(code, language) else code
