"""The publisher's weights, read from safetensors files a piece at a time.

They are read rather than mapped: mapped pages count towards a process's memory, and numpy has no bfloat16.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fixvote.models.embedded.architecture import Architecture, Floats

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
        numbers = (raw.astype(np.uint32) << 16).view(np.float32) if self.kind == "BF16" else raw
        return numbers.astype(np.float32, copy=False).reshape(end - start, *self.shape[1:])


@dataclass(frozen=True)
class Layer:
    """A matrix has a row for each output. `out` and `down` include the residual scale."""

    attention_norm: Floats
    qkv: Floats
    qkv_bias: Floats | None
    out: Floats
    mlp_norm: Floats
    gate_up: Floats
    down: Floats


class Weights:
    def __init__(self, architecture: Architecture, files: Sequence[Path]) -> None:
        self.architecture, self.files = architecture, files
        self._tensors = {name: tensor for path in files for name, tensor in _contents(path)}
        self._embedding = self._tensors["model.embed_tokens.weight"]
        self.head = self._embedding if architecture.tied else self._tensors["lm_head.weight"]

    def embed(self, tokens: Sequence[int]) -> Floats:
        rows = {token: self._embedding[token : token + 1] for token in set(tokens)}
        return np.concatenate([rows[token] for token in tokens]) * self.architecture.embedding_scale

    def final_norm(self) -> Floats:
        """It includes the logit scale."""
        return self._joined("model.norm.weight") * self.architecture.logit_scale

    def layers(self) -> Iterator[Layer]:
        scale = self.architecture.residual_scale
        for number in range(self.architecture.layers):
            stem = f"model.layers.{number}"
            qkv = [f"{stem}.self_attn.{part}_proj" for part in "qkv"]
            *gate_up, down = (f"{stem}.mlp.{part}_proj.weight" for part in ("gate", "up", "down"))
            if down not in self._tensors:  # Granite 4 stores the gate and up matrices as one
                *gate_up, down = (f"{stem}.shared_mlp.{part}_linear.weight" for part in ("input", "output"))
            biases = [f"{name}.bias" for name in qkv]
            yield Layer(
                self._joined(f"{stem}.input_layernorm.weight"),
                self._joined(*(f"{name}.weight" for name in qkv)),
                self._joined(*biases) if biases[0] in self._tensors else None,
                self._joined(f"{stem}.self_attn.o_proj.weight") * scale,
                self._joined(f"{stem}.post_attention_layernorm.weight"),
                self._joined(*gate_up),
                self._joined(down) * scale,
            )

    def _joined(self, *names: str) -> Floats:
        return np.concatenate([self._tensors[name][:] for name in names])


def _contents(path: Path) -> Iterator[tuple[str, StoredTensor]]:
    """A safetensors file holds the length of its JSON header, that header, and then the tensors."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = 8 + int.from_bytes(file.read(8), "little")
        if start > size:
            raise ValueError(f"{path.name} is cut short, or is not a safetensors file")
        header = json.loads(file.read(start - 8))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        first, last = entry["data_offsets"]
        if start + last > size:
            raise ValueError(f"{path.name} is cut short")
        yield name, StoredTensor(path, start + first, entry["dtype"], tuple(entry["shape"]))
