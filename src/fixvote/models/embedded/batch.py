"""Sharing exact mode's passes between requests, so that they stay full while a request's last replies end."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from fixvote.errors import PromptTooLong
from fixvote.models.embedded.tree import Tree
from fixvote.models.embedded.walks import Party, one_pass
from fixvote.models.protocol import Reply, Request

_AHEAD_BYTES = 3 << 30  # no further request is begun while the trees in use hold more


@dataclass(eq=False)
class Job:
    """A request that has been begun."""

    party: Party[Reply]
    billed: Callable[[Reply], Reply]
    ready: deque[Reply] = field(default_factory=deque)


class Batch:
    def __init__(self, begin: Callable[[Request], Job]) -> None:
        self._begin = begin
        self._expected: dict[Request, Job | None] = {}  # in order; None until it is begun
        self._asked: Job | None = None

    def expect(self, requests: Sequence[Request]) -> None:
        self._expected = {request: self._expected.get(request) for request in requests}

    def is_using(self, tree: Tree) -> bool:
        return any(party.tree is tree for party in self._parties())

    def replies(self, request: Request) -> Iterator[Reply]:
        job = self._expected.pop(request, None) or self._start(request)
        while job.ready or job.party.chains:
            if job.ready:
                yield job.ready.popleft()
                continue
            self._asked = job
            try:
                self._fill(job.party.tree.network.full_pass)
                self._pass()
            finally:
                self._asked = None

    def _fill(self, full_pass: int) -> None:
        for request in [request for request, job in self._expected.items() if not job]:
            parties = self._parties()
            held = sum(tree.bytes for tree in {party.tree for party in parties})
            if sum(len(party.chains) for party in parties) >= full_pass or held > _AHEAD_BYTES:
                return
            try:
                self._expected[request] = self._start(request)
            except PromptTooLong:
                del self._expected[request]  # whoever asks for it is told

    def _start(self, request: Request) -> Job:
        job = self._begin(request)
        job.ready.extend(map(job.billed, job.party.advance({})))
        return job

    def _pass(self) -> None:
        jobs = self._jobs()
        logits = one_pass(job.party for job in jobs)
        for job in jobs:
            job.ready.extend(map(job.billed, job.party.advance(logits)))
        for tree in {job.party.tree for job in jobs}:
            if not self.is_using(tree):
                tree.keep([])

    def _jobs(self) -> list[Job]:
        return [job for job in (self._asked, *self._expected.values()) if job and job.party.chains]

    def _parties(self) -> list[Party[Reply]]:
        return [job.party for job in self._jobs()]
