"""The publisher's weights, read from safetensors files a piece at a time, with an adapter merged into them.

They are read rather than mapped: mapped pages count towards a process's memory, and numpy has no bfloat16.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fixvote.models.embedded.adapter import Adapter
from fixvote.models.embedded.architecture import Architecture, Floats
from fixvote.models.embedded.tensor_file import read_header

_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class StoredTensor:
    path: Path
    offset: int
    kind: str
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Floats:
        start, end, _ = rows.indices(len(self))
        kind, width = np.dtype(_TYPES[self.kind]), math.prod(self.shape[1:])
        raw = np.fromfile(
            self.path, kind, (end - start) * width, offset=self.offset + start * width * kind.itemsize
        )
        # A bfloat16 is the upper half of a float32.
        numbers = np.left_shift(raw, 16, dtype=np.uint32).view(np.float32) if self.kind == "BF16" else raw
        return numbers.astype(np.float32, copy=False).reshape(end - start, *self.shape[1:])


@dataclass(frozen=True)
class Layer:
    """A matrix has a row for each output. `out` and `down` include the residual scale."""

    attention_norm: Floats
    qkv: Floats
    qkv_bias: Floats | None
    query_norm: Floats | None  # Qwen3 norms each head's queries and keys before it turns them
    key_norm: Floats | None
    out: Floats
    mlp_norm: Floats
    gate_up: Floats
    down: Floats


class Weights:
    def __init__(
        self, architecture: Architecture, files: Sequence[Path], adapter: Adapter | None = None
    ) -> None:
        self.architecture, self.files, self.adapter = architecture, files, adapter
        self._tensors = {name: tensor for path in files for name, tensor in _contents(path)}
        self._embedding = self._tensors["model.embed_tokens.weight"]
        self.head = self._embedding if architecture.tied else self._tensors["lm_head.weight"]
        shapes = {
            f"layers.{number}.{name}": (sum(map(len, parts)), parts[0].shape[1])
            for number in range(architecture.layers)
            for name, parts in self._matrices(number).items()
        }
        # The numbers that each token is multiplied with.
        self.size = sum(map(math.prod, [self.head.shape, *shapes.values()]))
        if adapter:
            adapter.check_shapes(shapes)

    def embed(self, tokens: Sequence[int]) -> Floats:
        rows = {token: self._embedding[token : token + 1] for token in set(tokens)}
        return np.concatenate([rows[token] for token in tokens]) * self.architecture.embedding_scale

    def final_norm(self) -> Floats:
        """It includes the logit scale."""
        return self._tensors["model.norm.weight"][:] * self.architecture.logit_scale

    def layers(self) -> Iterator[Layer]:
        return map(self.layer, range(self.architecture.layers))

    def layer(self, number: int) -> Layer:
        stem = f"model.layers.{number}"
        matrices = {name: _joined(parts) for name, parts in self._matrices(number).items()}
        for name, matrix in matrices.items():
            if name in ("out", "down"):
                matrix *= self.architecture.residual_scale
            if self.adapter:
                self.adapter.add_to(matrix, f"layers.{number}.{name}")
        return Layer(
            attention_norm=self._tensors[f"{stem}.input_layernorm.weight"][:],
            qkv_bias=self._optional(*(f"{stem}.self_attn.{part}_proj.bias" for part in "qkv")),
            query_norm=self._optional(f"{stem}.self_attn.q_norm.weight"),
            key_norm=self._optional(f"{stem}.self_attn.k_norm.weight"),
            mlp_norm=self._tensors[f"{stem}.post_attention_layernorm.weight"][:],
            **matrices,
        )

    def _optional(self, *names: str) -> Floats | None:
        return _joined([self._tensors[name] for name in names]) if names[0] in self._tensors else None

    def _matrices(self, number: int) -> dict[str, list[StoredTensor]]:
        """The stored tensors that make up each matrix of a layer."""
        stem = f"model.layers.{number}"
        *gate_up, down = (f"mlp.{part}_proj" for part in ("gate", "up", "down"))
        if f"{stem}.{down}.weight" not in self._tensors:  # Granite 4 stores the gate and up matrices as one
            *gate_up, down = (f"shared_mlp.{part}_linear" for part in ("input", "output"))
        qkv = [f"self_attn.{part}_proj" for part in "qkv"]
        parts = {"qkv": qkv, "out": ["self_attn.o_proj"], "gate_up": gate_up, "down": [down]}
        return {name: [self._tensors[f"{stem}.{part}.weight"] for part in parts[name]] for name in parts}


def _joined(parts: Sequence[StoredTensor]) -> Floats:
    return np.concatenate([part[:] for part in parts])


def _contents(path: Path) -> Iterator[tuple[str, StoredTensor]]:
    with path.open("rb") as file:
        for name, entry in read_header(file)[1].items():
            yield name, StoredTensor(path, entry.start, entry.kind, entry.shape)
