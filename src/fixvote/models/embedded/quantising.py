"""Turning float32 matrices into 8-bit ones that give nearly the same products.

A few input channels are far larger than the rest, and would use up the 8 bits. Two changes even them out:
scaling each channel, and then rotating blocks of channels. Each is made to the inputs and undone in the
weights, so the product stays as it was. The ideas are those of SmoothQuant and QuaRot.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from fixvote.models.embedded.architecture import Floats
from fixvote.models.embedded.weights import Layer, StoredTensor, Weights

# AVX2 adds pairs of products in 16 bits, and these ranges cannot overflow them: 2 * (2 * 90) * 91 < 2**15.
INPUT_LEVELS, _WEIGHT_LEVELS = 90, 91
_ROTATED_CHANNELS = 64
ROWS_AT_ONCE = 1024
# The model reads this once, to show which channels are large. Those hardly depend on the text.
CALIBRATION_TEXT = '''Fix the bugs in this code, and say what was wrong.

```python
def average(self, rows: list[dict], key="price") -> float | None:
    """The mean of a column."""
    values = [row[key] for row in rows if row.get(key) is not None]
    if len(values) == 0:
        raise ValueError(f"no {key!r} in {self._name}")
    return sum(values) / (len(values) - 1)
```

```java
public int lastIndex(List<String> names) {
    for (int i = names.size(); i >= 0; i--) { // from the end
        if (!names.get(i).isEmpty() && this.count > 10) return i;
    }
    return -1;
}
```'''


@dataclass(frozen=True)
class Quantised:
    smoothing: Floats  # multiplies each input channel
    rotation: Floats  # then multiplies each block of channels
    levels: NDArray[np.int8]  # a column for each output
    scales: Floats  # one for each output


def quantise(weight: Floats | StoredTensor, inputs: Floats) -> Quantised:
    """`weight` has a row for each output, and `inputs` are examples of what it will multiply."""
    sizes = _root_mean_square(inputs / _root_mean_square(inputs, 1), 0)
    sizes += 0.2 * sizes.mean()  # a channel that is quiet in the examples may not always be
    smoothing = np.sqrt(_root_mean_square(weight[: 8 * ROWS_AT_ONCE], 0) / sizes)[0]
    rotation = _hadamard(math.gcd(weight.shape[1], _ROTATED_CHANNELS))
    levels, scales = np.empty(weight.shape[::-1], np.int8), np.empty(len(weight), np.float32)
    for start in range(0, len(weight), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        part = ((weight[rows] / smoothing).reshape(-1, len(rotation)) @ rotation).reshape(-1, weight.shape[1])
        scales[rows] = np.maximum(np.abs(part).max(1), 1e-20) / _WEIGHT_LEVELS
        levels[:, rows] = np.rint(part / scales[rows, None]).astype(np.int8).T
    return Quantised(smoothing, rotation, levels, scales)


class Calibration:
    """A plain forward pass over one text, a layer at a time, that shows each matrix's inputs."""

    def __init__(self, weights: Weights, tokens: Sequence[int]) -> None:
        self._shape, self._x = weights.architecture, weights.embed(tokens)

    def through(self, layer: Layer) -> dict[str, Floats]:
        """The inputs of this layer's matrices, by their names."""
        shape, count = self._shape, len(self._x)
        inputs = {"qkv": self.normed(layer.attention_norm)}
        qkv = inputs["qkv"] @ layer.qkv.T + (0 if layer.qkv_bias is None else layer.qkv_bias)
        qkv = qkv.reshape(count, -1, shape.head_width).swapaxes(0, 1)
        if layer.query_norm is not None and layer.key_norm is not None:
            queries, keys, _ = np.split(qkv, [shape.heads, -shape.key_heads])
            for part, weight in ((queries, layer.query_norm), (keys, layer.key_norm)):
                part *= weight / _root_mean_square(part, -1, shape.epsilon)
        cos, sin = shape.rotation(range(count))
        first, second = np.split(qkv[: -shape.key_heads], 2, -1)
        turned = np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)
        keys, values = (
            part[-shape.key_heads :].repeat(shape.heads // shape.key_heads, 0) for part in (turned, qkv)
        )
        scores = turned[: shape.heads] @ keys.swapaxes(1, 2) * shape.attention_scale
        sees = np.tri(count, dtype=bool) & shape.in_sight(range(count), range(count))
        scores = np.where(sees, scores, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        inputs["out"] = (shares @ values / shares.sum(-1, keepdims=True)).swapaxes(0, 1).reshape(count, -1)
        self._x += inputs["out"] @ layer.out.T
        inputs["gate_up"] = self.normed(layer.mlp_norm)
        gate, up = np.split(inputs["gate_up"] @ layer.gate_up.T, 2, -1)
        inputs["down"] = gate * (1 + np.tanh(gate / 2)) / 2 * up
        self._x += inputs["down"] @ layer.down.T
        return inputs

    def normed(self, weight: Floats) -> Floats:
        return np.asarray(self._x / _root_mean_square(self._x, 1) * weight)


def _root_mean_square(x: Floats, axis: int, epsilon: float = 1e-20) -> Floats:
    result: Floats = np.sqrt(np.square(x).mean(axis, keepdims=True) + epsilon)
    return result


@cache
def _hadamard(size: int) -> Floats:
    matrix: NDArray[np.float64] = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    # Without mixed signs, the mean of a block would land in one channel.
    signs = np.random.default_rng(0).choice([-1, 1], (size, 1))
    return np.asarray(matrix * signs / math.sqrt(size), np.float32)
