"""One method's samples for one bug: those that are stored, those that another method drew, and new ones."""

import time
from collections.abc import Callable, Mapping

from fixvote.models.usage import Usage
from fixvote.settings import Settings
from fixvote.study.methods import method_named
from fixvote.study.records import Draw, Example, Store
from fixvote.voting.sample import Sample

# All that a published method's samples for one bug depend on, within one run.
Asking = tuple[str, bool, tuple[Example, ...]]


def asking(name: str, examples: tuple[Example, ...]) -> Asking | None:
    method = method_named(name, Settings())
    return None if method.filters else (method.sampler, method.messages == "none", examples)


class Draws:
    """A SampleStore over the run folder."""

    def __init__(
        self,
        bug: str,
        method: str,
        stored: Mapping[int, Sample],
        alike: Callable[[], dict[int, Sample]],
        store: Store,
    ) -> None:
        """`alike` gives the samples of all the methods that have this one's prompt, once that is known."""
        self.method = method
        self.usage = self.beforehand = Usage()  # of the samples, and of making their prompt
        self._bug, self._stored, self._alike, self._store = bug, stored, alike, store
        self._since = time.monotonic()

    def has(self, index: int) -> bool:
        return index in self._stored or index in self._alike()

    def recall(self, index: int) -> Sample | None:
        if index in self._stored:
            return self._stored[index]
        if sample := self._alike().get(index):
            self.record(sample, Usage())
        return sample

    def record(self, sample: Sample, usage: Usage) -> None:
        self.usage += usage
        self._alike()[sample.index] = sample
        self._store(Draw(self._bug, self.method, sample, usage, self.lap()))

    def lap(self) -> float:
        """The seconds since the last call."""
        before, self._since = self._since, time.monotonic()
        return round(self._since - before, 4)
