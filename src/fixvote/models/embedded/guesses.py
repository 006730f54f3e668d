"""Guessing how a whole reply goes on, from the draft and from what all the replies have written so far.

Samples repeat each other's messages and edits, and one that rambles repeats itself.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

_CONTEXT = 8
_SMOOTHING = 2  # counts added for unseen tokens after a context of one token; a longer context gets fewer
_LONGEST = 48


class Guesser:
    def __init__(self, draft: Sequence[int]) -> None:
        self._following: defaultdict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for place, token in enumerate(draft):
            self.learn(draft[:place], token)

    def learn(self, before: Sequence[int], token: int) -> None:
        context = tuple(before[-_CONTEXT:])
        for start in range(len(context)):
            self._following[context[start:]][token] += 1

    def guess(self, before: Sequence[int], worth: float) -> list[int]:
        """Guess while the tokens are likely enough: a wrong one wastes work, a right one saves passes.

        `worth` is what it saves, in tokens, if this reply needs one pass fewer.
        """
        context, chance, needed = tuple(before[-_CONTEXT:]), 1.0, 1 / (1 + worth)
        tokens: list[int] = []
        while len(tokens) < _LONGEST:
            endings = (context[start:] for start in range(len(context)))
            known = next(filter(self._following.__contains__, endings), None)
            if known is None:
                break
            counts = self._following[known]
            [(token, count)] = counts.most_common(1)
            chance *= count / (counts.total() + _SMOOTHING / len(known))
            if chance < needed:
                break
            tokens.append(token)
            context = (*context, token)[-_CONTEXT:]
        return tokens
