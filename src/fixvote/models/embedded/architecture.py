"""The architectures of the batched path. Llama, Qwen, Mistral and dense Granite models are read as one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_TYPES = ("llama", "qwen2", "qwen3", "mistral", "granite", "granitemoehybrid")
_UNSUPPORTED = (
    "attention_bias",
    "mlp_bias",
    "use_sliding_window",
    "quantization_config",
    "num_local_experts",
)


@dataclass(frozen=True)
class Stretch:
    """Llama 3.1's rotary scaling. Slow rotations are slowed further, to span a longer context."""

    factor: float
    first_context: int
    slow: float  # one with at most this many turns in the first context is slowed by the whole factor
    fast: float  # and one with at least this many stays as it is

    def applied(self, speeds: NDArray[np.float64]) -> NDArray[np.float64]:
        turns = speeds * self.first_context / (2 * np.pi)
        return speeds * np.interp(turns, [self.slow, self.fast], [1 / self.factor, 1])


@dataclass(frozen=True)
class Architecture:
    """Its `repr` names the graphs in users' caches."""

    layers: int
    width: int
    heads: int
    key_heads: int
    head_width: int
    vocabulary: int
    epsilon: float
    rope_theta: float
    tied: bool  # the embedding is also the output layer
    attention_scale: float
    embedding_scale: float
    residual_scale: float
    logit_scale: float
    # These two shape the inputs of a graph, and not the graph.
    stretch: Stretch | None = field(repr=False)
    window: int | None = field(repr=False)  # a token sees this many positions, its own included

    @property
    def slot_bytes(self) -> int:
        """The memory that one token's keys and values take, in float32."""
        return self.layers * 2 * self.key_heads * self.head_width * 4

    def rotation(self, positions: Sequence[int]) -> tuple[Floats, Floats]:
        """The cosines and sines that encode these positions."""
        steps = np.arange(0, self.head_width, 2) / self.head_width
        speeds = self.rope_theta**-steps
        angles = np.outer(positions, self.stretch.applied(speeds) if self.stretch else speeds)
        return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)

    def in_sight(self, positions: Sequence[int], earlier: Sequence[int]) -> NDArray[np.bool_]:
        """A row for each of `positions`: which of the `earlier` ones are within its window."""
        return np.less.outer(np.subtract(positions, self.window or np.inf), earlier)


def read_architecture(config: Mapping[str, Any]) -> Architecture | None:
    """None if the batched path cannot compute the model that has this config.json."""
    rope = {**config, **(config.get("rope_scaling") or config.get("rope_parameters") or {})}
    kind, rope_kind = config.get("model_type"), rope.get("rope_type", rope.get("type", "default"))
    if (
        kind not in _TYPES
        or config.get("hidden_act", "silu") != "silu"
        or rope_kind not in ("default", "llama3")
        or any(map(config.get, _UNSUPPORTED))
        or (kind == "mistral" and config.get("layer_types"))  # only some of its layers have the window
    ):
        return None
    if kind == "granitemoehybrid" and (
        config.get("position_embedding_type") != "rope"
        or not set(config.get("layer_types") or ["mamba"]) <= {"attention", "full_attention"}
    ):
        return None
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_width = config.get("head_dim") or (128 if kind == "qwen3" else width // heads)
    if head_width % 8:  # onnxruntime's attention needs this
        return None
    stretch = None
    if rope_kind == "llama3":
        first_context = rope.get("original_max_position_embeddings") or config["max_position_embeddings"]
        stretch = Stretch(rope["factor"], first_context, rope["low_freq_factor"], rope["high_freq_factor"])
    return Architecture(
        layers=config["num_hidden_layers"],
        width=width,
        heads=heads,
        key_heads=config.get("num_key_value_heads") or heads,
        head_width=head_width,
        vocabulary=config["vocab_size"],
        epsilon=config["rms_norm_eps"],
        rope_theta=float(rope.get("rope_theta", 10_000)),
        tied=bool(config.get("tie_word_embeddings")),
        attention_scale=float(config.get("attention_multiplier", head_width**-0.5)),
        embedding_scale=float(config.get("embedding_multiplier", 1)),
        residual_scale=float(config.get("residual_multiplier", 1)),
        logit_scale=1 / config.get("logits_scaling", 1),
        stretch=stretch,
        # Qwen's settings name a window too, which it does not use.
        window=config.get("sliding_window", 4096) if kind == "mistral" else None,
    )
