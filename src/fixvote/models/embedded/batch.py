"""Sharing exact mode's passes between requests, so that they stay full while a request's last replies end."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fixvote.errors import PromptTooLong
from fixvote.models.embedded.limits import Limits
from fixvote.models.embedded.tree import Logits, Node, Tree
from fixvote.models.embedded.walks import Party, one_pass
from fixvote.models.protocol import Reply, Request


@dataclass(eq=False)
class _Order:
    request: Request
    is_begun: bool = False
    party: Party[Reply] | None = None  # it is dropped with the last reply, since it holds a tree
    ready: deque[Reply] = field(default_factory=deque)

    def advance(self, logits: Mapping[Node, Logits]) -> None:
        assert self.party
        self.ready.extend(self.party.advance(logits))
        self.party = self.party if self.party.chains else None


class Batch:
    def __init__(self, begin: Callable[[Request, bool], Party[Reply]], limits: Callable[[], Limits]) -> None:
        """`begin` is also told whether the request will have its passes to itself."""
        self._begin, self._limits = begin, limits
        self._expected: dict[Request, _Order] = {}
        self._asked: _Order | None = None

    def expect(self, requests: Sequence[Request]) -> None:
        self._expected = {request: self._expected.get(request) or _Order(request) for request in requests}

    def is_using(self, tree: Tree) -> bool:
        return any(party.tree is tree for party in self._parties().values())

    def replies(self, request: Request) -> Iterator[Reply]:
        order = self._expected.pop(request, None) or _Order(request)
        if not order.is_begun:
            self._start(order)
        while order.ready or order.party:
            if order.ready:
                yield order.ready.popleft()
                continue
            self._asked = order
            try:
                self._fill()
                self._pass()
            finally:
                self._asked = None

    def _fill(self) -> None:
        for order in [order for order in self._expected.values() if not order.is_begun]:
            parties = list(self._parties().values())
            tokens = sum(len(chain) for party in parties for chain in party.chains.values())
            held, limits = sum(tree.bytes for tree in {party.tree for party in parties}), self._limits()
            if tokens >= limits.full_pass or held > limits.busy_bytes:
                return
            try:
                self._start(order)
            except PromptTooLong:
                del self._expected[order.request]  # whoever asks for it is told

    def _start(self, order: _Order) -> None:
        order.party, order.is_begun = self._begin(order.request, not self._expected), True
        order.advance({})

    def _pass(self) -> None:
        parties = self._parties()
        logits = one_pass(parties.values())
        for order in parties:
            order.advance(logits)
        for tree in {party.tree for party in parties.values()}:
            if not self.is_using(tree):
                tree.keep([])

    def _parties(self) -> dict[_Order, Party[Reply]]:
        orders = filter(None, (self._asked, *self._expected.values()))
        return {order: order.party for order in orders if order.party}
