"""What exact and fast mode share: many continuations that advance together, a pass at a time.

A walk is a generator. It yields a chain of nodes, which is its text so far and a guess at what follows,
and is sent their logits. It then picks its own tokens, and uses the guess for as long as they agree.
A guess therefore saves passes and never changes what is picked.
"""

import hashlib
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from fixvote.models.embedded.tree import Logits, Node, Tree, logits_of

T = TypeVar("T")
Walk = Generator[list[Node], list[Logits], T]

_GROUP = 256
_FIRST_BATCH, BATCH = 8, 30


class Party(Generic[T]):
    """Walks over one tree, up to `width` of them at a time."""

    def __init__(self, tree: Tree, walks: Iterable[Walk[T]], width: int) -> None:
        self.tree, self._waiting, self._width = tree, iter(walks), width
        self.chains: dict[Walk[T], list[Node]] = {}  # what each walk under way is waiting for

    def advance(self, logits: Mapping[Node, Logits]) -> Iterator[T]:
        """Give each walk its logits, yield the results of those that end, and start others in their place."""
        for walk, chain in list(self.chains.items()):
            try:
                self.chains[walk] = walk.send([logits[node] for node in chain])
            except StopIteration as end:
                del self.chains[walk]
                yield end.value
        while fresh := list(islice(self._waiting, self._width - len(self.chains))):
            for walk in fresh:
                try:
                    self.chains[walk] = next(walk)
                except StopIteration as end:
                    yield end.value


def one_pass(parties: Iterable[Party[T]]) -> dict[Node, Logits]:
    """The logits that these parties are waiting for. What no walk of theirs needs any more is freed."""
    chains: defaultdict[Tree, list[list[Node]]] = defaultdict(list)
    for party in parties:
        chains[party.tree] += party.chains.values()
    for tree, own in chains.items():
        tree.keep(chain[-1] for chain in own)
    wanted = {
        tree: list(dict.fromkeys(node for chain in own for node in chain))
        for tree, own in chains.items()
        if own
    }
    nodes = [node for own in wanted.values() for node in own]
    return dict(zip(nodes, logits_of(wanted), strict=True)) if wanted else {}


def run(tree: Tree, walks: Iterable[Walk[T]], width: int) -> Iterator[T]:
    """Advance up to `width` walks at a time and yield their results."""
    return results(Party(tree, walks, width))


def results(party: Party[T]) -> Iterator[T]:
    yield from party.advance({})
    while logits := one_pass([party]):
        yield from party.advance(logits)
        logits.clear()  # before the next pass, because they are large


def batch_of(index: int) -> range:
    """In 8 bits, samples are always computed in the same batches: 0-7, 8-29, 30-59 and so on.

    A batch changes the last bits of a sum, and rounding could turn that into another sample.
    """
    first = index - index % BATCH
    return range(_FIRST_BATCH) if index < _FIRST_BATCH else range(max(first, _FIRST_BATCH), first + BATCH)


def randomness(*identity: object) -> np.random.Generator:
    """A stream of its own for each sample, so that none depends on the others."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()))


def pick(logits: Logits, temperature: float, random: np.random.Generator) -> int:
    """A draw from the whole of softmax(logits / temperature).

    The token with the highest weight divided by exponential noise wins, first among groups and then within
    one. Rounding in the logits almost never changes that winner, but would shift a whole cumulative sum.
    """
    if temperature == 0:
        return int(logits.argmax())
    scale = max(temperature, 1e-6)
    peaks = np.maximum.reduceat(logits, np.arange(0, len(logits), _GROUP))
    top, noise = peaks.max(), random.standard_exponential(len(peaks))

    def weights(group: int) -> Logits:
        own: Logits = np.exp((logits[group * _GROUP : (group + 1) * _GROUP] - top) / scale)
        return own

    # A group weighs from one to _GROUP times its peak, so most cannot win and need not be added up.
    least = np.exp((peaks - top) / scale) / noise
    [open_] = np.nonzero(least * _GROUP >= least.max())
    group = max(map(int, open_), key=lambda group: weights(group).sum() / noise[group])
    members = weights(group)
    return group * _GROUP + int((members / random.standard_exponential(len(members))).argmax())


def likeliest(logits: Logits, count: int) -> NDArray[np.intp]:
    """The tokens with the `count` highest logits, highest first."""
    # Only a token that reaches the best of `count` groups can be among them, and few do.
    peaks = np.maximum.reduceat(logits, np.arange(0, len(logits), _GROUP))
    [found] = np.nonzero(logits >= (np.sort(peaks)[-count] if count <= len(peaks) else -np.inf))
    return found[np.argsort(-logits[found], kind="stable")[:count]]


def log_softmax(logits: Logits) -> Logits:
    shifted: Logits = logits - logits.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted
