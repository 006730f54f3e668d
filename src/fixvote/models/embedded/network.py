"""What the samplers need from a runtime: a forward pass over a cache that may hold a tree of tokens."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fixvote.models.embedded.architecture import Architecture, Floats

Mask = NDArray[np.bool_]
# One layer's keys and values: an array of the runtime's own kind, indexed by head and then by slot.
LayerCache = Any


class Network(Protocol):
    @property
    def architecture(self) -> Architecture: ...

    def new_cache(self, slots: int) -> LayerCache:
        """Room for one layer's key heads, followed by its value heads."""

    def forward(
        self, tokens: Sequence[int], positions: Sequence[int], sees: Mask, cache: Sequence[LayerCache]
    ) -> Floats:
        """The final state of each token. `sees` has a row for each token and a column for each slot in use.

        The tokens' own keys and values are written to the last of those slots.
        """

    def logits(self, states: Floats) -> Floats: ...
