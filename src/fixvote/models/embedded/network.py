"""The forward pass of Llama and Qwen2 models, over a cache whose slots may hold a tree of tokens.

It reads safetensors itself: importing transformers' model classes takes longer than loading the weights.
"""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import safetensors
import torch
from torch import Tensor
from torch.nn import functional

from fixvote.models.embedded import attention, linear
from fixvote.models.embedded.checkpoint import Checkpoint, Precision
from fixvote.models.embedded.linear import Linear


def best_device() -> tuple[torch.device, torch.dtype]:
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.device("cuda"), torch.bfloat16 if native else torch.float16
    if torch.backends.mps.is_available():
        return torch.device("mps"), torch.float16
    return torch.device("cpu"), torch.float32


@cache
def usable_precision(wanted: Precision) -> Precision:
    """The nearest precision that this machine has. An accelerator always runs in half precision."""
    if wanted == "float32":
        return wanted
    if best_device()[0].type != "cpu":
        return "half"
    if wanted == "int8" and linear.works(linear.int8):
        return wanted
    return "packed" if linear.works(linear.packed) else "float32"


@dataclass(frozen=True)
class _Layer:
    attention_norm: Tensor
    qkv: Linear
    qkv_bias: Tensor | None
    out: Linear
    mlp_norm: Tensor
    gate_up: Linear
    down: Linear


class Network:
    def __init__(self, checkpoint: Checkpoint, precision: Precision) -> None:
        config = checkpoint.config
        self.precision = precision
        self.device, self.dtype = (
            best_device() if precision == "half" else (torch.device("cpu"), torch.float32)
        )
        self.width: int = config["hidden_size"]
        self._heads: int = config["num_attention_heads"]
        self._kv_heads: int = config.get("num_key_value_heads") or self._heads
        self._head_width: int = config.get("head_dim") or self.width // self._heads
        self._epsilon: float = config["rms_norm_eps"]
        steps = torch.arange(0, self._head_width, 2).float() / self._head_width
        self._frequencies: Tensor = 1.0 / checkpoint.rope.get("rope_theta", 10_000.0) ** steps

        self._files: dict[str, Path] = {}
        for path in checkpoint.weight_files:
            with safetensors.safe_open(path, "pt") as file:
                self._files |= dict.fromkeys(file.keys(), path)
        self._embedding = self._read("model.embed_tokens.weight")
        self._norm = self._vector("model.norm.weight")
        head = self._embedding if config.get("tie_word_embeddings") else self._read("lm_head.weight")
        kinds: dict[Precision, Callable[[Tensor], Linear]] = {"packed": linear.packed, "int8": linear.int8}
        self._linear = kinds.get(precision, partial(linear.dense, device=self.device, dtype=self.dtype))
        # Packing is serial inside torch, so layers are packed side by side.
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(torch.get_num_threads()) as pool:
            packing = pool.submit(self._linear, head)
            self._layers = list(pool.map(self._layer, range(config["num_hidden_layers"])))
            self._head = packing.result()

    def new_cache(self, slots: int) -> Tensor:
        """Room for keys and values, indexed by layer, key or value head, and slot."""
        shape = (len(self._layers), 2 * self._kv_heads, slots, self._head_width)
        return torch.empty(shape, device=self.device, dtype=self.dtype)

    def forward(self, tokens: Sequence[int], positions: Sequence[int], sees: Tensor, cache: Tensor) -> Tensor:
        """The final state of each token. `sees` has a row for each and a column for each slot in use.

        The tokens take the last of those slots.
        """
        count, end = sees.shape
        heads, kv_heads, width = self._heads, self._kv_heads, self._head_width
        group = heads // kv_heads
        attend = attention.plan(sees, group, cache[0])
        angles = torch.tensor(positions)[:, None] * self._frequencies
        cos = torch.cat([angles.cos(), angles.cos()], 1).to(self.device, self.dtype)
        sin = torch.cat([-angles.sin(), angles.sin()], 1).to(self.device, self.dtype)

        x = self._embedding[torch.tensor(tokens)].to(self.device, self.dtype)
        for layer, slots in zip(self._layers, cache, strict=True):
            qkv = layer.qkv(self._normed(x, layer.attention_norm))
            if layer.qkv_bias is not None:
                qkv += layer.qkv_bias
            qkv = qkv.view(count, -1, width).transpose(0, 1)
            turning = qkv[: heads + kv_heads]
            swapped = turning.roll(width // 2, 2)
            turning.mul_(cos).addcmul_(swapped, sin)
            slots[:, end - count : end] = qkv[heads:]
            mixed = attend(qkv[:heads].reshape(kv_heads, group * count, width), slots)
            mixed = mixed.reshape(heads, count, width).transpose(0, 1).reshape(count, -1)
            x += layer.out(mixed)
            gate, up = layer.gate_up(self._normed(x, layer.mlp_norm)).chunk(2, 1)
            x += layer.down(functional.silu(gate).mul_(up))
        return self._normed(x, self._norm)

    def logits(self, states: Tensor) -> Tensor:
        return self._head(states).to("cpu", torch.float32)

    def _normed(self, x: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(x, (self.width,), weight, self._epsilon)

    def _layer(self, number: int) -> _Layer:
        stem = f"model.layers.{number}."

        def joined(*names: str) -> Linear:
            return self._linear(torch.cat([self._read(f"{stem}{name}_proj.weight") for name in names]))

        biases = [f"{stem}self_attn.{part}_proj.bias" for part in "qkv"]
        return _Layer(
            self._vector(stem + "input_layernorm.weight"),
            joined("self_attn.q", "self_attn.k", "self_attn.v"),
            torch.cat([self._vector(name) for name in biases]) if biases[0] in self._files else None,
            joined("self_attn.o"),
            self._vector(stem + "post_attention_layernorm.weight"),
            joined("mlp.gate", "mlp.up"),
            joined("mlp.down"),
        )

    def _vector(self, name: str) -> Tensor:
        return self._read(name).to(self.device, self.dtype, copy=True)

    def _read(self, name: str) -> Tensor:
        # A mapping for each tensor lets its pages go once it is packed.
        with safetensors.safe_open(self._files[name], "pt") as file:
            tensor: Tensor = file.get_tensor(name)
        return tensor
