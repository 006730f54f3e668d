"""Matrix products, which are most of the work, in three ways of holding the weights."""

import math
import warnings
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]

_ROTATION = 64
# AVX2 adds pairs of 8-bit products in 16 bits. Rotated weights of this size seldom overflow them.
_WEIGHT_LEVELS = 100


def dense(weight: Tensor, device: torch.device, dtype: torch.dtype) -> Linear:
    held = weight.to(device, dtype)
    return lambda x: torch.nn.functional.linear(x, held)


def packed(weight: Tensor) -> Linear:
    """Float32 arithmetic on weights that were published in 16 bits, and are read from memory as such."""
    if weight.element_size() != 2:
        return dense(weight, weight.device, torch.float32)
    # A power of two moves bfloat16 values into float16's narrower range without rounding them.
    wide = weight.float()
    scale = 2.0 ** (15 - math.frexp(max(-float(wide.min()), float(wide.max())))[1])
    held = torch.ops.quantized.linear_prepack_fp16(wide.mul_(scale), None)
    product = torch.ops.quantized.linear_dynamic_fp16.default
    return lambda x: product(x, held).div_(scale)


def int8(weight: Tensor) -> Linear:
    """8-bit weights and inputs, each row with its own scale.

    A few input channels are hundreds of times larger than the rest, and would use up the 8 bits.
    Rotating inputs and weights alike spreads them out, and leaves the product as it was.
    """
    rotation = _hadamard(math.gcd(weight.shape[1], _ROTATION))
    size = len(rotation)
    rotated = (weight.float().view(-1, size) @ rotation).view(weight.shape)
    scales = torch.maximum(rotated.amax(1), -rotated.amin(1)).clamp_(min=1e-20) / _WEIGHT_LEVELS
    levels = rotated.div_(scales[:, None]).round_().to(torch.int8)
    zeros = torch.zeros(len(weight), dtype=torch.long)
    held = torch.ops.quantized.linear_prepack(
        torch._make_per_channel_quantized_tensor(levels, scales.double(), zeros, 0), None
    )
    product = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32.default

    def apply(x: Tensor) -> Tensor:
        x = torch.mm(x.reshape(-1, size), rotation).view(x.shape)
        peaks = x.abs().amax(1, keepdim=True).clamp_(min=1e-20)
        result: Tensor = product(x.div_(peaks), 1 / 127, 128, held)
        return result.mul_(peaks)

    return apply


def works(kind: Callable[[Tensor], Linear]) -> bool:
    """Whether this torch and processor have the kernels: they are x86 only, and some are deprecated."""
    weight, x = torch.randn(2, 8, _ROTATION, generator=torch.Generator().manual_seed(0)).bfloat16()
    expected = x.float() @ weight.float().T
    try:
        with warnings.catch_warnings(action="ignore"):
            result = kind(weight)(x.float())
    except (AttributeError, RuntimeError):
        return False
    return bool((result - expected).norm() < 0.2 * expected.norm())


@cache
def _hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(matrix, torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
    # Without mixed signs, the mean of a block would land in one channel.
    signs = torch.randint(2, (size, 1), generator=torch.Generator().manual_seed(0)) * 2 - 1
    return matrix * signs / math.sqrt(size)
