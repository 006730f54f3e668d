"""The batched path: the samplers over our own forward pass, and the prompts kept between requests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from fixvote.models.embedded.batch import Batch
from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.devices import Device
from fixvote.models.embedded.exact import writers
from fixvote.models.embedded.fast import FastSampler
from fixvote.models.embedded.filling import GapSearch, line_surprises, surprise_prompt
from fixvote.models.embedded.limits import Limits, limits_for
from fixvote.models.embedded.network import Network
from fixvote.models.embedded.pacing import PaceFile
from fixvote.models.embedded.quantising import CALIBRATION_TEXT
from fixvote.models.embedded.scoring import log_likelihoods
from fixvote.models.embedded.tree import Tree
from fixvote.models.embedded.walks import Party, batch_of, results
from fixvote.models.embedded.weights import Weights
from fixvote.models.protocol import EditReply, EditRequest, Fillings, Message, Reply, Request
from fixvote.models.usage import Usage
from fixvote.support.progress import Progress

R = TypeVar("R", Reply, EditReply, Fillings)

# A study has five prompts for each bug, two of which share their start with the next bug's.
_KEPT_PROMPTS = 6
_KEPT_BRIEF = 3
_MESSAGE_AND_EDITS = 128  # tokens that a reply needs beyond the code that it copies


@dataclass(eq=False)
class _Reading:
    """A prompt that has been read, and what fast mode has worked out from it."""

    tree: Tree
    unbilled: Usage
    brief: bool  # one of many short prompts, which must not push out the others
    fast: FastSampler | None = None
    rough: dict[Request, dict[int, Reply]] = field(default_factory=dict)  # by batch, and then by index

    def billed(self, reply: R) -> R:
        """The first reply pays for the prompt."""
        usage, self.unbilled = self.unbilled, Usage()
        return replace(reply, usage=reply.usage + usage)


class BatchedPath:
    def __init__(
        self,
        checkpoint: Checkpoint,
        weights: Weights,
        device: Device,
        int8: bool,
        paces: Mapping[bool, PaceFile],
        progress: Progress,
    ) -> None:
        self._checkpoint, self._weights, self._device, self._progress = checkpoint, weights, device, progress
        self._int8 = int8 and device == "cpu"
        # These two are by whether the network is int8.
        self._paces = paces
        self._networks: dict[bool, tuple[Network, Limits]] = {}
        self._readings: list[_Reading] = []  # the latest last
        self.batch = Batch(self._begin, lambda: self._network(int8=False)[1])

    def sample(self, request: Request) -> Iterator[Reply]:
        return self._sample_roughly(request) if request.rough else self.batch.replies(request)

    def _sample_roughly(self, request: Request) -> Iterator[Reply]:
        prompt, request = self._checkpoint.fitted(request)
        for index in request.indices:
            reading, limits = self._read(prompt, int8=self._int8), self._network(int8=self._int8)[1]
            batch = replace(request, indices=tuple(batch_of(index)))
            if batch not in reading.rough:
                reading.tree.keep([])  # rounding also depends on the slots in use
                party = writers(reading.tree, self._checkpoint, batch, lambda reply: reply, limits, True)
                reading.rough[batch] = {reply.index: reply for reply in results(party)}
            yield reading.billed(reading.rough[batch][index])

    def sample_edits(self, request: EditRequest) -> Iterator[EditReply]:
        checkpoint = self._checkpoint
        prompt = checkpoint.prompt(
            request.messages, len(checkpoint.encode(request.code)) + _MESSAGE_AND_EDITS
        )
        reading = self._read(prompt, int8=self._int8)
        if reading.fast is None or not reading.fast.serves(request):
            reading.fast = FastSampler(reading.tree, checkpoint, request)
        return map(reading.billed, reading.fast.sample(request))

    def score(self, messages: Sequence[Message], texts: Sequence[str], draft: str) -> list[float]:
        replies = [self._checkpoint.encode(text) for text in texts]
        prompt = self._checkpoint.prompt(messages, max(map(len, replies)))
        return log_likelihoods(
            self._read(prompt, int8=self._int8).tree, replies, self._checkpoint.encode(draft)
        )

    def fill(self, search: GapSearch) -> Fillings | None:
        reading = self._read(search.prompt, int8=self._int8, brief=True)
        fillings = search.step(reading.tree)
        return fillings and reading.billed(fillings)

    def surprise(self, before: str, code: str) -> list[float]:
        reading = self._read(surprise_prompt(self._checkpoint, before), int8=self._int8, brief=True)
        return line_surprises(reading.tree, self._checkpoint, code)

    def _network(self, *, int8: bool) -> tuple[Network, Limits]:
        if int8 not in self._networks:
            network, size = self._load(int8=int8), self._weights.size
            pace = self._paces[int8].of(network, f"{size} numbers on {self._device}")
            self._networks[int8] = network, limits_for(pace, network.architecture, size, network.spare_bytes)
        return self._networks[int8]

    def _load(self, *, int8: bool) -> Network:
        if self._device == "cpu":
            from fixvote.models.embedded.onnx_network import OnnxNetwork

            example = self._checkpoint.prompt([Message("user", CALIBRATION_TEXT)]) if int8 else None
            return OnnxNetwork(self._weights, example, self._progress)
        from fixvote.models.embedded.torch_network import TorchNetwork

        return TorchNetwork(self._weights, self._device)

    def _begin(self, request: Request, is_alone: bool) -> Party[Reply]:
        prompt, request = self._checkpoint.fitted(request)
        reading = self._read(prompt, int8=False)
        return writers(
            reading.tree, self._checkpoint, request, reading.billed, self._network(int8=False)[1], is_alone
        )

    def _read(self, prompt: Sequence[int], *, int8: bool, brief: bool = False) -> _Reading:
        (network, limits), readings, prompt = self._network(int8=int8), self._readings, tuple(prompt)
        reading = next((r for r in readings if r.tree.network is network and r.tree.prompt == prompt), None)
        if reading:
            readings.remove(reading)
        for other in [r for r in readings if r.brief][: 1 - _KEPT_BRIEF if brief else None]:
            readings.remove(other)
        idle = [r for r in readings if not self.batch.is_using(r.tree)]
        for other in idle:
            other.tree.shrink()
        # Room is made first, because it is the peak that counts.
        room = limits.kept_bytes - len(prompt) * network.architecture.slot_bytes
        del readings[: 1 - _KEPT_PROMPTS]
        while readings and sum(r.tree.bytes for r in readings if r in idle) > room:
            del readings[0]
        if not reading:
            tree = Tree(network, prompt, [other.tree for other in readings])
            reading = _Reading(tree, Usage(len(prompt), cached_tokens=tree.reused), brief)
        readings.append(reading)
        return reading
