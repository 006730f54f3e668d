import copy
import os
from functools import cache
from unittest.mock import patch

import pytest
import tokenizers
import torch
import transformers

from fixvote.models.embedded import EmbeddedModel
from fixvote.models.embedded.hub import DEFAULT

TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
# As large models do, these come in shards, with a head of their own. Prompts outgrow Mistral's window,
# and Llama's rotations fall into all three of its bands.
STRETCH = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LARGE = {
    "qwen3": ("qwen3", {"head_dim": 32}),
    "mistral": ("mistral", {"head_dim": 8, "sliding_window": 20}),
    "llama3": ("llama", {"rope_parameters": {"rope_type": "llama3", "rope_theta": 5000.0, **STRETCH}}),
}


def save_tiny(folder, kind, dtype=torch.float32, **sizes):
    """A random model whose tokens are bytes. Returns it as transformers computes it, in float32."""
    alphabet = ["<s>", "</s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({text: n for n, text in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(alphabet[:2])
    sharding = {}
    shape = {
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "max_position_embeddings": 1024,
    }
    if kind != "gpt2":
        shape |= {"intermediate_size": 128, "num_key_value_heads": 2, "tie_word_embeddings": kind == "llama"}
    if kind.startswith("granite"):
        shape |= {"attention_multiplier": 0.1, "embedding_multiplier": 3, "residual_multiplier": 0.6}
        shape |= {"logits_scaling": 0.8, "tie_word_embeddings": True}
    if kind == "granitemoehybrid":
        shape |= {"layer_types": ["attention"] * 2, "position_embedding_type": "rope", "mamba_n_heads": 8}
        shape |= {"num_local_experts": 0, "num_experts_per_tok": 0, "shared_intermediate_size": 96}
    if kind in LARGE:
        kind, options = LARGE[kind]
        shape, sharding = shape | copy.deepcopy(options), {"max_shard_size": "100KB"}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(alphabet), bos_token_id=0, eos_token_id=1, initializer_range=0.2, **shape | sizes
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for parameter in model.parameters():
        if parameter.dim() == 1:  # biases and norms start as zeros and ones, which would hide a mistake
            parameter += 0.2 * torch.randn_like(parameter)
    if kind == "qwen2":
        model.lm_head.weight[96:] *= 0.1  # so that it mostly writes ASCII
    model.to(dtype).save_pretrained(folder, **sharding)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    (folder / "tokenizer_config.json").write_text('{"eos_token": "</s>"}')
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(
        False
    )


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Threads that wait for each other crawl when other tests hold the cores."""
    torch.set_num_threads(1)
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):
        yield


@pytest.fixture(autouse=True)
def steady_pace(monkeypatch):
    """Tests count passes, and the count must not depend on how busy the machine is."""
    monkeypatch.setattr("fixvote.models.embedded.pacing.measure", lambda _: {2: 20e-9, 64: 82e-9})


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    made = {}

    def make(kind="llama", dtype=torch.float32):
        if (kind, dtype) not in made:
            folder = tmp_path_factory.mktemp(kind)
            made[kind, dtype] = str(folder), save_tiny(folder, kind, dtype)
        return made[kind, dtype]

    return make


@pytest.fixture(scope="session")
def real():
    """The default base, with the publisher's weights."""
    return EmbeddedModel(DEFAULT, device="cpu")


@pytest.fixture(scope="session")
def pairs(tiny):
    """Ours and transformers', in float32, for a kind of tiny model."""
    return cache(lambda kind: (EmbeddedModel(tiny(kind)[0], device="cpu", int8=False), tiny(kind)[1]))
