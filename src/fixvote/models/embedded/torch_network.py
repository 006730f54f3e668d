"""The forward pass by torch: on a GPU, or on a CPU that multiplies in bfloat16."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fixvote.models.embedded.architecture import Floats
from fixvote.models.embedded.devices import main_memory
from fixvote.models.embedded.network import Lane, LayerCache
from fixvote.models.embedded.weights import Weights

# On a CPU, torch compiles a kernel for each new size, so passes are padded to a multiple of this.
_PADDING = 32
_HEAD_ROWS = 4096  # the logits of this many tokens of the vocabulary stay in the processor's cache


def placement(device: str) -> tuple[str, torch.dtype]:
    """Torch's name for a device, and the type to compute in. Never float16: some models overflow it."""
    has_bfloat16 = device in ("mps", "cpu-bf16") or (
        device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    )
    return device.removesuffix("-bf16"), torch.bfloat16 if has_bfloat16 else torch.float32


class TorchNetwork:
    """States have a column for each token. A CPU repacks the right side of a product, the smaller one."""

    def __init__(self, weights: Weights, device: str) -> None:
        self.architecture, self._weights = weights.architecture, weights
        self._device, self._type = placement(device)
        # Apple's GPUs share the main memory.
        memory = torch.cuda.mem_get_info()[1] if self._device == "cuda" else main_memory()
        self.spare_bytes = memory - weights.size * self._type.itemsize
        self._head = self._tensor(weights.head[:])
        self._final_norm = self._tensor(weights.final_norm()[:, None], torch.float32)
        self._layers = [
            {
                name: self._tensor(array) if array.ndim == 2 else self._tensor(array[:, None], torch.float32)
                for name, array in vars(layer).items()
                if array is not None
            }
            for layer in weights.layers()
        ]

    def new_cache(self, slots: int) -> LayerCache:
        return self._head.new_empty((2 * self.architecture.key_heads, slots, self.architecture.head_width))

    def forward(self, lanes: Sequence[Lane]) -> list[Floats]:
        shape = self.architecture
        spans = [slice(*ends) for ends in pairwise([0, *accumulate(len(lane.tokens) for lane in lanes)])]
        padding = [0] * (-spans[-1].stop % _PADDING)
        cos, sin = shape.rotation([*(place for lane in lanes for place in lane.positions), *padding])
        keep, turn = self._tensor(np.vstack([cos.T, cos.T])), self._tensor(np.vstack([-sin.T, sin.T]))
        masks = list(map(self._mask, lanes))

        # The sum of the layers stays in float32, since rounding it would add up.
        embedded = self._weights.embed([*(token for lane in lanes for token in lane.tokens), *padding])
        x = self._tensor(embedded.T, torch.float32)
        mixed = self._head.new_zeros((x.shape[1], shape.heads, shape.head_width))
        for number, layer in enumerate(self._layers):
            qkv = layer["qkv"] @ self._norm(x, layer["attention_norm"]).to(self._type)
            if "qkv_bias" in layer:
                qkv += layer["qkv_bias"]
            qkv = qkv.view(-1, shape.head_width, x.shape[1])
            if "query_norm" in layer:
                queries, keys, _ = torch.split(qkv, [shape.heads, shape.key_heads, shape.key_heads])
                for part, name in ((queries, "query_norm"), (keys, "key_norm")):
                    part.copy_(self._norm(part.float(), layer[name]))
            turning = qkv[: shape.heads + shape.key_heads]
            turned = turning.roll(shape.head_width // 2, 1)
            turning.mul_(keep).addcmul_(turned, turn)
            by_token = qkv.flatten(0, 1).T.contiguous().view(x.shape[1], -1, shape.head_width)
            for lane, span, mask in zip(lanes, spans, masks, strict=True):
                own = self._attention(by_token[span].transpose(0, 1), lane.cache[number], mask)
                mixed[span] = own.transpose(0, 1)
            x += layer["out"] @ mixed.flatten(1).T
            gate, up = (layer["gate_up"] @ self._norm(x, layer["mlp_norm"]).to(self._type)).chunk(2)
            x += layer["down"] @ functional.silu(gate, inplace=True).mul_(up)
        states = self._norm(x, self._final_norm).T.contiguous().cpu().numpy()
        return [states[span] for span in spans]

    def logits(self, states: Floats) -> Floats:
        columns = self._tensor(np.pad(states, [(0, -len(states) % _PADDING), (0, 0)]).T)
        logits = np.empty((len(states), self.architecture.vocabulary), np.float32)
        size = _HEAD_ROWS if self._device == "cpu" else len(self._head)
        for part, rows in zip(
            torch.split(torch.from_numpy(logits), size, 1), torch.split(self._head, size), strict=True
        ):
            part.copy_((rows @ columns).T.contiguous()[: len(states)])
        return logits

    def _attention(self, qkv: Tensor, slots: Tensor, mask: Tensor) -> Tensor:
        """Both `qkv` and the result are indexed by head and then by token."""
        shape, count, end = self.architecture, qkv.shape[1], mask.shape[1]
        slots[:, end - count : end] = qkv[shape.heads :]
        keys, values = slots[None, :, :end].chunk(2, 1)
        # The heads that share keys become rows of one product, so that the cache is read once for them all.
        queries = qkv[: shape.heads].reshape(1, shape.key_heads, -1, shape.head_width)
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, mask, scale=shape.attention_scale
        )
        return mixed.reshape(shape.heads, count, -1)

    def _mask(self, lane: Lane) -> Tensor:
        hidden = self._tensor(np.where(lane.sees, np.float32(0), -np.inf))
        return hidden.repeat(self.architecture.heads // self.architecture.key_heads, 1)

    def _norm(self, x: Tensor, weight: Tensor) -> Tensor:
        return (x * torch.rsqrt(x.square().mean(-2, keepdim=True) + self.architecture.epsilon)).mul_(weight)

    def _tensor(self, array: Floats, kind: torch.dtype | None = None) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self._device, kind or self._type)
