"""The architectures of the batched path. Llama, Qwen2 and dense Granite models are all read as one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_TYPES = ("llama", "qwen2", "granite", "granitemoehybrid")
_UNSUPPORTED = (
    "attention_bias",
    "mlp_bias",
    "use_sliding_window",
    "quantization_config",
    "num_local_experts",
)


@dataclass(frozen=True)
class Architecture:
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

    @property
    def slot_bytes(self) -> int:
        """The memory that one token's keys and values take, in float32."""
        return self.layers * 2 * self.key_heads * self.head_width * 4

    def rotation(self, positions: Sequence[int]) -> tuple[Floats, Floats]:
        """The cosines and sines that encode these positions."""
        steps = np.arange(0, self.head_width, 2) / self.head_width
        angles = np.outer(positions, self.rope_theta**-steps)
        return np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)


def read_architecture(config: Mapping[str, Any]) -> Architecture | None:
    """None if the batched path cannot compute the model that has this config.json."""
    rope = {**config, **(config.get("rope_scaling") or config.get("rope_parameters") or {})}
    kind = config.get("model_type")
    if (
        kind not in _TYPES
        or config.get("hidden_act", "silu") != "silu"
        or rope.get("rope_type", rope.get("type", "default")) != "default"
        or any(map(config.get, _UNSUPPORTED))
    ):
        return None
    if kind == "granitemoehybrid" and (
        config.get("position_embedding_type") != "rope"
        or not set(config.get("layer_types") or ["mamba"]) <= {"attention", "full_attention"}
    ):
        return None
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_width = config.get("head_dim") or width // heads
    if head_width % 8:  # onnxruntime's attention needs this
        return None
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
    )
