"""A prompt and its continuations as one tree of tokens: each prefix is computed and stored once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fixvote.models.embedded.architecture import Floats
from fixvote.models.embedded.network import Lane, Network

Logits = Floats

# A prompt is always cut at multiples of this, so that its states are the same to the bit, cached or not.
_BLOCK = 128
_BLOCKS_AT_ONCE = 4
_SPARE_SLOTS = 512


@dataclass(eq=False, slots=True)
class Node:
    token: int
    position: int
    parent: Node | None = None
    slot: int | None = None  # its place in the cache, once computed
    children: dict[int, Node] = field(default_factory=dict)

    def extend(self, tokens: Iterable[int]) -> list[Node]:
        """This node, then the nodes that spell `tokens` after it."""
        chain = [self]
        for token in tokens:
            last = chain[-1]
            if token not in last.children:
                last.children[token] = Node(token, last.position + 1, last)
            chain.append(last.children[token])
        return chain


class Tree:
    """The prompt fills the first slots of the cache, and `root` is its last token."""

    def __init__(self, network: Network, prompt: Sequence[int], others: Iterable[Tree] = ()) -> None:
        """Reads `prompt`. The longest start that one of `others` has read is copied from there."""
        self.network = network
        self.prompt = tuple(prompt)
        self.root = Node(prompt[-1], len(prompt) - 1, slot=len(prompt) - 1)
        self.pinned: list[Node] = []  # the paths to these are never freed
        self._nodes: list[Node] = []  # those after the prompt, in slot order
        slots = len(prompt) + _SPARE_SLOTS
        self._cache = [network.new_cache(slots) for _ in range(network.architecture.layers)]
        self._states = np.empty((slots, network.architecture.width), np.float32)

        donor = max(others, key=self._shared, default=None)
        self.reused = reused = self._shared(donor) if donor else 0
        if donor and reused:
            self._states[:reused] = donor._states[:reused]
            for ours, theirs in zip(self._cache, donor._cache, strict=True):
                ours[:, :reused] = theirs[:, :reused]
        blocks = [range(len(prompt))[start : start + _BLOCK] for start in range(reused, len(prompt), _BLOCK)]
        for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
            some = blocks[first : first + _BLOCKS_AT_ONCE]
            states = network.forward(list(map(self._prompt_lane, some)))
            self._states[some[0].start : some[-1].stop] = np.concatenate(states)

    @property
    def size(self) -> int:
        return len(self.prompt) + len(self._nodes)

    @property
    def bytes(self) -> int:
        return self.size * self.network.architecture.slot_bytes

    def logits(self, nodes: Sequence[Node]) -> Logits:
        """What may follow each node. Computes the nodes that lead there, but logits for these alone."""
        return logits_of({self: nodes})

    def prompt_logits(self, positions: Sequence[int]) -> Logits:
        """What the model expected after these tokens of the prompt."""
        return self.network.logits(self._states[list(positions)])

    def keep(self, leaves: Iterable[Node]) -> None:
        """Free the slots of all that does not lead to `leaves`: slots in use take memory, and slow a pass."""
        alive = set()
        for node in (*self.pinned, *leaves):
            while node.parent and node not in alive:
                alive.add(node)
                node = node.parent
        for node in self._nodes:
            if node not in alive:
                node.slot = None
        for node in (self.root, *alive):
            node.children = {token: child for token, child in node.children.items() if child in alive}

        count = sum(node.slot is not None for node in self._nodes)
        holes = [place for place in range(count) if self._nodes[place].slot is None]
        moving = [node for node in self._nodes[count:] if node.slot is not None]
        if moving:
            old, new = [node.slot for node in moving], [len(self.prompt) + place for place in holes]
            self._states[new] = self._states[np.array(old)]
            for layer in self._cache:
                layer[:, new] = layer[:, old]
        for place, node in zip(holes, moving, strict=True):
            self._nodes[place], node.slot = node, len(self.prompt) + place
        del self._nodes[count:]

    def shrink(self) -> None:
        """Give back the memory of the slots that were freed. The cache grows again when it has to."""
        if self.size < len(self._states):
            self._resize(self.size)

    def _prompt_lane(self, block: range) -> Lane:
        sees = np.tri(len(block), block.stop, block.start, dtype=bool)
        if (shape := self.network.architecture).window:
            sees &= shape.in_sight(block, range(block.stop))
        return Lane(self.prompt[block.start : block.stop], block, sees, self._cache)

    def _lane(self, nodes: list[Node]) -> Lane:
        start, end = self.size, self.size + len(nodes)
        if end > len(self._states):
            self._resize(end + _SPARE_SLOTS)
        sees = np.zeros((len(nodes), end), dtype=bool)
        sees[:, : len(self.prompt)] = True
        rows: dict[Node | None, int] = {}
        for row, node in enumerate(nodes):
            if node.parent in rows:
                sees[row] = sees[rows[node.parent]]
            else:
                above, slots = node.parent, []
                while above:
                    slots.append(above.slot)
                    above = above.parent
                sees[row, np.array(slots)] = True
            sees[row, start + row] = True
            rows[node] = row
        positions = [node.position for node in nodes]
        if (shape := self.network.architecture).window:
            earlier = [*range(len(self.prompt)), *(node.position for node in self._nodes), *positions]
            sees &= shape.in_sight(positions, earlier)
        return Lane([node.token for node in nodes], positions, sees, self._cache)

    def _store(self, nodes: list[Node], states: Floats) -> None:
        self._states[self.size : self.size + len(nodes)] = states
        for slot, node in enumerate(nodes, self.size):
            node.slot = slot
        self._nodes += nodes

    def _shared(self, other: Tree) -> int:
        if other.network is not self.network:
            return 0
        if other.prompt == self.prompt:
            return len(self.prompt)
        length = 0
        while self.prompt[length : length + _BLOCK] == other.prompt[length : length + _BLOCK]:
            length += _BLOCK
        return length

    def _resize(self, slots: int) -> None:
        """A layer at a time, so that the cache is never in memory twice."""
        used = self.size
        for number, old in enumerate(self._cache):
            self._cache[number] = self.network.new_cache(slots)
            self._cache[number][:, :used] = old[:, :used]
        self._states = np.pad(self._states[:used], [(0, slots - used), (0, 0)])


def logits_of(wanted: Mapping[Tree, Sequence[Node]]) -> Logits:
    """`Tree.logits` for several trees of one network, which share its passes. The rows are in this order."""
    network = next(iter(wanted)).network
    missing = {tree: _uncomputed(nodes) for tree, nodes in wanted.items()}
    for start in range(0, max(map(len, missing.values())), _BLOCK):
        blocks = {tree: nodes[start : start + _BLOCK] for tree, nodes in missing.items() if nodes[start:]}
        states = network.forward([tree._lane(nodes) for tree, nodes in blocks.items()])
        for (tree, nodes), own in zip(blocks.items(), states, strict=True):
            tree._store(nodes, own)
    rows = [tree._states[np.array([node.slot for node in nodes])] for tree, nodes in wanted.items()]
    return network.logits(np.concatenate(rows))


def _uncomputed(nodes: Iterable[Node]) -> list[Node]:
    """Those on the paths to these nodes, parents first."""
    missing: dict[Node, None] = {}
    for node in nodes:
        path = []
        while node.slot is None and node not in missing and node.parent:
            path.append(node)
            node = node.parent
        missing |= dict.fromkeys(reversed(path))
    return list(missing)
