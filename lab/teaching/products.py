"""Products with a frozen matrix in 8 bits, forwards and backwards. They take half the time of bfloat16."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fixvote.models.embedded.architecture import Floats
from fixvote.models.embedded.quantising import INPUT_LEVELS, quantise


class Frozen(NamedTuple):
    """A matrix that is not trained, as its products with inputs and with gradients."""

    forwards: Callable[[Tensor], Tensor]
    backwards: Callable[[Tensor], Tensor] | None

    def __call__(self, x: Tensor) -> Tensor:
        return _Times.apply(x, self.forwards, self.backwards)


class Product:
    """With a matrix that has a row for each output. It is rounded as the embedded model's are."""

    def __init__(self, weight: Floats, examples: Floats | None = None) -> None:
        int8 = quantise(weight, np.ones_like(weight[:1]) if examples is None else examples)
        self._smoothing = torch.from_numpy(int8.smoothing).bfloat16()
        self._rotation = torch.from_numpy(int8.rotation).bfloat16()
        self._scales = torch.from_numpy(int8.scales)
        self._levels = torch.ops.onednn.qlinear_prepack(torch.from_numpy(int8.levels.T.copy()), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)

    def __call__(self, x: Tensor) -> Tensor:
        smooth = x * self._smoothing
        levels, steps = _rounded((smooth.view(-1, len(self._rotation)) @ self._rotation).view(x.shape))
        inputs, weights = (levels, 1.0, INPUT_LEVELS), (self._levels, self._scales, self._zeros, None)
        product = torch.ops.onednn.qlinear_pointwise(*inputs, *weights, 1.0, 0, x.dtype, "none", [], "")
        return product.mul_(steps)


@torch.compile(dynamic=True)
def _rounded(x: Tensor) -> tuple[Tensor, Tensor]:
    steps = (x.abs().amax(-1, keepdim=True).float() / INPUT_LEVELS + 1e-30).bfloat16()
    return (x.float() * (1 / steps.float()) + (INPUT_LEVELS + 0.5)).to(torch.uint8), steps


class _Times(torch.autograd.Function):
    @staticmethod
    def forward(context, x: Tensor, forwards: Callable[[Tensor], Tensor], backwards: object) -> Tensor:
        context.backwards = backwards
        return forwards(x)

    @staticmethod
    def backward(context, slopes: Tensor) -> tuple[Tensor, None, None]:
        return context.backwards(slopes.contiguous()), None, None
