"""Random adapters, for the tiny Granite 4 that stands in for the default model."""

import numpy as np
from safetensors.numpy import save_file

from fixvote.models.embedded.hub import DEFAULT

REVISION = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2"
# The matrices of the tiny Granite 4, and where transformers keeps the rows of each.
MATRICES = {
    "qkv": ((128, 64), ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"]),
    "out": ((64, 64), ["self_attn.o_proj"]),
    "gate_up": ((192, 64), ["shared_mlp.input_linear"]),
    "down": ((64, 96), ["shared_mlp.output_linear"]),
}


def save_adapter(path, seed=0, changed=None, **metadata):
    random, tensors = np.random.default_rng(seed), {}
    for name, ((outputs, inputs), _) in MATRICES.items():
        for half, shape in (("a", (3, inputs)), ("b", (outputs, 3))):
            tensors[f"layers.1.{name}.{half}"] = random.normal(0, 0.3, shape).astype(np.float16)
    tensors = {name: each for name, each in (tensors | (changed or {})).items() if each is not None}
    metadata = {"version": "1", "base": DEFAULT, "revision": REVISION, "steps": "9"} | metadata
    save_file(tensors, path, {name: value for name, value in metadata.items() if value})
    return tensors
