"""The forward pass on a GPU, by torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fixvote.models.embedded.architecture import Floats
from fixvote.models.embedded.network import LayerCache, Mask
from fixvote.models.embedded.weights import Weights


def number_type(device: str) -> torch.dtype:
    """Never float16: the states of some models overflow it."""
    has_bfloat16 = device == "mps" or (
        device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    )
    return torch.bfloat16 if has_bfloat16 else torch.float32


class TorchNetwork:
    def __init__(self, weights: Weights, device: str) -> None:
        self.architecture, self._weights = weights.architecture, weights
        self._device, self._type = device, number_type(device)
        self._head = self._tensor(weights.head[:])
        self._final_norm = self._tensor(weights.final_norm())
        self._layers = [
            {name: self._tensor(array) for name, array in vars(layer).items() if array is not None}
            for layer in weights.layers()
        ]

    def new_cache(self, slots: int) -> LayerCache:
        return self._head.new_empty((2 * self.architecture.key_heads, slots, self.architecture.head_width))

    def forward(
        self, tokens: Sequence[int], positions: Sequence[int], sees: Mask, cache: Sequence[LayerCache]
    ) -> Floats:
        shape, (count, end) = self.architecture, sees.shape
        # The heads that share keys become rows of one product, so that the cache is read once for them all.
        mask = torch.from_numpy(sees).to(self._device).repeat(shape.heads // shape.key_heads, 1)
        cos, sin = shape.rotation(positions)
        keep, turn = self._tensor(np.hstack([cos, cos])), self._tensor(np.hstack([-sin, sin]))

        x = self._tensor(self._weights.embed(tokens))
        for layer, slots in zip(self._layers, cache, strict=True):
            qkv = functional.linear(
                self._norm(x, layer["attention_norm"]), layer["qkv"], layer.get("qkv_bias")
            )
            qkv = qkv.view(count, -1, shape.head_width).transpose(0, 1)
            turning = qkv[: shape.heads + shape.key_heads]
            turning[:] = turning * keep + turning.roll(shape.head_width // 2, 2) * turn
            slots[:, end - count : end] = qkv[shape.heads :]
            keys, values = slots[None, :, :end].chunk(2, 1)
            queries = qkv[: shape.heads].reshape(1, shape.key_heads, -1, shape.head_width)
            mixed = functional.scaled_dot_product_attention(
                queries, keys, values, mask, scale=shape.attention_scale
            )
            mixed = mixed.reshape(shape.heads, count, -1).transpose(0, 1).reshape(count, -1)
            x = x + functional.linear(mixed, layer["out"])
            gate, up = functional.linear(self._norm(x, layer["mlp_norm"]), layer["gate_up"]).chunk(2, 1)
            x = x + functional.linear(functional.silu(gate) * up, layer["down"])
        return self._norm(x, self._final_norm).float().cpu().numpy()

    def logits(self, states: Floats) -> Floats:
        return functional.linear(self._tensor(states), self._head).float().cpu().numpy()

    def _norm(self, x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, (self.architecture.width,), weight, self.architecture.epsilon)

    def _tensor(self, array: Floats) -> Tensor:
        return torch.from_numpy(array).to(self._device, self._type)
