"""What the samplers need from a runtime: a forward pass over a cache that may hold a tree of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fixvote.models.embedded.architecture import Architecture, Floats

Mask = NDArray[np.bool_]
# One layer's keys and values: an array of the runtime's own kind, indexed by head and then by slot.
LayerCache = Any


@dataclass(frozen=True)
class Lane:
    """The tokens of a pass that belong to one cache. Their keys and values go to its last slots in use."""

    tokens: Sequence[int]
    positions: Sequence[int]
    sees: Mask  # a row for each token and a column for each slot in use
    cache: Sequence[LayerCache]


class Network(Protocol):
    @property
    def architecture(self) -> Architecture: ...

    @property
    def spare_bytes(self) -> int:
        """The device's memory, less what the weights take."""

    def new_cache(self, slots: int) -> LayerCache:
        """Room for one layer's key heads, followed by its value heads."""

    def forward(self, lanes: Sequence[Lane]) -> list[Floats]:
        """The final state of each token, by lane. A lane may see the tokens of those before it."""

    def logits(self, states: Floats) -> Floats: ...
