"""An adapter: what teaching added to a model's matrices, each as a product of two thin ones.

It is a safetensors file of float16 tensors, `layers.N.MATRIX.a` and `layers.N.MATRIX.b`. Their product
`b @ a` is added to that matrix of `Layer`. Its metadata names its `version`, `base` and `revision`.
"""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fixvote.errors import BadInput
from fixvote.models.embedded.hub import DEFAULT
from fixvote.models.embedded.tensor_file import read_header

if TYPE_CHECKING:
    from fixvote.models.embedded.architecture import Floats

SHIPPED = Path(__file__).with_name("adapter.safetensors")
_SHIPPED_NAME = "shipped"  # unlike its path, this is the same on every machine
_VERSION = "1"


def base_and_adapter(name: str | None) -> tuple[str, Adapter | None]:
    """Reads BASE, BASE+FILE or BASE+FILE@HASH. None is the default base, with the adapter that ships."""
    if not name:
        return DEFAULT, Adapter(_SHIPPED_NAME) if SHIPPED.exists() else None
    # A hub id has no plus sign, but a folder's path may.
    parts = name.split("+")
    starts = ["+".join(parts[:count]) for count in range(len(parts), 0, -1)]
    base = next((start for start in starts if Path(start).expanduser().is_dir()), parts[0])
    if base == name:
        return base, None
    if not (base and (found := re.fullmatch(r"\+(.+?)(?:@([0-9a-f]{12}))?", name[len(base) :]))):
        raise BadInput(f"local:{name} needs a model before the + and an adapter's file after it")
    adapter = Adapter(found[1])
    if found[2] not in (None, adapter.hash):
        raise adapter.refusal(f"has changed: its hash is {adapter.hash}, not {found[2]}")
    return base, adapter


class Adapter:
    """The file is read once, so that its hash stays true of the weights even if training writes it again."""

    def __init__(self, name: str) -> None:
        self._name = name
        path = SHIPPED if name == _SHIPPED_NAME else Path(name).expanduser()
        # This stays the same when the adapter is replaced by a later one.
        self.place = name if name == _SHIPPED_NAME else str(path.resolve())
        if not path.is_file():
            raise self.refusal("is not a file")
        try:
            with path.open("rb") as file:
                metadata, self._entries = read_header(file)
                self._check_header(metadata)
                file.seek(0)
                self._data = file.read()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self.refusal(f"cannot be read: {error}") from None
        self._base, self._revision = metadata["base"], metadata["revision"]
        self.hash = hashlib.sha256(self._data).hexdigest()[:12]
        self.spelling = f"{name}@{self.hash}"

    def _check_header(self, metadata: Mapping[str, str]) -> None:
        if (version := metadata.get("version", _VERSION)) != _VERSION:
            raise self.refusal(f"is of version {version}, and this fixvote reads version {_VERSION}")
        if missing := [key for key in ("version", "base", "revision") if key not in metadata]:
            raise self.refusal(f"was not made for fixvote: its metadata has no {missing[0]}")
        if not self._entries:
            raise self.refusal("has no tensors")
        for key, entry in self._entries.items():
            if (entry.kind, len(entry.shape), entry.end - entry.start) != (
                "F16",
                2,
                2 * math.prod(entry.shape),
            ):
                raise self.refusal(f"is damaged: {key} is not a float16 matrix")

    def check_base(self, base: str, revision: str | None = None) -> None:
        if base != self._base:
            raise self.refusal(f"was made for {self._base}, not for {base}")
        if revision not in (None, self._revision):
            raise self.refusal(f"was made for revision {self._revision} of {base}, not for {revision}")

    def check_shapes(self, matrices: Mapping[str, tuple[int, int]]) -> None:
        """`matrices` are the model's, by names such as layers.0.qkv."""
        for key, entry in self._entries.items():
            matrix, _, half = key.rpartition(".")
            if matrix not in matrices or half not in ("a", "b"):
                raise self.refusal(f"does not fit the model, which has no place for {key}")
            partner = f"{matrix}.{'b' if half == 'a' else 'a'}"
            if partner not in self._entries:
                raise self.refusal(f"is damaged: it has {key}, but no {partner}")
            (outputs, inputs), rank = matrices[matrix], self._entries[f"{matrix}.a"].shape[0]
            if entry.shape != (wanted := (rank, inputs) if half == "a" else (outputs, rank)):
                raise self.refusal(f"does not fit the model: {key} has the shape {entry.shape}, not {wanted}")

    def add_to(self, matrix: Floats, name: str) -> None:
        if f"{name}.a" in self._entries:
            matrix += self._tensor(f"{name}.b") @ self._tensor(f"{name}.a")

    def refusal(self, reason: str) -> BadInput:
        return BadInput(f'the adapter "{self._name}" {reason}')

    def _tensor(self, key: str) -> Floats:
        import numpy as np

        entry = self._entries[key]
        numbers = np.frombuffer(self._data[entry.start : entry.end], "<f2").astype(np.float32)
        if not np.isfinite(numbers).all():
            raise self.refusal(f"is damaged: {key} has numbers that are not finite")
        return numbers.reshape(entry.shape)
