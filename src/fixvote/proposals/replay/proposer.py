"""Past edits, applied to a bug, as a proposer."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fixvote.precedents.search import Keep
from fixvote.source.bug import Bug
from fixvote.voting.sample import Sample

if TYPE_CHECKING:
    from fixvote.proposals.replay.replayer import Replayer

CONVINCING = 0.3


def is_convincing(sample: Sample) -> bool:
    """Whether a replay's evidence is strong enough to answer with, unchecked by tests or a model."""
    return sample.origin == "replay" and sample.score >= CONVINCING


class ReplayProposer:
    def __init__(self, replayer: Callable[[], "Replayer"], keep: Keep | None = None) -> None:
        """`replayer` is called on first use, since it may have to mine the history."""
        self._replayer, self._keep = replayer, keep
        self._found: dict[Bug, list[Sample]] = {}

    def propose(self, bug: Bug) -> list[Sample]:
        """Best first."""
        if bug not in self._found:
            self._found[bug] = self._replayer().propose(bug, self._keep)
        return self._found[bug]

    def is_quick_to_start(self, bug: Bug) -> bool:
        return self._replayer().is_quick_to_learn(bug.language)

    def is_trained(self, bug: Bug) -> bool:
        """Whether the scores are fitted to this pool. If not, they are only a rough guide."""
        return self._replayer().is_trained(bug.language)
