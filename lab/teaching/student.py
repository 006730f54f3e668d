"""The embedded model with a low-rank adapter (LoRA, Hu et al., 2021), for training on a CPU.

transformers would do the same at a third of the speed: its attention does not use bfloat16 products here,
and it computes logits for tokens that have no loss.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fixvote.models.embedded.checkpoint import Checkpoint
from fixvote.models.embedded.quantising import CALIBRATION_TEXT, Calibration
from fixvote.models.protocol import Message
from lab.teaching.products import Frozen, Product

# torch prepares a kernel for each new size, so all sizes are multiples of these.
_BLOCK, _ROWS = 64, 32
_fused = torch.compile(dynamic=True)


@dataclass(frozen=True)
class Lesson:
    """Tokens, each with the weight of its loss."""

    tokens: Sequence[int]
    weights: Sequence[float]


class Student:
    def __init__(self, checkpoint: Checkpoint, layers: int, rank: int) -> None:
        """The adapter is on the top `layers`, so that no gradient has to pass through the others."""
        self._weights = weights = checkpoint.weights()
        self._shape = weights.architecture
        calibration = Calibration(weights, checkpoint.prompt([Message("user", CALIBRATION_TEXT)]))
        self._norms: list[tuple[Tensor, Tensor]] = []
        self._frozen: dict[str, Frozen] = {}
        self._factors: dict[str, tuple[Tensor, Tensor, float]] = {}
        random = torch.Generator().manual_seed(0)
        for number, layer in enumerate(weights.layers()):
            self._norms.append((torch.from_numpy(layer.attention_norm), torch.from_numpy(layer.mlp_norm)))
            is_taught = number >= self._shape.layers - layers
            for matrix, examples in calibration.through(layer).items():
                name, weight = f"layers.{number}.{matrix}", getattr(layer, matrix)
                self._frozen[name] = Frozen(
                    Product(weight, examples), Product(weight.T) if is_taught else None
                )
                if is_taught:
                    a = torch.randn(rank, weight.shape[1], generator=random) / math.sqrt(weight.shape[1])
                    b = torch.zeros(len(weight), rank, requires_grad=True)
                    # The matrices differ in size, and one learning rate should suit them all.
                    size = math.sqrt(float((weight**2).sum()) / len(weight))
                    self._factors[name] = a.requires_grad_(), b, size
        self._final_norm = torch.from_numpy(weights.final_norm())
        # Most tokens' chances are too small for 8 bits, and together they matter to the gradient.
        head = torch.from_numpy(weights.head[:]).bfloat16()
        logits = Product(weights.head[:], calibration.normed(weights.final_norm()))
        self._logits = Frozen(logits, lambda slopes: slopes @ head)

    def parameters(self) -> list[Tensor]:
        return [factor for a, b, _ in self._factors.values() for factor in (a, b)]

    def adapter(self) -> dict[str, Tensor]:
        """In the form that is merged into the weights."""
        return {
            f"{name}.{part}": factor.detach().half()
            for name, (a, b, size) in self._factors.items()
            for part, factor in (("a", a), ("b", b * size))
        }

    @torch.no_grad()
    def load(self, adapter: dict[str, Tensor]) -> None:
        for name, (a, b, size) in self._factors.items():
            a.copy_(adapter[f"{name}.a"])
            b.copy_(adapter[f"{name}.b"].float() / size)

    def costs(self, lessons: Sequence[Lesson]) -> list[tuple[Tensor, Tensor]]:
        """For each lesson's tokens that have a weight: the cost in nats, and whether it is the likeliest."""
        tokens, starts, places = [], [], []
        for lesson in lessons:
            places.append([len(tokens) + n for n, weight in enumerate(lesson.weights) if weight and n])
            starts += [len(tokens)] * len(lesson.tokens)
            tokens += lesson.tokens
        padding = -len(tokens) % _BLOCK
        states = self._states(tokens + [0] * padding, torch.tensor(starts + [len(tokens)] * padding))
        wanted = [place for own in places for place in own]
        sizes = [*map(len, places), -len(wanted) % _ROWS]
        rows = torch.tensor(wanted + wanted[:1] * sizes[-1])
        logits = self._logits(_norm(states[rows - 1], self._final_norm, self._shape.epsilon))
        costs, is_likeliest = _costs(logits, torch.tensor(tokens)[rows])
        return list(zip(costs.split(sizes), is_likeliest.split(sizes), strict=True))[:-1]

    def _states(self, tokens: Sequence[int], starts: Tensor) -> Tensor:
        """A token sees those from the start of its own lesson up to itself."""
        shape, count = self._shape, len(tokens)
        places = torch.arange(count)
        cos, sin = (torch.from_numpy(part)[:, None] for part in shape.rotation((places - starts).tolist()))
        sees = (places[:, None] >= places) & (starts[:, None] <= places)
        blocks = [
            (slice(first, first + _BLOCK), slice(int(starts[first]) // _BLOCK * _BLOCK, first + _BLOCK))
            for first in range(0, count, _BLOCK)
        ]
        masks = [torch.where(sees[own, None, seen], 0, -math.inf).bfloat16() for own, seen in blocks]
        x = torch.from_numpy(self._weights.embed(tokens))  # the sum of the layers stays in float32
        for number, (attention_norm, mlp_norm) in enumerate(self._norms):
            qkv = self._times(number, "qkv", _norm(x, attention_norm, shape.epsilon))
            qkv = qkv.view(count, -1, shape.head_width)
            queries, keys, values = qkv.split([shape.heads, shape.key_heads, shape.key_heads], 1)
            queries = _turned(queries, cos * shape.attention_scale, sin * shape.attention_scale)
            queries = queries.view(count, shape.key_heads, -1, shape.head_width).transpose(0, 1).contiguous()
            keys, values = (part.transpose(0, 1).contiguous() for part in (_turned(keys, cos, sin), values))
            mixed = [
                _attention(queries[:, own], keys[:, seen], values[:, seen], hidden)
                for (own, seen), hidden in zip(blocks, masks, strict=True)
            ]
            x = x + self._times(number, "out", torch.cat(mixed, 1).transpose(0, 1).reshape(count, -1))
            both = self._times(number, "gate_up", _norm(x, mlp_norm, shape.epsilon))
            x = x + self._times(number, "down", _gated(both))
        return x

    def _times(self, number: int, name: str, x: Tensor) -> Tensor:
        product = self._frozen[f"layers.{number}.{name}"](x)
        if not (factors := self._factors.get(f"layers.{number}.{name}")):
            return product
        a, b, size = factors
        return product.addmm_(x @ a.bfloat16().T, (b * size).bfloat16().T)


def _attention(queries: Tensor, keys: Tensor, values: Tensor, hidden: Tensor) -> Tensor:
    """The heads that share keys become rows of one product."""
    scores = (queries.flatten(1, 2) @ keys.transpose(1, 2)).unflatten(1, queries.shape[1:3])
    return (_shares(scores, hidden).flatten(1, 2) @ values).view(queries.shape)


@_fused
def _shares(scores: Tensor, hidden: Tensor) -> Tensor:
    return (scores + hidden).softmax(-1)


@_fused
def _costs(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    is_likeliest = logits.gather(1, targets[:, None])[:, 0] >= logits.amax(1)
    return functional.cross_entropy(logits.float(), targets, reduction="none"), is_likeliest


@_fused
def _norm(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    return (x * torch.rsqrt(x.square().mean(-1, keepdim=True) + epsilon) * weight).bfloat16()


@_fused
def _turned(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(x.dtype)


@_fused
def _gated(both: Tensor) -> Tensor:
    gate, up = both.chunk(2, -1)
    return functional.silu(gate) * up
