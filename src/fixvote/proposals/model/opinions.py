"""How much likelier the embedded model finds each of some edits than the code as it is."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from fixvote.errors import ModelFailed, PromptTooLong
from fixvote.models.protocol import Message, Scorer
from fixvote.proposals.prompt import fenced
from fixvote.source.bug import Bug
from fixvote.support.background import Background

# These put an opinion on the scale of a template's score. They were measured on real fixes.
_PER_NAT = 0.5
_PER_CHARACTER = 0.2  # every token costs nats, which alone would favour edits that delete
_MOST_CREDITED = 40
_MOST_CHARACTERS, _TEST_CHARACTERS = 12_000, 600


class Weigher:
    """The model is not shown the buggy code, since it would then favour whatever copies it."""

    def __init__(self, model: Scorer, is_at_hand: Callable[[], bool]) -> None:
        self._model, self._is_at_hand, self._has_failed = model, is_at_hand, False

    @cached_property
    def _was_at_hand(self) -> bool:
        return self._is_at_hand()

    @property
    def is_ready(self) -> bool:
        """A better order is not worth a download."""
        return self._was_at_hand and not self._has_failed

    def opinions(self, bug: Bug, codes: Sequence[str], deadline: float) -> list[float]:
        """All are 0 if the model cannot weigh them. A proposer that needs it reports why it failed."""
        if self.is_ready and len(bug.code) <= _MOST_CHARACTERS:
            try:
                return list(Background(self._opinions(bug, codes), deadline, daemon=False))
            except PromptTooLong:
                pass
            except ModelFailed:
                self._has_failed = True
        return [0.0] * len(codes)

    def _opinions(self, bug: Bug, codes: Sequence[str]) -> Iterator[float]:
        test = fenced(bug.test[:_TEST_CHARACTERS], bug.language)
        request = Message("user", f"Write {bug.language} code that passes this test.\n\n{test}")
        texts = [fenced(code, bug.language) for code in (bug.code, *codes)]
        unchanged, *scores = self._model.score([request], texts, texts[0])
        for code, score in zip(codes, scores, strict=True):
            growth = max(-_MOST_CREDITED, min(len(code) - len(bug.code), _MOST_CREDITED))
            yield _PER_NAT * (score - unchanged) + _PER_CHARACTER * growth
